"""Means and cross-products of columns, and what follows from them: least squares, principal axes, projections."""
