"""The reader's own names for states and actions, and the numbers that arrays use for them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    import pandas as pd


def hashable(label: Any) -> Hashable:
    """An observation in plain Python: arrays, lists and dictionaries become tuples."""
    if isinstance(label, np.ndarray | np.generic):
        label = label.tolist()
    if isinstance(label, Mapping):
        label = [label[key] for key in sorted(label)]
    return tuple(map(hashable, label)) if isinstance(label, list | tuple) else label


class Labels:
    """State i of an array is `states[i]`, and action j is `actions[j]`."""

    def __init__(self, states: Sequence[Hashable], actions: Sequence[Hashable]) -> None:
        self.states = states
        self.actions = actions

    @cached_property
    def state_numbers(self) -> dict[Hashable, int]:
        return {label: number for number, label in enumerate(self.states)}

    @cached_property
    def action_numbers(self) -> dict[Hashable, int]:
        return {label: number for number, label in enumerate(self.actions)}

    def state_number(self, state: Any) -> int:
        return _number("state", hashable(state), self.state_numbers)

    def action_number(self, action: Any) -> int:
        return _number("action", hashable(action), self.action_numbers)

    def take(
        self, other: Labels, values: np.ndarray, seen: np.ndarray, missing: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Arrays of (runs, states, ...) under `other`'s labels, as new ones under these.

        Every action, and every state that some run has `seen`, must be among these.
        """
        rows = _places("state", other.states, self.state_numbers, seen.any(axis=0))
        kept = rows >= 0
        met = np.zeros((len(seen), len(self.states)), bool)
        met[:, rows[kept]] = seen[:, kept]
        if values.ndim == 2:
            taken = np.full(met.shape, missing)
            taken[:, rows[kept]] = values[:, kept]
        else:
            columns = _places("action", other.actions, self.action_numbers, True)
            taken = np.full((*met.shape, len(self.actions)), missing)
            taken[:, rows[kept, None], columns] = values[:, kept]
        return taken, met

    def table(self, values: ArrayLike, shown: np.ndarray) -> pd.DataFrame | pd.Series:
        """The `shown` rows of an array of (states,) or (states, actions), by their labels."""
        import pandas as pd

        array = np.asarray(values)
        rows = np.flatnonzero(shown).tolist()
        if array.shape not in ((len(self.states),), (len(self.states), len(self.actions))):
            raise ValueError(
                f"values must have a row for each of {len(self.states)} states, and perhaps a "
                f"column for each of {len(self.actions)} actions; got the shape {array.shape}"
            )
        index = pd.Index([self.states[row] for row in rows])
        index = index.rename("state") if index.nlevels == 1 else index
        if array.ndim == 1:
            return pd.Series(array[rows], index, name="value")
        columns = pd.Index(list(self.actions), name="action", tupleize_cols=False)
        return pd.DataFrame(array[rows], index, columns)


def _places(
    kind: str, labels: Sequence[Hashable], numbers: dict[Hashable, int], needed: np.ndarray | bool
) -> np.ndarray:
    """Each label's number, or -1 for one that is absent and not needed."""
    places = np.array([numbers.get(label, -1) for label in labels], int)
    if (lost := (places < 0) & needed).any():
        label = labels[int(lost.argmax())]
        raise ValueError(
            f"the table has the {kind} {label!r}, and this environment does not. To learn on from "
            f"the rest, drop such {kind}s from .table(), and pass that as initial"
        )
    return places


def _number(kind: str, label: Hashable, numbers: dict[Hashable, int]) -> int:
    if label not in numbers:
        first = ", ".join(repr(known) for known, _ in zip(numbers, range(4), strict=False))
        more = ", ..." if len(numbers) > 4 else ""
        raise ValueError(f"there is no {kind} {label!r}: the {kind}s are {first}{more}")
    return numbers[label]
