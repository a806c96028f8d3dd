"""Draws gallery.png from the Palmer penguins."""

from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

import briskit
from briskit import plot
from briskit.cluster import AgglomerativeClustering
from briskit.decomposition import PCA
from briskit.ensemble import RandomForestClassifier
from briskit.model_selection import KFold, cross_val_predict, learning_curve
from briskit.preprocessing import StandardScaler
from briskit.svm import SVC

DOCS = Path(__file__).parent
BILL = ["bill_length_mm", "bill_depth_mm"]

penguins = briskit.read_table(DOCS.parent / "examples" / "penguins.csv").drop_nulls().drop("year")
X, sex, species = penguins.drop("sex"), penguins["sex"], penguins["species"]
sizes = penguins.select(*BILL, "flipper_length_mm", "body_mass_g")
scaled = StandardScaler().set_output(transform="polars").fit_transform(sizes)
folds = KFold(shuffle=True, random_state=0)
forest = RandomForestClassifier(min_samples_leaf=3, random_state=0).fit(X, sex)
chances = {
    name: cross_val_predict(forest, table, sex, cv=folds, method="predict_proba")
    for name, table in (("all columns", X), ("the bill alone", X[BILL]))
}
clustering = AgglomerativeClustering(3).fit(scaled)

figure = Figure(figsize=(15, 14), dpi=80, layout="constrained")
cells = (part.subplots() for part in figure.subfigures(4, 3, wspace=0.04, hspace=0.04).flat)
plot.plot_scatter(sizes, species, features=BILL, ax=next(cells))
plot.plot_correlation_matrix(sizes, ax=next(cells))
plot.plot_biplot(PCA().fit(scaled), scaled, species, ax=next(cells))
plot.plot_confusion_matrix(species, cross_val_predict(forest, X[BILL], species, cv=folds), ax=next(cells))
plot.plot_roc_curve(sex, chances, ax=next(cells))
plot.plot_learning_curve(*learning_curve(forest, X, sex, cv=folds, shuffle=True, random_state=0), ax=next(cells))
plot.plot_contributions(forest, X, row=0, ax=next(cells))
plot.plot_partial_dependence(forest, X, "body_mass_g", kind="both", ax=next(cells))
plot.plot_decision_boundary(SVC(C=100).fit(X[BILL], species), X[BILL], species, ax=next(cells))
plot.plot_importances(forest, ax=next(cells))
plot.plot_dendrogram(clustering, top=16, ax=next(cells))
plot.plot_silhouette(scaled, clustering.labels_, ax=next(cells))

figure.savefig(path := DOCS / "gallery.png")
Image.open(path).convert("RGB").quantize(256, Image.Quantize.FASTOCTREE).save(path, optimize=True)
