"""Running a reader's code once, and telling the page what came of it."""

import contextlib
import io
import json
import linecache
import traceback
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tdbook.classroom.hints import Wrong
from tdbook.classroom.own_work import own_work
from tdbook.classroom.practice import built_in, described
from tdbook.live import playground

FILE = "<your code>"
MOST_OUTPUT = 20_000
MOST_CURVES = 4
MOST_POINTS = 20_000

Names = dict[str, Any]


class _Output(io.TextIOBase):
    """Passes text on as it is printed, so that a run which is stopped has still shown it."""

    def __init__(self, show: Callable[[str], Any]) -> None:
        self.show = show
        self.room = MOST_OUTPUT

    def write(self, text: str) -> int:
        if self.room > 0:
            cut = f"\n[Only the first {MOST_OUTPUT:,} characters are shown.]"
            self.show(text[: self.room] + cut * (len(text) >= self.room))
            self.room -= len(text)
        return len(text)


def _defined(names: Names, name: str) -> Any:
    if name not in names:
        raise NameError(f"your code must define `{name}`")
    return names[name]


def _points(values: Any) -> list[float | None]:
    array = np.asarray(values, dtype=float)
    if array.ndim != 1 or not 0 < len(array) <= MOST_POINTS:
        raise ValueError(
            f"a curve is one row of 1 to {MOST_POINTS:,} numbers, but this has shape {array.shape}"
        )
    return [value if np.isfinite(value) else None for value in array.tolist()]


def _experiment(names: Names, _: Any) -> dict[str, Any]:
    curve = _defined(names, "curve")
    curves = curve if isinstance(curve, Mapping) else {"Your run": curve}
    if not 0 < len(curves) <= MOST_CURVES:
        raise ValueError(f"`curve` may name 1 to {MOST_CURVES} curves, but has {len(curves)}")
    return {"curves": [[str(label), _points(values)] for label, values in curves.items()]}


def _exercise(names: Names, name: str) -> dict[str, Any]:
    check = built_in(name, _defined(names, name))
    with own_work():
        check()
    return {}


def _playground(names: Names, settings: dict[str, Any]) -> dict[str, Any]:
    return playground.watch(_defined(names, "rule"), **settings)


KINDS: dict[str, Callable[[Names, Any], dict[str, Any]]] = {
    "experiment": _experiment,
    "exercise": _exercise,
    "playground": _playground,
}


def _line_of(error: BaseException) -> int | None:
    """The last of the reader's own lines that had a part in the error."""
    if isinstance(error, SyntaxError) and error.filename == FILE:
        return error.lineno
    frames = traceback.extract_tb(error.__traceback__)
    return next((frame.lineno for frame in reversed(frames) if frame.filename == FILE), None)


def run(request: str, show: Callable[[str], Any] = print) -> str:
    """From JSON of the `code`, its `kind` and that kind's `given`, JSON with a `status`."""
    asked = json.loads(request)
    output = _Output(show)
    names: Names = {"__name__": "__main__"}
    linecache.cache[FILE] = (0, None, asked["code"].splitlines(keepends=True), FILE)
    try:
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
            exec(compile(asked["code"], FILE, "exec"), names)
            result = {"status": "done", **KINDS[asked["kind"]](names, asked.get("given"))}
    except Wrong as wrong:
        result = {"status": "wrong", "message": str(wrong)}
    except NotImplementedError as error:
        result = {"status": "error", "message": "This is not written yet.", "line": _line_of(error)}
    except BaseException as error:  # such as exit(), which would end Python for every later run
        result = {"status": "error", "message": described(error)[:1000], "line": _line_of(error)}
    return json.dumps(result, allow_nan=False)
