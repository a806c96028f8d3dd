"""Classes as normal distributions."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.discriminant_analysis._linear import LinearDiscriminantAnalysis as LinearDiscriminantAnalysis

__getattr__, __dir__ = mirror(__name__, own={"LinearDiscriminantAnalysis": "._linear"})
