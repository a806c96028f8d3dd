"""Balancing rare classes, inside a fit."""

from briskit.resampling._classifier import ResampledClassifier as ResampledClassifier

__all__ = ["ResampledClassifier"]
