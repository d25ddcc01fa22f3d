"""What a notebook may display: figures and tables."""

import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import display
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tdbook import stats
from tdbook._core.markdown import pipe_table
from tdbook.book.recording import BUILDING, Ledger, ledger, slug
from tdbook.plot.marks import DRAWN, Series
from tdbook.plot.narrow import for_phones
from tdbook.records import artists, marks
from tdbook.records.entries import Entry, Quote

NARROW = 5  # inches: a narrower figure is not stretched to fill the page


def emit(content: dict[str, str], shown: Iterable[marks.Mark] = (), **about: Any) -> None:
    """Display something, and tell the build what in it to check."""
    display(content, metadata={"tdbook": {"marks": list(shown), **about}}, raw=True)


def _enter(into: Ledger, prefix: str, series: Series) -> None:
    """For the prose to quote: every named row, and three points of a curve."""
    count = len(series.x)
    named = series.x.dtype.kind == "U"
    for i in range(count) if named else sorted({count // 8, count // 2, count - 1}):
        place = slug(series.x[i]) if named else f"{series.x[i]:g}".replace("+", "")
        name = f"{prefix}.{slug(series.label)}@{place}"
        point = stats.Estimate._make([*(column[i] for column in series.y[:4]), series.y.runs])
        into.record(name, point, None if series.y.runs else "exact")


def _trimmed(svg: str) -> str:
    """A fifth smaller: without indents, the names of groups, or places finer than 0.01 points."""
    svg = re.sub(r' [dxy]="[^"]*"', lambda place: re.sub(r"(\.\d\d)\d+", r"\1", place[0]), svg)
    return re.sub(r" *\n *", "\n", re.sub(r'<g id="\w+"', "<g", svg))


def _svg(figure: Figure, **options: Any) -> str:
    picture = io.StringIO()
    figure.savefig(picture, format="svg", metadata={"Date": None, "Creator": None}, **options)
    return _trimmed(picture.getvalue())


def _phone_svg(figure: Figure) -> str:
    """Empty for a figure that is narrow already, and outside a build."""
    if figure.get_figwidth() < NARROW or not BUILDING or figure.subfigs:
        return ""
    return _svg(for_phones(figure), bbox_inches="tight", pad_inches=0.02)


def show(figure: Figure | Axes, name: str, into: Ledger = ledger) -> None:
    """Display a figure, and have all that it draws checked. Pass `trained` for trained networks."""
    whole = figure.get_figure(root=True)
    assert whole is not None
    tables = []
    for panel, ax in zip("abcdefghijklmnop", whole.axes, strict=False):
        for series in DRAWN.get(ax, []):
            if series.y.runs != 1:
                _enter(into, f"figure.{slug(name)}.{panel}", series)
            columns = {
                "panel": panel,
                "series": series.label.lstrip("_"),
                "x": series.x,
                **series.y._asdict(),
            }
            tables.append(pd.DataFrame(columns))
    picture = _svg(whole, bbox_inches="tight")
    plt.close(whole)
    data = pd.concat(tables) if tables else pd.DataFrame({"runs": []})
    # Nothing says whether a single run is a network's, unless the author does.
    kind = "trained" if into.kind == "chaotic" else "either" if (data.runs == 1).any() else "exact"
    shown = artists.read(whole, name, kind)
    csv = ""
    if tables:
        shown.append(marks.of_data(f"{name} CSV", data.to_dict("list"), kind))
        csv = data.to_csv(index=False, float_format="%.7g", lineterminator="\n")
    inches = whole.get_figwidth()
    size = {"width": round(96 * inches)} if inches < NARROW else {}
    emit({"image/svg+xml": picture}, shown, figure=name, csv=csv, phone=_phone_svg(whole), **size)


def table(header: Sequence[str], rows: Iterable[Sequence[str | Entry]]) -> None:
    """Display a table whose cells are labels or ledger entries."""
    cells = [list(row) for row in rows]
    for cell in (cell for row in cells for cell in row if not isinstance(cell, str | Entry)):
        raise TypeError(f"a table's numbers must come from the ledger, got {cell!r}")
    # The ledger checks an entry's value. What is left to check is where in the table it stands.
    named = [
        " | ".join(f"<{c.name}>" if isinstance(c, Entry | Quote) else c for c in row)
        for row in [header, *cells]
    ]
    shown = [marks.mark("table row", row) for row in named]
    emit({"text/markdown": pipe_table(header, cells)}, shown)


def frame(name: str, data: pd.DataFrame) -> None:
    """Display a small DataFrame that a seed fixes, entering each of its numbers in the ledger."""

    def cell(row: int, column: object, value: Any) -> str | Entry:
        if type(value) in (int, float) and np.isfinite(value):
            return ledger.exact(f"{name}.{slug(column)}@{row}", value)
        return re.sub(r"([^\w\s])", r"\\\1", str(value))

    records = data.to_dict("records")
    rows = [[cell(i, *item) for item in record.items()] for i, record in enumerate(records)]
    table([f"`{column}`" for column in data.columns], rows)
