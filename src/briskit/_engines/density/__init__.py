"""DBSCAN in linear memory: which rows are cores, which cores are joined, and which rows lie beside them."""
