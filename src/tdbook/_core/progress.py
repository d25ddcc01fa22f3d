"""Showing how long work is going: a bar on a screen, and at most ten lines in a log."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator

from tdbook._core.optional import optional

tqdm = optional("tqdm")
QUIET_SECONDS = 2
LINES_IN_A_LOG = 10


def _on_a_screen() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules


def _report(
    total: int, unit: str, done: Callable[[], int], note: Callable[[], str], over: threading.Event
) -> None:
    started = time.monotonic()
    if over.wait(QUIET_SECONDS):
        return
    if _on_a_screen():
        with tqdm.tqdm(total=total, initial=done(), unit=unit, leave=False) as bar:
            while not over.wait(0.2):
                bar.set_postfix_str(note(), refresh=False)
                bar.update(done() - bar.n)
        return
    lines = 0
    while not over.wait(1):
        if (due := LINES_IN_A_LOG * (count := done()) // total) > lines:
            lines = due
            seconds = time.monotonic() - started
            line = tqdm.tqdm.format_meter(count, total, seconds, ncols=0, unit=unit, postfix=note())
            print(line, file=sys.stderr, flush=True)


def _wanted(show: bool) -> bool:
    return show and os.environ.get("TDBOOK_PROGRESS") != "0"


def announce(news: str, show: bool = True) -> None:
    if _wanted(show):
        print(news, file=sys.stderr, flush=True)


@contextlib.contextmanager
def progress(
    total: int, unit: str, done: Callable[[], int], note: Callable[[], str] = str, show: bool = True
) -> Iterator[None]:
    """Watch `done()` from another thread, so that the work itself pays nothing."""
    if tqdm is None or not _wanted(show):
        yield
        return
    over = threading.Event()
    watcher = threading.Thread(target=_report, args=(total, unit, done, note, over), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()
