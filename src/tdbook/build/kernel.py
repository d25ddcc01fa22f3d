"""Runs inside a notebook's kernel, before its first cell and after its last."""

import functools
import json
import os
import runpy
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from IPython import get_ipython
from IPython.display import publish_display_data
from matplotlib.figure import Figure

from tdbook.records import artists

AUDIT = Path(__file__).parent / "audit"


def _described(figure: Figure) -> tuple[dict, dict]:
    figure.draw_without_rendering()
    return {}, {"tdbook": {"marks": artists.read(figure, "plot", "either")}}


def _watch_saving() -> None:
    """A figure that a cell saves to a file may be shown from there, so it is checked too."""
    save = Figure.savefig

    @functools.wraps(save)
    def savefig(figure: Figure, target: Any, **options: Any) -> None:
        save(figure, target, **options)
        if isinstance(target, str | os.PathLike):
            marks = artists.read(figure, f"saved {Path(target).name}", "either")
            publish_display_data({}, {"tdbook": {"marks": marks, "saved": True}})

    Figure.savefig = savefig  # type: ignore[method-assign, assignment]


def start(log: str, width: float, height: float, dpi: float, kind: str) -> None:
    """Set up plain Matplotlib figures as Quarto does, have them checked, and start the audit."""
    shell = get_ipython()
    assert shell is not None and shell.display_formatter is not None
    shell.config.InlineBackend.figure_formats = {kind}
    shell.config.InlineBackend.rc = {"figure.figsize": (width, height), "figure.dpi": dpi}
    shell.display_formatter.mimebundle_formatter.for_type(Figure, _described)
    _watch_saving()
    os.environ["TDBOOK_AUDIT"] = log
    paths = [str(AUDIT), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    runpy.run_path(str(AUDIT / "sitecustomize.py"))


def report() -> None:
    recording = sys.modules.get("tdbook.book.recording")
    entries = recording.ledger.entries.values() if recording else []
    print(json.dumps([asdict(entry) for entry in entries]))
