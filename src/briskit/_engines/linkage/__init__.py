"""Hierarchies of clusters, by merging the nearest two again and again."""
