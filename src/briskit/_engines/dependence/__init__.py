"""How strongly columns go together: correlations, the analysis of variance, and mutual information."""
