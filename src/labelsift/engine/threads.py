"""How many threads each process of torchrun uses.

torchrun sets OMP_NUM_THREADS to 1 where the user has not set it, which would leave decoding and the
audit one core. Any other value is the user's choice, and is kept.
"""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import joblib
import torch
from threadpoolctl import threadpool_limits


def equal_share_of_cores() -> AbstractContextManager[None]:
    """For work that all the processes do at once."""
    if not (processes := _single_threaded_processes()):
        return nullcontext()
    return _using(_cores() // processes)


def all_free_cores() -> AbstractContextManager[None]:
    """For work that one process does while the others wait. Waiting for a GPU occupies a core."""
    if not (processes := _single_threaded_processes()):
        return nullcontext()
    return _using(_cores() - (processes - 1))


def _single_threaded_processes() -> int:
    """Return how many processes on this machine torchrun has limited to one thread each."""
    processes = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    return processes if processes > 1 and os.environ.get("OMP_NUM_THREADS") == "1" else 0


def _cores() -> int:
    # Unlike os.cpu_count, this respects the limits of a container and of taskset.
    return int(joblib.cpu_count(only_physical_cores=True))


@contextmanager
def _using(threads: int) -> Iterator[None]:
    before, threads = torch.get_num_threads(), max(1, threads)
    with threadpool_limits(threads):
        torch.set_num_threads(threads)
        try:
            yield
        finally:
            torch.set_num_threads(before)
