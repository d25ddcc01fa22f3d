"""Checking a log, and giving its columns their proper types."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

_FLAGS = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}


def refuse(column: pd.Series, bad: ArrayLike, problem: str) -> None:
    """Raise for the first bad row, naming it by its index label."""
    if np.any(bad):
        row = np.argmax(bad)
        found = column.iloc[row]
        raise ValueError(
            f"log column '{column.name}', row {column.index[row]}: {problem}, "
            f"got {repr(found) if isinstance(found, str) else found}"
        )


def composed(label: Any) -> Any:
    """A label in one Unicode form: an accent may be saved as part of its letter, or after it."""
    if isinstance(label, tuple):
        return tuple(map(composed, label))
    return unicodedata.normalize("NFC", label) if isinstance(label, str) else label


def _plain_name(name: object) -> str:
    words = str(name).removeprefix("\ufeff").lower().replace("behavior", "behaviour").split()
    return "_".join(words)


def _refuse_near_twins(*columns: pd.Series) -> None:
    """Labels "Home" and "home ", or "1" and "1.0", are probably one. "A" and "a" may be two."""
    spellings: dict[str, str] = {}
    for column in columns:
        for label in column.unique():
            if isinstance(label, str):
                plain = re.sub(r"^(-?\d+)\.0$", r"\1", " ".join(label.split()))
                first = spellings.setdefault(plain.casefold() if len(plain) > 1 else plain, label)
                if first != label:
                    problem = (
                        f"differs from {first!r} only in how it is written: rename one of them"
                    )
                    refuse(column, column == label, problem)


def _numbers(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    refuse(column, ~np.isfinite(numbers), "must be a finite number")
    if column.name == "behaviour_prob":
        refuse(column, (numbers <= 0) | (numbers > 1), "must be in (0, 1]")
    return numbers


def _flags(column: pd.Series) -> pd.Series:
    if column.dtype == bool:
        return column
    flags = column.astype(str).str.strip().str.lower().map(_FLAGS)
    refuse(column, flags.isna(), "must be true or false")
    return flags.astype(bool)


def _labels(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if pd.api.types.is_numeric_dtype(column):
        return column
    changes = {label: composed(label) for label in column.dropna().unique()}
    same = all(old == new for old, new in changes.items())
    return column if same else column.map(changes.get, na_action="ignore")


_READERS = {
    "reward": _numbers,
    "behaviour_prob": _numbers,
    "terminated": _flags,
    "truncated": _flags,
}


def checked_log(
    log: pd.DataFrame, needed: Sequence[str], optional: Sequence[str] = ()
) -> pd.DataFrame:
    """The needed columns with their proper types. Names may differ in case and spacing."""
    if not isinstance(log, pd.DataFrame):
        raise TypeError(f"log must be a pandas DataFrame, got {type(log).__name__}")
    table = log.rename(columns=_plain_name).dropna(how="all")
    for name in needed:
        if name not in table:
            raise ValueError(f"log has no column '{name}'; its columns are {list(log.columns)}")
    if table.empty:
        raise ValueError("log has no rows")
    columns = {}
    for name in [*needed, *(name for name in optional if name in table)]:
        if list(table.columns).count(name) > 1:
            raise ValueError(f"log has more than one column '{name}'")
        if name != "next_state":
            refuse(table[name], table[name].isna(), "a value is missing")
        columns[name] = _READERS.get(name, _labels)(table[name]).array
    steps = pd.DataFrame(columns, index=table.index)
    if "next_state" in steps and "terminated" in steps:
        missing = steps["next_state"].isna() & ~steps["terminated"]
        refuse(steps["next_state"], missing, "only a terminated step may leave this out")
        if pd.api.types.is_numeric_dtype(steps["state"]) and steps["next_state"].dtype.kind == "O":
            # A word such as END, for the terminal state, makes text of a CSV file's whole column.
            numbers = pd.to_numeric(steps["next_state"], errors="coerce")
            refuse(steps["next_state"], numbers.isna() & ~steps["terminated"], "must be a number")
            steps["next_state"] = numbers.array
    _refuse_near_twins(*(steps[name] for name in ("state", "next_state") if name in steps))
    _refuse_near_twins(steps["action"])
    return steps
