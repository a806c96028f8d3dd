"""Fast classical machine learning on tables, with scikit-learn's interface.

Every name here is loaded on first use, so `import briskit` costs neither Numba's import nor scikit-learn's.
"""

import sys
from typing import TYPE_CHECKING

from briskit._mirror import MirrorFinder, mirror

if TYPE_CHECKING:
    from briskit._errors import InputError as InputError
    from briskit._runtime import threads as threads
    from briskit.io.model_file import load as load
    from briskit.io.model_file import save as save
    from briskit.io.reading import read_table as read_table
    from briskit.workflows.auto import AutoClassifier as AutoClassifier
    from briskit.workflows.auto import AutoRegressor as AutoRegressor
    from briskit.workflows.clustering.auto import AutoClusterer as AutoClusterer
    from briskit.workflows.profiling.table import profile_table as profile_table

__version__ = "0.1.0"

__getattr__, __dir__ = mirror(
    __name__,
    own={
        "AutoClassifier": ".workflows.auto",
        "AutoClusterer": ".workflows.clustering.auto",
        "AutoRegressor": ".workflows.auto",
        "InputError": "._errors",
        "load": ".io.model_file",
        "profile_table": ".workflows.profiling.table",
        "read_table": ".io.reading",
        "save": ".io.model_file",
        "threads": "._runtime",
    },
)

if MirrorFinder not in sys.meta_path:
    sys.meta_path.append(MirrorFinder)
