"""Runs inside a notebook's kernel, before its first cell and after its last."""

import json
import os
import runpy
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from IPython import get_ipython

WITNESS = Path(__file__).parent / "witness"


def _described(figure: Any) -> tuple[dict, dict]:
    from tdbook.book import artists

    figure.draw_without_rendering()
    return {}, {"tdbook": {"marks": artists.read(figure, "plot", "either")}}


def start(log: str, width: float, height: float, dpi: float, kind: str) -> None:
    """Set up plain Matplotlib figures as Quarto does, have them checked, and start the witness."""
    shell = get_ipython()
    assert shell is not None and shell.display_formatter is not None
    shell.config.InlineBackend.figure_formats = {kind}
    shell.config.InlineBackend.rc = {"figure.figsize": (width, height), "figure.dpi": dpi}
    bundles = shell.display_formatter.mimebundle_formatter
    bundles.for_type_by_name("matplotlib.figure", "Figure", _described)
    os.environ["TDBOOK_WITNESS"] = log
    paths = [str(WITNESS), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    runpy.run_path(str(WITNESS / "sitecustomize.py"))


def report() -> None:
    recording = sys.modules.get("tdbook.book.recording")
    entries = recording.ledger.entries.values() if recording else []
    print(json.dumps([asdict(entry) for entry in entries]))
