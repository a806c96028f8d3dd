"""ID3 and C4.5: trees with a branch for each category, in which a row with a gap goes down every branch in part."""
