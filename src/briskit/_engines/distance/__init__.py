"""Exact distances between rows, and searches for the nearest."""
