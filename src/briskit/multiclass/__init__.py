"""Many classes, from classifiers that tell two apart."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.multiclass._codes import OutputCodeClassifier as OutputCodeClassifier
    from briskit.multiclass._pairs import OneVsOneClassifier as OneVsOneClassifier
    from briskit.multiclass._rest import OneVsRestClassifier as OneVsRestClassifier

__getattr__, __dir__ = mirror(
    __name__,
    own={"OneVsOneClassifier": "._pairs", "OneVsRestClassifier": "._rest", "OutputCodeClassifier": "._codes"},
)
