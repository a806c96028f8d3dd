"""Documents to counts and weights. Start with `counting`, the driver."""
