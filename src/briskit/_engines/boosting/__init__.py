"""Gradient boosting: losses, two ways to grow a round of trees, and the loop over rounds."""
