"""The true values against which a prediction's error is measured."""

from typing import Any, NamedTuple

import numpy as np

from tdbook import exact
from tdbook._core.jit import compiled
from tdbook.tabular.episodes import FixedPolicy
from tdbook.tabular.tasks import Task


class Truth(NamedTuple):
    values: np.ndarray
    scored: np.ndarray  # the states whose values are known


@compiled
def rms_error(v: np.ndarray, truth: Truth) -> float:
    total = 0.0
    for s in truth.scored:
        total += (v[s] - truth.values[s]) ** 2
    return np.sqrt(total / len(truth.scored)) if len(truth.scored) else np.nan


def true_values(task: Task, policy: FixedPolicy, gamma: float, given: Any = None) -> Truth:
    """The reader's own values, or else the table's. With neither, no state is scored."""
    values = np.full(task.n_states, np.nan)
    if hasattr(given, "items"):
        for state, value in given.items():
            values[task.problem.labels.state_number(state)] = value
    elif given is not None:
        if np.shape(given) != values.shape:
            raise ValueError(f"truth must be {{state: value}}, or {task.n_states} values in order")
        values[:] = given
    elif task.mdp:
        values = exact.policy_v(task.mdp, policy.chances, gamma=gamma)
    return Truth(values, np.flatnonzero(task.problem.live & np.isfinite(values)))
