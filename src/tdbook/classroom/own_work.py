"""Noticing when graded code has the library do its work."""

import contextlib
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from tdbook.classroom.hints import Wrong

LEARNERS = ("tdbook.acting", "tdbook.exact", "tdbook.tabular", "tdbook.linear", "tdbook.deep")
WATCHED_CALLS = 20_000  # watching doubles the time, and a check soon repeats itself


def _borrowed(frame: FrameType) -> str | None:
    """The function that this frame runs, if it is a learner that the student's code called."""
    home = frame.f_globals.get("__name__") or ""
    code = frame.f_code
    caller = frame.f_back.f_globals.get("__name__") or "" if frame.f_back else "tdbook"
    if caller.startswith(("tdbook", "importlib")) or code.co_name == "<module>":
        return None
    if code.co_name == "_compile_for_args":  # numba, at the first call of a compiled function
        function = frame.f_locals["self"].py_func
        return function.__name__ if function.__module__.startswith(LEARNERS) else None
    model = home.startswith("tdbook.classroom.tasks") and code.co_qualname.isidentifier()
    model = model and not code.co_name.startswith("check_")  # which a decorator may call
    return code.co_name if model or home.startswith(LEARNERS) else None


@contextlib.contextmanager
def own_work() -> Iterator[None]:
    """Importing the library is fine, and so are its environments and plots."""
    found = []
    calls = 0
    before = sys.getprofile()

    def watch(frame: FrameType, event: str, _: Any) -> None:
        nonlocal calls
        if event == "call":
            calls += 1
            if name := _borrowed(frame):
                found.append(name)
            if found or calls > WATCHED_CALLS:
                sys.setprofile(before)

    sys.setprofile(watch)
    try:
        yield
    finally:
        sys.setprofile(before)
        if found:
            raise Wrong(f"Your code calls tdbook's `{found[0]}`: write the rule yourself.")
