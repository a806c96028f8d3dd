"""What is measured: a module for each family, with a line for each workload."""

from benchmarks.sections import bayes, boosting, linear, neighbors, preparing, trees

SECTIONS = [
    *trees.SECTIONS,
    *boosting.SECTIONS,
    *preparing.SECTIONS,
    *neighbors.SECTIONS,
    *linear.SECTIONS,
    *bayes.SECTIONS,
]
