"""Cross-validation, and searches that share their work. The splitters are scikit-learn's."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.model_selection._curves import learning_curve as learning_curve
    from briskit.model_selection._curves import validation_curve as validation_curve
    from briskit.model_selection._grids import GridSearchCV as GridSearchCV
    from briskit.model_selection._grids import RandomizedSearchCV as RandomizedSearchCV
    from briskit.model_selection._validation import cross_val_predict as cross_val_predict
    from briskit.model_selection._validation import cross_val_score as cross_val_score
    from briskit.model_selection._validation import cross_validate as cross_validate

__getattr__, __dir__ = mirror(
    __name__,
    own={
        "GridSearchCV": "._grids",
        "RandomizedSearchCV": "._grids",
        "cross_val_predict": "._validation",
        "cross_val_score": "._validation",
        "cross_validate": "._validation",
        "learning_curve": "._curves",
        "validation_curve": "._curves",
    },
)
