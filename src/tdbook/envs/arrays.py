"""An MDP from arrays of transitions and rewards."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from tdbook.envs.mdp import FiniteMDP
from tdbook.envs.outcomes import Outcome


def _is_sparse(matrix: Any) -> bool:
    return hasattr(matrix, "tocsr")


def _refuse_labels(given: Any) -> None:
    """Labels in another order than the states' would be ignored without a word."""
    for part in [given, *(given if isinstance(given, list | tuple) else ())]:
        if hasattr(part, "loc"):
            raise TypeError(
                "P and R go by position, so they cannot be pandas objects: put the rows and "
                "columns in order, as with frame.loc[states, states].to_numpy()"
            )


def _matrix(matrix: Any) -> Any:
    return matrix.tocsr() if _is_sparse(matrix) else np.asarray(matrix, dtype=float)


def _at(matrix: Any, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.asarray(matrix[rows, columns], dtype=float).ravel() if len(rows) else np.zeros(0)


def _transitions(P: Any) -> list[Any]:
    matrices = [] if _is_sparse(P) and P.ndim == 2 else [_matrix(matrix) for matrix in P]
    shapes = {matrix.shape for matrix in matrices}
    if len(shapes) != 1 or any(len(shape) != 2 or shape[0] != shape[1] for shape in shapes):
        raise ValueError(
            "P must be (actions, states, states): one square matrix for each action. "
            f"Its {len(matrices)} matrices have the shape {', '.join(map(str, shapes)) or 'none'}"
        )
    return matrices


def _rewards(R: Any, action: int, here: np.ndarray, there: np.ndarray, shape: tuple) -> np.ndarray:
    n_states, n_actions = shape
    if not _is_sparse(R) and (_is_sparse(R[0]) or np.ndim(R[0]) == 2):
        found: tuple = (len(R), *_matrix(R[min(action, len(R) - 1)]).shape)
        if found == (n_actions, n_states, n_states):
            return _at(_matrix(R[action]), here, there)
    else:
        table = _matrix(R)
        found = table.shape
        if found == (n_states,):
            return table[here]
        if found == shape:
            return _at(table, here, np.full(len(here), action))
    raise ValueError(
        f"R must have the shape ({n_states},), {shape} or {(n_actions, n_states, n_states)}, "
        f"got {found}"
    )


def from_arrays(
    P: Any,
    R: Any,
    *,
    start: Any = None,
    time_limit: int | None = None,
    states: Iterable[Hashable] | None = None,
    actions: Iterable[Hashable] | None = None,
) -> FiniteMDP:
    """An MDP from arrays laid out as in pymdptoolbox, dense or sparse.

    `P[a][s, t]` is the chance that action a leads from state s to t. `R` is (states, actions),
    (states,), or laid out like P. An action is illegal where its row of P is all zero, or its
    reward is -inf. A state that only leads to itself and pays nothing is terminal. `start` is a
    state or a probability for each; by default, all that are not terminal are alike. `states` and
    `actions` are optional labels.
    """
    _refuse_labels(P)
    _refuse_labels(R)
    matrices = _transitions(P)
    blocks = []
    shape = (matrices[0].shape[0], len(matrices))
    for action, matrix in enumerate(matrices):
        here, there = matrix.nonzero()
        reward = _rewards(R, action, here, there, shape)
        chance = _at(matrix, here, there)
        if not (valid := (chance > 0) & (reward < np.inf)).all():
            bad = valid.argmin()
            raise ValueError(
                f"P[{action}][{here[bad]}, {there[bad]}] is {chance[bad]}, with a reward of "
                f"{reward[bad]}: chances must not be negative, and neither may be NaN or infinite"
            )
        blocks.append((here, np.full(len(here), action, np.int32), chance, there, reward))
    here, actions_taken, chance, there, reward = map(np.concatenate, zip(*blocks, strict=True))
    order = np.argsort(here, kind="stable")
    order = order[(reward != -np.inf)[order]]
    if not len(order):
        raise ValueError("P and R leave no action that is legal in any state")
    here = here[order]
    there = there[order].astype(np.int64, copy=False)
    reward = reward[order]
    active = np.bincount(here, (here != there) | (reward != 0), shape[0]) > 0
    has_actions = np.bincount(here, minlength=shape[0]) > 0
    ends = (has_actions & ~active)[there]
    noise = np.zeros(len(order))
    if start is None:
        starts = active if active.any() else has_actions
        start = starts / max(int(starts.sum()), 1)
    names = {}
    for kind, given, count in (("states", states, shape[0]), ("actions", actions, shape[1])):
        names[kind] = list(range(count) if given is None else given)
        if len(names[kind]) != count:
            raise ValueError(f"P has {count} {kind}, but {kind} has {len(names[kind])} labels")
    return FiniteMDP(
        Outcome(here, actions_taken[order], chance[order], there, reward, ends, noise),
        start,
        n_states=shape[0],
        time_limit=time_limit,
        states=None if states is None else names["states"],
        actions=names["actions"],
    )
