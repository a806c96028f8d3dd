"""What ensembles of any learner compute: weights of rows, stumps, and the votes of many trees at once."""
