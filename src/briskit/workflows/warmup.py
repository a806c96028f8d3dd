"""Compiling every kernel ahead of time."""

from pathlib import Path
from tempfile import TemporaryFile

from briskit._engines.bayes import warmup as bayes
from briskit._engines.boosting import warmup as boosting
from briskit._engines.cohesion import warmup as cohesion
from briskit._engines.columns import warmup as columns
from briskit._engines.density import warmup as density
from briskit._engines.dependence import warmup as dependence
from briskit._engines.descent import warmup as descent
from briskit._engines.distance import warmup as distance
from briskit._engines.donors import warmup as donors
from briskit._engines.ensembles import warmup as ensembles
from briskit._engines.kmeans import warmup as kmeans
from briskit._engines.lasso import warmup as lasso
from briskit._engines.linkage import warmup as linkage
from briskit._engines.moments import warmup as moments
from briskit._engines.multiway import warmup as multiway
from briskit._engines.subsets import warmup as subsets
from briskit._engines.svm import warmup as svm
from briskit._engines.text import warmup as text
from briskit._engines.trees import warmup as trees
from briskit._errors import InputError
from briskit._runtime import report_progress
from briskit._runtime.jit import cache_folder


def warm_up() -> Path:
    """Fill the cache, so that no later fit or prediction compiles anything, and return its folder."""
    try:
        cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        TemporaryFile(dir=cache_folder()).close()
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"Cannot keep compiled kernels: {error}. Set BRISKIT_CACHE_DIR to a folder of your own."
        ) from None
    engines = (
        trees,
        multiway,
        boosting,
        ensembles,
        text,
        columns,
        distance,
        cohesion,
        density,
        linkage,
        svm,
        moments,
        lasso,
        descent,
        bayes,
        kmeans,
        dependence,
        donors,
        subsets,
    )
    steps = [step for engine in engines for step in engine.compilations()]
    for done, step in enumerate(steps, start=1):
        step()
        report_progress("Compiling", done, len(steps))
    return cache_folder()
