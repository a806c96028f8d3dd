"""Least squares with an elastic net penalty, by coordinate descent. Start with `problem.py`."""
