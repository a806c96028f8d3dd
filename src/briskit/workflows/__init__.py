"""Whole jobs on a raw table: choosing a model, and the work behind each command."""
