"""Fitting on many subsets of the columns at once, each one column more or less than those chosen so far.

Each learner has a class that is made for one fold, of finite float64 arrays. Its `try_each(chosen, candidates, adds)`
yields a candidate's position among `candidates`, and what the model then says of the test rows. It may pass over any.
`entries` takes the subset that was chosen out of a sparse matrix.
"""
