"""What every engine stands on. The names here import no Numba; the modules for kernels do."""

from briskit._runtime.blas import serial_blas
from briskit._runtime.pool import capped, count_threads, run_tasks, threads
from briskit._runtime.progress import on_first_compile, progress_to, report_progress
from briskit._runtime.stopping import heed_stop

__all__ = [
    "capped",
    "count_threads",
    "heed_stop",
    "on_first_compile",
    "progress_to",
    "report_progress",
    "run_tasks",
    "serial_blas",
    "threads",
]
