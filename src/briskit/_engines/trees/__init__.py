"""The tree engine: `grower` drives a fit, `tree` holds its result, and `prediction` walks it."""
