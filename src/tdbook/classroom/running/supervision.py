"""Running a submission in its own process and folder, within limits on time and memory."""

import contextlib
import multiprocessing
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from typing import Any

import psutil

from tdbook._core import checks
from tdbook.classroom.practice import Verdict
from tdbook.classroom.running.job import Job

START_SECONDS = 120
WAITING_FACTOR = 4  # code that sleeps or blocks gets this many times the limit, by the clock
TEST_FACTOR = 2  # so that a test which was just quick enough for the student is so here
SECOND_CHANCE = 12  # times the limit, for a slow statement that graded code turns out to need
MOST_STOPS = 20
MARKER = "TDBOOK_SUBMISSION"
_FORKS = "forkserver" in multiprocessing.get_all_start_methods()
_CONTEXT: Any = multiprocessing.get_context("forkserver" if _FORKS else "spawn")
_VARIABLES = {
    **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
    **{"MPLBACKEND": "agg", "TDBOOK_PROGRESS": "0", "PIP_DRY_RUN": "1", "PIP_NO_INDEX": "1"},
}


@dataclass(frozen=True)
class Limits:
    seconds: float = 5  # of processor time for each statement, so a busy machine costs no marks
    megabytes: int = 2000

    def __post_init__(self) -> None:
        checks.positive("seconds", self.seconds)
        checks.count("memory", self.megabytes, least=100)


@contextlib.contextmanager
def ready_to_run(torch: bool) -> Iterator[None]:
    """Import once what every submission will, so that each starts in a fraction of a second."""
    if _FORKS:
        slow = ["torch", "torch._dynamo", "tdbook.classroom.tasks.dqn_project"] * torch
        _CONTEXT.set_forkserver_preload(["tdbook.classroom.running.warm", *slow])
    before = dict(os.environ)
    os.environ.update(_VARIABLES)
    try:
        yield
    finally:
        for name in _VARIABLES:
            del os.environ[name]
        os.environ.update(before)


def _end_family(leader: int, folder: str) -> None:
    """The worker's session, and whatever left that but still carries its marker."""
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            within = _FORKS and os.getsid(process.pid) == leader
            if process.pid != leader and (within or process.environ().get(MARKER) == folder):
                process.kill()


def _start(job: Job, pipe: Connection, folder: str) -> None:
    from tdbook.classroom.running.warm import worker

    def end_with_the_grader() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        _end_family(os.getpid(), folder)
        os._exit(1)

    if _FORKS:
        os.setsid()
    os.environ[MARKER] = folder
    threading.Thread(target=end_with_the_grader, daemon=True).start()
    worker.main(job, pipe, folder)


def _usage(pid: int) -> tuple[float, int]:
    """Processor seconds and bytes, of a process and its children."""
    seconds = 0.0
    size = 0
    with contextlib.suppress(psutil.Error):
        for process in [worker := psutil.Process(pid), *worker.children(recursive=True)]:
            seconds = seconds + sum(process.cpu_times()[:2])
            size = size + process.memory_info().rss
    return seconds, size


def _watch(worker: Any, pipe: Connection, job: Job, limits: Limits) -> list[str] | None:
    """The notes, if the worker finishes. Otherwise the step that stopped it is added to the job."""
    step = ""
    began = time.monotonic()
    looked = 0.0
    spent = None
    at_first = None
    while True:
        with contextlib.suppress(EOFError):
            if pipe.poll(0.02):
                kind, content = pipe.recv()
                if kind == "done":
                    return content
                if kind == "mark":
                    job.marks.update([content])
                else:
                    step = content
                    began = time.monotonic()
                    spent = None
                    at_first = at_first or _usage(worker.pid)[1]
                continue
        allowed = limits.seconds * (TEST_FACTOR if step.startswith("test") else 1)
        stop = None
        slow = Verdict(
            "timed out", f"Your code ran for over {allowed:g} seconds. Is a loop endless?"
        )
        if not worker.is_alive():
            stop = Verdict("crashed", "Your code ended the Python process.")
        elif time.monotonic() - began > (WAITING_FACTOR * allowed if step else START_SECONDS):
            stop = slow
        elif step and time.monotonic() - looked > 0.05:
            seconds, size = _usage(worker.pid)
            looked = time.monotonic()
            spent = seconds if spent is None else spent
            if size - (at_first or 0) > limits.megabytes * 1e6:
                stop = Verdict("out of memory", f"Your code used more than {limits.megabytes} MB.")
            elif seconds - spent > allowed:
                stop = slow
        if stop and not step:
            raise OSError(f"the grader could not start on this submission ({stop.status})")
        if stop:
            job.stopped[step] = stop
            return None


def _run_once(job: Job, limits: Limits) -> list[str] | None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        reading, writing = _CONTEXT.Pipe(duplex=False)
        worker = _CONTEXT.Process(target=_start, args=(job, writing, folder))
        worker.start()
        try:
            return _watch(worker, reading, job, limits)
        finally:
            worker.kill()
            _end_family(worker.pid, folder)
            worker.join()
            for end in (reading, writing):
                end.close()


def _run(job: Job, limits: Limits) -> list[str]:
    for _ in range(MOST_STOPS):
        if (notes := _run_once(job, limits)) is not None:
            break
    else:
        notes = [f"The grader gave up after {MOST_STOPS} stops."]
    stops = [f"{step}: {mark.status}." for step, mark in job.stopped.items() if step[:4] != "test"]
    return stops + notes


def run_job(job: Job, limits: Limits) -> tuple[dict[str, Verdict], list[str]]:
    """Each question's mark, and notes on the cells that failed."""
    notes = _run(job, limits)
    slow = [s for s, mark in job.stopped.items() if s[:4] != "test" and mark.status == "timed out"]
    if slow and any(
        "NameError" in m.message or m.status == "not found" for m in job.marks.values()
    ):
        del job.stopped[slow[0]]
        notes = _run(job, replace(limits, seconds=SECOND_CHANCE * limits.seconds))
    unreached = Verdict("timed out", "Too many cells before this had to be stopped.")
    return {q.name: job.marks.get(q.name, unreached) for q in job.questions}, notes
