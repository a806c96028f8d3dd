"""Arrays in, arrays out: no scikit-learn and no frames."""
