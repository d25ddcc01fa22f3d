"""The Reproduction appendix's tables: the sources' numbers beside ours, with computed verdicts."""

import math
from pathlib import Path

from tdbook._core.files import read_rows
from tdbook._core.markdown import pipe_table
from tdbook.records.entries import Entries, Entry

Z_95 = 1.96
Z_AGREES = 3.0
COLUMNS = ("name", "label", "published", "published_runs", "long_run", "long_run_se", "maximum")


class Markdown(str):
    """Text that Jupyter shows as Markdown."""

    def _repr_markdown_(self) -> str:
        return str(self)


def published(root: Path) -> list[dict[str, str]]:
    return list(read_rows(root / "data" / "published.csv", COLUMNS).values())


def repeat_range(row: dict[str, str], numbers: Entries) -> tuple[float, float]:
    """Where 95 in 100 repeats at the published number of runs would fall."""
    ours = numbers[row["name"]]
    if f"{ours.name}.repeat_low" in numbers:  # a choice from a grid, which the notebook resampled
        return numbers[f"{ours.name}.repeat_low"].value, numbers[f"{ours.name}.repeat_high"].value
    half = Z_95 * ours.se * math.sqrt(1 + ours.runs / int(row["published_runs"]))
    return ours.value - half, min(ours.value + half, float(row["maximum"] or math.inf))


def verdict(row: dict[str, str], low: float, high: float) -> str:
    decimals = len(row["published"].partition(".")[2])
    rounding = 0.5 * 10**-decimals if decimals else 1e-9
    if low - rounding <= float(row["published"]) <= high + rounding:
        return "matches" if low == high else "within range"
    return "**differs**" if low == high else "**outside range**"


def agrees_with_long_run(row: dict[str, str], ours: Entry, z: float = Z_AGREES) -> bool:
    error = math.hypot(ours.se, float(row["long_run_se"] or 0))
    return abs(ours.value - float(row["long_run"])) <= z * error + 1e-8 * max(abs(ours.value), 1)


def reproduction_table(numbers: Entries, prefix: str, root: Path = Path()) -> Markdown:
    """The table for the published quantities whose names begin with `prefix`."""
    rows = []
    for row in (row for row in published(root) if row["name"].startswith(prefix)):
        theirs = f"{row['published'].replace('-', '−')} ({int(row['published_runs']):,})"
        label = row["label"] + (f" (@{row['shown_in']})" if row.get("shown_in") else "")
        if row["name"] not in numbers:
            rows.append([label, theirs, "not run", "", "", ""])
            continue
        ours = numbers[row["name"]]
        low, high = repeat_range(row, numbers)
        span = f"{low:.3g}\u00a0to\u00a0{high:.3g}".replace("-", "−") if high > low else ours.bare
        independent = f"{float(row['long_run']):.4g}".replace("-", "−")
        flag = "" if agrees_with_long_run(row, ours) else " (**differs**)"
        rows.append([label, theirs, str(ours), span, verdict(row, low, high), independent + flag])
    header = ["Quantity", "Published (runs)", "Ours", "A repeat gives", "Verdict", "Long run"]
    return Markdown(pipe_table(header, rows))
