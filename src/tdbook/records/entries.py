"""The ledger's entries: how they print, and the CSV file that holds an accepted set."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from tdbook._core.files import csv_text, read_numbers, read_rows

KINDS = ("exact", "seeded", "chaotic", "probe", "stack", "claim", "fact")


def _fixed(value: float, decimals: int) -> str:
    return f"{round(value, decimals) + 0.0:,.{max(decimals, 0)}f}".replace("-", "−")


class Quote(str):
    """An entry's value as text, which remembers the entry so that a table can name it."""

    name: str


@dataclass(frozen=True)
class Entry:
    """A named result. A claim's value is a difference, said to be positive. A true fact's is 1."""

    name: str
    kind: str
    value: float
    se: float
    low: float
    high: float
    runs: int
    samples: Sequence[float] = ()  # each trained run's value, if the entry is their mean
    reach: float = 0  # for another statistic of trained runs, how far chance can move it

    @property
    def _decimals(self) -> int:
        """As many as give the interval's half-width one digit, or two if the first is 1 or 2."""
        return max(0, -math.floor(math.log10((self.high - self.low) / 2 / 3)))

    @property
    def bare(self) -> str:
        """The value without its interval."""
        if not math.isfinite(self.value + self.se):
            return "NaN"
        if self.high - self.low > 1e-9 * abs(self.value):
            return self.to(self._decimals)
        if abs(self.value) < 1e-12:
            return self._quote("0")
        text = self.to(max(0, 4 - math.floor(math.log10(abs(self.value)))))
        return self._quote(text.rstrip("0").rstrip(".")) if "." in text else text

    def to(self, decimals: int) -> str:
        """The value alone, to so many decimal places."""
        return self._quote(_fixed(self.value, decimals))

    def _quote(self, text: str) -> Quote:
        quote = Quote(text)
        quote.name = self.name
        return quote

    def __str__(self) -> str:
        if self.bare == "NaN" or not self.high - self.low > 1e-9 * abs(self.value):
            return self.bare
        if (
            math.isclose(self.high - self.value, self.value - self.low, rel_tol=0.05)
            and self.kind != "chaotic"
        ):
            return f"{self.bare}\u00a0±\u00a0{_fixed(self.high - self.value, self._decimals)}"
        low, high = (_fixed(bound, self._decimals) for bound in (self.low, self.high))
        return f"{self.bare} ({low}\u00a0to\u00a0{high})"

    def _repr_markdown_(self) -> str:
        return str(self)


class Entries(dict[str, Entry]):
    """Entries by name."""

    def __missing__(self, name: str) -> Entry:
        close = get_close_matches(name, self, n=1)
        hint = f"; did you mean {close[0]!r}?" if close else ""
        raise LookupError(f"the ledger has no entry {name!r}{hint}")

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> Entries:
        return cls((entry.name, entry) for entry in entries)


COLUMNS = ["name", "kind", "value", "se", "low", "high", "runs"]


def to_csv(entries: Entries, tolerances: Mapping[str, float]) -> str:
    rows = [
        [
            name,
            entry.kind,
            f"{entry.value:.12g}",
            *(f"{number:.6g}" for number in (entry.se, entry.low, entry.high)),
            entry.runs,
            f"{tolerances[name]:.3g}",
            f"{entry.reach:.3g}" if entry.reach else "",
            " ".join(f"{sample:.4g}" for sample in entry.samples),
        ]
        for name, entry in entries.items()
    ]
    return csv_text([*COLUMNS, "tolerance", "reach", "samples"], rows)


def read_csv(path: Path) -> Entries:
    entries = Entries()
    for line, row in read_rows(path, COLUMNS).items():
        name = row["name"].lower()
        kind = row["kind"].lower()
        where = f"{path}, line {line}"
        value, se, low, high, runs = (
            read_numbers(row[column], f"{where}: {column}", count=1)[0] for column in COLUMNS[2:]
        )
        if kind not in KINDS:
            raise ValueError(f"{where}: kind must be one of {KINDS}, got {row['kind']!r}")
        if name in entries:
            raise ValueError(f"{where}: {name} is listed twice")
        samples = read_numbers(row.get("samples", ""), f"{where}: each of samples")
        (reach,) = read_numbers(row.get("reach") or "0", f"{where}: reach", count=1)
        low, high = (low, high) if se else (value, value)
        entries[name] = Entry(name, kind, value, se, low, high, int(runs), samples, reach)
    return entries
