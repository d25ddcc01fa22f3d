"""The rows from which an MDP is made: numbering their labels, and checking them."""

from collections.abc import Hashable, Iterable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from tdbook._core import checks
from tdbook.envs.labels import Labels, hashable

MAX_OUTCOMES = 5_000_000  # of a built-in problem whose size is a setting


class Outcome(NamedTuple):
    """One thing that can follow an action. `noise` is the reward's standard deviation."""

    state: Any
    action: Any
    probability: Any
    next_state: Any
    reward: Any
    terminated: Any = False
    noise: Any = 0.0


def require_room(outcomes: int, remedy: str) -> None:
    """Refuse a problem that is too large, before any time is spent on making its rows."""
    if outcomes > MAX_OUTCOMES:
        raise ValueError(
            f"this problem would have {outcomes:,} outcomes, and the limit is {MAX_OUTCOMES:,}: "
            f"{remedy}, or build it with envs.from_arrays"
        )
    checks.fits_in_memory("this problem", 500.0 * outcomes, remedy)


def _own_labels(
    kind: str, given: Iterable[Hashable] | None, used: Sequence[Hashable]
) -> list[Hashable] | None:
    """None if the labels are plain numbers, which then stand for themselves."""
    if given is None:
        numbers = all(isinstance(label, Real) for label in used)
        return None if numbers else list(dict.fromkeys(map(hashable, used)))
    labels = [hashable(label) for label in given]
    if len(set(labels)) < len(labels):
        raise ValueError(f"{kind} must not name anything twice")
    return labels


def numbered(
    rows: Iterable[Sequence[Any]], states: Iterable | None, actions: Iterable | None
) -> tuple[Outcome, list | None, list | None]:
    """The rows as columns of numbers, and the states' and actions' labels if they have any."""
    if isinstance(rows, Outcome | np.ndarray):  # numbered already
        # The library's own large problems come as sorted columns, to spare a copy of the table.
        columns = rows if isinstance(rows, Outcome) else _columns(rows)
        return columns, _own_labels("states", states, []), _own_labels("actions", actions, [])
    if hasattr(rows, "loc"):
        raise TypeError(
            f"pass frame[columns].itertuples(index=False), ordered as {Outcome._fields}"
        )
    outcomes = []
    for place, row in enumerate(rows):
        if not 5 <= len(row) <= len(Outcome._fields):
            raise ValueError(f"outcome {place} must be a row of {Outcome._fields}, got {row!r}")
        outcomes.append(Outcome(*row))
    met = [o.state for o in outcomes] + [o.next_state for o in outcomes]
    states = _own_labels("states", states, met)
    actions = _own_labels("actions", actions, [o.action for o in outcomes])
    labels = Labels(states or (), actions or ())
    if states:
        number = labels.state_number
        outcomes = [
            o._replace(state=number(o.state), next_state=number(o.next_state)) for o in outcomes
        ]
    if actions:
        outcomes = [o._replace(action=labels.action_number(o.action)) for o in outcomes]
    return _columns(np.array(outcomes, dtype=float)), states, actions


def _columns(table: np.ndarray) -> Outcome:
    """An Outcome of new arrays, sorted by state and action, without the rows that cannot happen."""
    if table.ndim != 2 or table.shape[1] != len(Outcome._fields) or len(table) == 0:
        raise ValueError(f"outcomes must be one or more rows of {Outcome._fields}")
    for name, column in zip(Outcome._fields, table.T, strict=True):
        bad = ~np.isfinite(column)
        advice = ""
        if name in ("probability", "noise"):
            bad |= column < 0
        elif name in ("state", "action", "next_state"):
            bad |= (column < 0) | (column != np.floor(column))
            advice = " (count from 0, or list your own labels in states= and actions=)"
        if bad.any():
            row = bad.argmax()
            raise ValueError(f"outcome {row} has an invalid {name}: {column[row]}{advice}")
    given = Outcome(*table.T)
    possible = np.flatnonzero(given.probability > 0)
    if not len(possible):
        raise ValueError("every outcome has a probability of 0")
    order = possible[np.lexsort((given.action[possible], given.state[possible]))]
    kinds = Outcome(np.int64, np.int64, float, np.int64, float, bool, float)
    return Outcome(*(c[order].astype(kind) for c, kind in zip(given, kinds, strict=True)))
