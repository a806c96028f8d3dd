"""Why a model predicts what it does."""

from typing import TYPE_CHECKING

from briskit._mirror import mirror

if TYPE_CHECKING:
    from briskit.inspection._bias_variance import BiasVariance as BiasVariance
    from briskit.inspection._bias_variance import bias_variance as bias_variance
    from briskit.inspection._contributions import contributions as contributions
    from briskit.inspection._display import PartialDependenceDisplay as PartialDependenceDisplay
    from briskit.inspection._diversity import Diversity as Diversity
    from briskit.inspection._diversity import ensemble_diversity as ensemble_diversity
    from briskit.inspection._partial_dependence import partial_dependence as partial_dependence
    from briskit.inspection._permutation import permutation_importance as permutation_importance
    from briskit.inspection._views import Contributions as Contributions

__getattr__, __dir__ = mirror(
    __name__,
    own={
        "BiasVariance": "._bias_variance",
        "bias_variance": "._bias_variance",
        "Diversity": "._diversity",
        "ensemble_diversity": "._diversity",
        "Contributions": "._views",
        "PartialDependenceDisplay": "._display",
        "contributions": "._contributions",
        "partial_dependence": "._partial_dependence",
        "permutation_importance": "._permutation",
    },
)
