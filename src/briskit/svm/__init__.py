"""Support vector machines."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.svm._linear import LinearSVC as LinearSVC
    from briskit.svm._linear import LinearSVR as LinearSVR
    from briskit.svm._svc import SVC as SVC
    from briskit.svm._svr import SVR as SVR

__getattr__, __dir__ = mirror(
    __name__,
    own={
        "SVC": "._svc",
        "SVR": "._svr",
        "LinearSVC": "._linear",
        "LinearSVR": "._linear",
    },
)
