"""Marks: the things that a reader sees, each cut down to one row of a baseline.

A mark is a curve, a band, a table's row, a cell's printed text, or the prose's use of an entry.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tdbook._core.files import csv_text, read_numbers, read_rows
from tdbook._core.fingerprints import digest

KINDS = ("exact", "trained", "either", "quote", "file")  # "either": trained if its page is
COLUMNS = ("name", "kind", "look", "data", "checksum", "values", "margins")
LONGEST_LOOK = 300
_NUMBER = re.compile(r"[-−]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")
_GOLDEN = (5**0.5 - 1) / 2


class Mark(NamedTuple):
    name: str
    kind: str
    look: str  # its words and style, which must stay the same
    data: str = ""  # its numbers' ranges, for whoever reads the diff
    checksum: float = 0.0  # of every number
    values: Sequence[float] = ()  # a trained mean at each point
    margins: Sequence[float] = ()  # and half the width of its interval


Marks = dict[str, Mark]


def checksum(arrays: Iterable[Sequence[float]]) -> float:
    """A sum that moves when any number moves or changes place, but hardly feels rounding.

    A hash would not do: it changes with the last bit, and machines differ in that.
    """
    terms: list[float] = []
    for array in arrays:
        size = max([1e-6, *(abs(x) for x in array if math.isfinite(x))])
        terms += [math.log(size), *(x / size if math.isfinite(x) else 3.0 for x in array)]
    return math.fsum((1 + i * i * _GOLDEN % 1) * term for i, term in enumerate(terms))


def _ranges(arrays: Mapping[str, Sequence[float]]) -> Iterator[str]:
    for name, array in arrays.items():
        finite = [x for x in array if math.isfinite(x)]
        if finite and not name.startswith("_"):
            low = min(finite)
            high = max(finite)
            mean = math.fsum(finite) / len(finite)
            spread = f" to {high:.4g} mean {mean:.4g}" if high > low else ""
            yield f"{name} {low:.4g}{spread}"


def mark(
    name: str, look: str, arrays: Mapping[str, Sequence[float]] | None = None, kind: str = "exact"
) -> Mark:
    """Arrays whose names begin with _ count in the checksum, but are not described."""
    look = " ".join(look.split())
    arrays = arrays or {}
    if len(look) > LONGEST_LOOK:
        look = f"{look[:LONGEST_LOOK]}… {digest(look)[:8]}"
    look = f"“{look}”" if look.startswith(tuple("=+-@")) else look  # no formula for a spreadsheet
    name = " ".join(name.split())
    return Mark(name, kind, look, "; ".join(_ranges(arrays)), checksum(arrays.values()))


def split_numbers(text: str) -> tuple[str, list[float]]:
    """The text with # for each number, and the numbers."""
    return _NUMBER.sub("#", text), [float(n.replace("−", "-")) for n in _NUMBER.findall(text)]


def of_text(name: str, text: str, kind: str) -> Mark:
    words, numbers = split_numbers(text)
    # Each on its own scale, so that a large number cannot hide a small one.
    alone = {f"_{i}": [number] for i, number in enumerate(numbers)}
    return mark(name, words, {"numbers": numbers, **alone}, kind)


def of_data(name: str, data: Any, kind: str) -> Mark:
    """A mark for lists and dictionaries of numbers and text, however they are nested."""
    arrays: dict[str, list[float]] = defaultdict(list)
    words: dict[str, None] = {}

    def visit(value: Any, key: str) -> None:
        if isinstance(value, dict):
            for inner, item in value.items():
                visit(inner, key)
                visit(item, inner)
        elif isinstance(value, list):
            arrays["_lengths"].append(len(value))
            for item in value:
                visit(item, key)
        elif isinstance(value, int | float):
            arrays[key].append(float(value))
        else:
            words[str(value)] = None
            arrays["_words"].append(list(words).index(str(value)))

    visit(data, "values")
    return mark(name, " ".join(words), arrays, kind)


def by_name(marks: Iterable[Mark]) -> Marks:
    """Marks that share a name are numbered, from the second on."""
    named = Marks()
    counts = Counter[str]()
    for one in marks:
        counts[one.name] += 1
        name = one.name if counts[one.name] == 1 else f"{one.name} ({counts[one.name]})"
        named[name] = one._replace(name=name)
    return named


def to_csv(marks: Marks) -> str:
    rows = [
        [
            *one[:4],
            f"{round(one.checksum, 8):.15g}",
            " ".join(f"{value:.4g}" for value in one.values),
            " ".join(f"{margin:.2g}" for margin in one.margins),
        ]
        for one in marks.values()
    ]
    return csv_text(COLUMNS, rows)


def read_csv(path: Path) -> Marks:
    marks = Marks()
    for line, row in read_rows(path, COLUMNS).items():
        name = row["name"]
        kind = row["kind"].lower()
        where = f"{path}, line {line}"
        if kind not in KINDS:
            raise ValueError(f"{where}: kind must be one of {KINDS}, got {row['kind']!r}")
        if name in marks:
            raise ValueError(f"{where}: {name} is listed twice")
        (total,) = read_numbers(row["checksum"], f"{where}: checksum", count=1)
        values = read_numbers(row["values"], f"{where}: each of values")
        margins = read_numbers(row["margins"], f"{where}: each of margins", count=len(values))
        marks[name] = Mark(name, kind, row["look"], row["data"], total, values, margins)
    return marks
