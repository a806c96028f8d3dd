"""The k-means family: rows measured against a few centres, again and again."""
