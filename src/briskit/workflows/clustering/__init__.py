"""Clustering a raw table. `auto.py` is the driver, and `results.py` holds what it reports."""
