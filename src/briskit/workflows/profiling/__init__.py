"""A first look at a table. `table.py` is the driver, and `results.py` holds what it returns.

Nothing here imports scikit-learn or Numba, which would take longer than profiling most tables.
"""
