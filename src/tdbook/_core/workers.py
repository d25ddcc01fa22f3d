"""Spreading independent runs over threads, processes or a Dask cluster.

TDBOOK_WORKERS limits the local workers, and TDBOOK_CLUSTER gives a Dask scheduler's address. No
result depends on either.
"""

import contextlib
import os
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from tdbook._core.jit import COMPILING, as_if_compiled, inlined
from tdbook._core.optional import optional
from tdbook._core.progress import progress
from tdbook._core.settings import workers

joblib = optional("joblib")
psutil = optional("psutil")


def cell(dtype: type) -> np.ndarray:
    """Room at index 0 for a number that compiled code changes, on a cache line of its own."""
    return np.zeros(128 // np.dtype(dtype).itemsize, dtype)


class Pulse(NamedTuple):
    """How a compiled loop tells its progress, and hears of Ctrl-C."""

    episodes: np.ndarray
    stop: np.ndarray


@inlined
def beat(pulse: Pulse) -> None:
    """Call this once an episode."""
    pulse.episodes[0] += 1
    if pulse.stop[0]:
        raise InterruptedError


def _exit_with_parent() -> None:
    """A worker would otherwise train on after its program was killed."""
    parent = psutil.Process(os.getppid())
    threading.Thread(target=lambda: (parent.wait(), os._exit(1)), daemon=True).start()


@contextlib.contextmanager
def _pool(jobs: int, results: str) -> Iterator[Any]:
    if address := os.environ.get("TDBOOK_CLUSTER"):
        from distributed import Client

        with Client(address, timeout=10), joblib.parallel_config(backend="dask"):
            yield joblib.Parallel(n_jobs=-1, batch_size=1, return_as=results)
    else:
        count = workers() if jobs > 1 else 1
        yield joblib.Parallel(count, return_as=results, initializer=_exit_with_parent)


def spread(
    work: Callable[[Any], Any], jobs: Sequence[Any], show: bool = True, in_order: bool = True
) -> Iterator[Any]:
    """`work(job)` for each job, from other processes."""
    done = 0
    results = "generator" if in_order else "generator_unordered"
    with _pool(len(jobs), results) as pool, progress(len(jobs), "batch", lambda: done, show=show):
        for result in pool(joblib.delayed(work)(job) for job in jobs):
            done += 1
            yield result


Work = Callable[[np.ndarray, slice, Pulse], Sequence[np.ndarray]]


def _parts(
    work: Work, rngs: np.ndarray, episodes: int, one_by_one: bool, show: bool
) -> Generator[Sequence[np.ndarray]]:
    here = one_by_one or not COMPILING
    count = len(rngs) if here else min(len(rngs), max(8 * workers(), len(rngs) // 1000))
    slices = [slice(i * len(rngs) // count, (i + 1) * len(rngs) // count) for i in range(count)]

    def do(runs: slice, pulse: Pulse) -> Sequence[np.ndarray]:
        return work(rngs[runs].copy(), runs, pulse)

    if os.environ.get("TDBOOK_CLUSTER") and not here:
        yield from spread(lambda runs: do(runs, Pulse(cell(int), cell(bool))), slices, show)
        return
    stop = cell(bool)
    pulses = [Pulse(cell(int), stop)] * count if here else [Pulse(cell(int), stop) for _ in slices]
    counters = pulses[:1] if here else pulses
    total = len(rngs) * episodes
    with progress(total, "episode", lambda: sum(p.episodes[0] for p in counters), show=show):
        if here:
            yield from map(do, slices, pulses, strict=True)
            return
        # Even one run gets a thread, since only a waiting program can hear Ctrl-C.
        with ThreadPoolExecutor(workers()) as pool:
            try:
                yield from pool.map(do, slices, pulses)
            finally:
                stop[0] = True


def over_runs(
    work: Work, rngs: np.ndarray, episodes: int, one_by_one: bool = False, show: bool = True
) -> list[np.ndarray]:
    """Call `work` on slices of the runs, and join each array that it returns.

    Work that calls Python at every step gains nothing from threads, so it asks for `one_by_one`.
    """
    joined: list[np.ndarray] = []
    done = 0
    parts = _parts(work, rngs, episodes, one_by_one, show)
    with as_if_compiled(), contextlib.closing(parts):
        for part in parts:
            # Filled as the parts come, so that the results are held once and not twice.
            joined = joined or [np.empty((len(rngs), *a.shape[1:]), a.dtype) for a in part]
            for whole, piece in zip(joined, part, strict=True):
                whole[done : done + len(piece)] = piece
            done += len(part[0])
    return joined
