"""What is measured: a module for each family, with a line for each workload."""

from benchmarks.sections import (
    analysis,
    bayes,
    boosting,
    density,
    descent,
    ensembles,
    kmeans,
    lasso,
    linear,
    multiway,
    neighbors,
    preparing,
    search,
    selecting,
    svm,
    trees,
)

SECTIONS = [
    *trees.SECTIONS,
    *multiway.SECTIONS,
    *boosting.SECTIONS,
    *ensembles.SECTIONS,
    *preparing.SECTIONS,
    *neighbors.SECTIONS,
    *svm.SECTIONS,
    *linear.SECTIONS,
    *lasso.SECTIONS,
    *bayes.SECTIONS,
    *descent.SECTIONS,
    *kmeans.SECTIONS,
    *search.SECTIONS,
    *density.SECTIONS,
    *selecting.SECTIONS,
    *analysis.SECTIONS,
]
