"""Naive Bayes: summaries of each class that merge, the distributions that they give, and the scores of rows."""
