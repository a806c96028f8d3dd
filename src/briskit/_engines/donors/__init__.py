"""New values taken from near rows: fillings for gaps, and rows between neighbours."""
