"""How work on the pool learns that its caller has left, by Ctrl-C or because another task failed.

Only the main thread gets Ctrl-C. A task's kernels poll a flag, and its loops in Python call `heed_stop`.
"""

from contextvars import ContextVar

import numpy as np
from numpy.typing import NDArray

flag_of_task: ContextVar[NDArray[np.int64] | None] = ContextVar("flag_of_task", default=None)


class Stopped(BaseException):
    """Like KeyboardInterrupt it passes `except Exception`. The caller has its own exception, and never sees this."""


def heed_stop() -> None:
    """End the task that this runs in, if it was told to stop. `run_tasks` and `report_progress` do so too."""
    if (flag := flag_of_task.get()) is not None and flag[0]:
        raise Stopped
