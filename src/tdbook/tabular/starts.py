"""A learner's first values: one number, or a table that is matched to the task by its labels."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from tdbook._core import checks
from tdbook.envs.labels import Labels, hashable
from tdbook.tabular.results import Control, Prediction, Runs
from tdbook.tabular.schedules import Schedule
from tdbook.tabular.tasks import Task

Initial = Any  # a number, an array, a `.table()`, or earlier results


class Start(NamedTuple):
    """Each array has a row for every run, or one row for all."""

    values: np.ndarray
    seen: np.ndarray  # the states that earlier learning met

    @property
    def largest(self) -> float:
        return float(np.abs(self.values).max(where=np.isfinite(self.values), initial=0.0))


def is_table(initial: Initial) -> bool:
    return not isinstance(initial, Real)


def count_runs(runs: int | None, initial: Initial) -> int:
    """One by default, or as many as the earlier results have."""
    if runs is None:
        return len(initial) if isinstance(initial, Runs) else 1
    return checks.count("runs", runs)


def for_runs(rows: np.ndarray, runs: slice) -> np.ndarray:
    """These runs' own rows, or the one that all share."""
    return rows if len(rows) == 1 else rows[runs]


def require_kept(initial: Initial, alpha: Schedule) -> None:
    if is_table(initial) and alpha.power and alpha.start == 1 and not alpha.prior:
        raise ValueError(
            "per_visit's first step has size 1, which would wipe the table given as initial: say "
            f"how many visits that table is worth, as in per_visit({alpha.power:g}, prior=10)"
        )


def require_usable(earlier: Runs) -> None:
    if earlier.diverged.any():
        raise ValueError(
            f"run {earlier.diverged.argmax()} of initial diverged and holds NaN: start from the "
            "values of a run that did not"
        )


def rows_of(values: Any, shape: tuple[int, ...], runs: int) -> np.ndarray:
    """An array of `shape`, or one for each run, with a first axis for the runs."""
    array = np.asarray(values)
    if array.dtype.kind not in "iuf":
        raise TypeError(
            f"initial must be a number, an array, a table or earlier results, got {values!r}"
        )
    if array.shape == shape:
        array = array[None]
    if array.shape[1:] != shape:
        raise ValueError(
            f"initial must have the shape {shape}, or {(runs, *shape)} with a row for each run; "
            f"got {array.shape}"
        )
    if len(array) not in (1, runs):
        raise ValueError(
            f"initial has {len(array)} runs, and this call has {runs}: pass runs={len(array)}, or "
            "the values of one run for all"
        )
    return np.array(array, dtype=float, order="C")


def _unique(kind: str, labels: Sequence[Any]) -> list[Hashable]:
    found = list(map(hashable, labels))
    if len(set(found)) < len(found):
        raise ValueError(f"initial has the same {kind} twice: keep one of each")
    return found


def _from_results(
    earlier: Runs, task: Task, kind: type[Control | Prediction]
) -> tuple[Any, np.ndarray]:
    if not isinstance(earlier, kind):
        raise TypeError(
            f"initial must be the results of tabular {kind.__name__.lower()}, got {earlier!r}"
        )
    require_usable(earlier)
    values = earlier.q if isinstance(earlier, Control) else earlier.v
    return earlier.matched(values, task.env, task.problem.labels, missing=0.0)


def _from_table(table: Any, task: Task, by_action: bool) -> tuple[Any, np.ndarray]:
    if hasattr(table, "columns") != by_action:
        wanted = "a DataFrame of states by actions" if by_action else "one value for each state"
        raise TypeError(f"initial as a table must be {wanted}, as .table() gives")
    if by_action:
        labels = Labels(_unique("state", table.index), _unique("action", table.columns))
        values = table.to_numpy(float)
    else:
        labels = Labels(_unique("state", list(table.keys())), ())
        values = np.array([value for _, value in table.items()], float)
    seen = np.ones((1, len(values)), bool)
    return task.problem.labels.take(labels, values[None], seen, missing=0.0)


def first_values(initial: Initial, task: Task, kind: type[Control | Prediction]) -> Start:
    """Action values for control, or state values for prediction. What `initial` lacks is 0."""
    by_action = kind is Control
    shape = (task.n_states, task.n_actions) if by_action else (task.n_states,)
    seen = np.zeros((1, task.n_states), bool)
    if not is_table(initial):
        values = np.full(shape, checks.number("initial", initial))
    elif isinstance(initial, Runs):
        values, seen = _from_results(initial, task, kind)
    elif isinstance(initial, Mapping) or hasattr(initial, "loc"):
        values, seen = _from_table(initial, task, by_action)
    else:
        values = initial
    values = rows_of(values, shape, task.runs)
    if not (np.isfinite(values) | by_action & (values == -np.inf)).all():
        raise ValueError(
            "initial holds NaN or infinity: give those entries a value, as .fillna(0) does. Only "
            "an illegal action may hold -inf"
        )
    if by_action:
        values = task.allowed(values, newly_legal=0.0)
    if task.mdp:
        values[:, ~task.mdp.live] = 0.0
        seen = seen & task.mdp.live
    return Start(values, seen)
