"""Running a submission in its own process and folder, within limits on time and memory."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from tdbook._core import checks

Mark = tuple[str, str]  # a status and a message
START_SECONDS = 120
WAITING_FACTOR = 4  # code that sleeps or blocks gets this many times the limit, by the clock


@dataclass(frozen=True)
class Limits:
    seconds: float = 5  # of processor time for each question, so a busy machine costs no marks
    megabytes: int = 2000

    def __post_init__(self) -> None:
        checks.positive("seconds", self.seconds)
        checks.count("memory", self.megabytes, least=100)


def _watch(
    worker: psutil.Popen, progress: Path, limits: Limits, family: set[psutil.Process]
) -> Mark:
    """Wait until the worker ends or passes a limit, and mark the unfinished question."""
    size, began, spent = 0, time.monotonic(), 0.0
    while worker.poll() is None:
        time.sleep(0.02)
        with contextlib.suppress(psutil.Error, OSError):
            family.update(children := worker.children(recursive=True))
            used = sum(sum(process.cpu_times()[:2]) for process in [worker, *children])
            if (now := progress.stat().st_size) != size:
                size, began, spent = now, time.monotonic(), used
            if (
                sum(process.memory_info().rss for process in [worker, *children])
                > limits.megabytes * 1e6
            ):
                return "out of memory", f"Your code used more than {limits.megabytes} MB."
            if size and used - spent > limits.seconds:
                break
        if time.monotonic() - began > (WAITING_FACTOR * limits.seconds if size else START_SECONDS):
            break
    else:
        return "crashed", "Your code ended the Python process."
    return (
        "timed out",
        f"Your code ran for over {limits.seconds:g} seconds. Is there an endless loop?",
    )


def _run_once(job: dict[str, Any], limits: Limits) -> list[Mark]:
    """Marks for the first questions: all of them, or up to the one that stopped the process."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder, "job.json").write_text(json.dumps(job), encoding="utf-8")
        progress = Path(folder, "progress.jsonl")
        progress.touch()
        threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        command = [sys.executable, "-m", "tdbook.classroom.worker"]
        worker = psutil.Popen(
            command, cwd=folder, env={**os.environ, **threads, "MPLBACKEND": "agg"}, **silent
        )
        family = {worker}
        # Opened now, so that it can be read even if the submission clears its folder.
        with progress.open(encoding="utf-8") as written:
            try:
                stopped = _watch(worker, progress, limits, family)
            finally:
                for process in family:
                    with contextlib.suppress(psutil.Error):
                        process.kill()
                worker.wait()
            lines = [json.loads(line) for line in written if line.endswith("\n")]
    if not lines:
        raise OSError(f"the grader could not start on this submission ({stopped[0]})")
    return [*((status, message) for status, message in lines[1:]), stopped][: len(job["questions"])]


def run_questions(
    cells: list[str], questions: list[dict[str, Any]], seed: int, limits: Limits
) -> list[Mark]:
    marks: list[Mark] = []
    while len(marks) < len(questions):
        marks += _run_once(
            {"cells": cells, "questions": questions[len(marks) :], "seed": seed}, limits
        )
    return marks
