"""How tight clusters are, and how far apart: the sums behind the silhouette and the scores by centroids."""
