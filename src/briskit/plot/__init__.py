"""Plots of models and tables. Each function takes `ax=None` and returns the axes that it drew on."""

from briskit.plot._boundary import plot_decision_boundary as plot_decision_boundary
from briskit.plot._clusters import plot_elbow as plot_elbow
from briskit.plot._clusters import plot_silhouette as plot_silhouette
from briskit.plot._components import plot_biplot as plot_biplot
from briskit.plot._components import plot_scree as plot_scree
from briskit.plot._confusion import plot_confusion_matrix as plot_confusion_matrix
from briskit.plot._correlation import plot_correlation_matrix as plot_correlation_matrix
from briskit.plot._dendrogram import plot_dendrogram as plot_dendrogram
from briskit.plot._dependence import plot_partial_dependence as plot_partial_dependence
from briskit.plot._explanations import plot_contributions as plot_contributions
from briskit.plot._explanations import plot_importances as plot_importances
from briskit.plot._rankings import plot_calibration_curve as plot_calibration_curve
from briskit.plot._rankings import plot_cumulative_gain_curve as plot_cumulative_gain_curve
from briskit.plot._rankings import plot_lift_curve as plot_lift_curve
from briskit.plot._rankings import plot_precision_recall_curve as plot_precision_recall_curve
from briskit.plot._rankings import plot_roc_curve as plot_roc_curve
from briskit.plot._scatter import plot_residuals as plot_residuals
from briskit.plot._scatter import plot_scatter as plot_scatter
from briskit.plot._training import plot_learning_curve as plot_learning_curve
from briskit.plot._training import plot_loss_curve as plot_loss_curve
from briskit.plot._training import plot_regularization_path as plot_regularization_path
from briskit.plot._training import plot_validation_curve as plot_validation_curve

__all__ = [
    "plot_biplot",
    "plot_calibration_curve",
    "plot_confusion_matrix",
    "plot_contributions",
    "plot_correlation_matrix",
    "plot_cumulative_gain_curve",
    "plot_decision_boundary",
    "plot_dendrogram",
    "plot_elbow",
    "plot_importances",
    "plot_learning_curve",
    "plot_lift_curve",
    "plot_loss_curve",
    "plot_partial_dependence",
    "plot_precision_recall_curve",
    "plot_regularization_path",
    "plot_residuals",
    "plot_roc_curve",
    "plot_scatter",
    "plot_scree",
    "plot_silhouette",
    "plot_validation_curve",
]
