"""Policies and action masks in the forms that readers write them, as checked arrays."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tdbook.envs.labels import hashable
from tdbook.envs.world import Finite

Policy = ArrayLike | Mapping[Any, Any] | Callable[[Any], Any] | None
TRIES = 4  # of a function in each state, to see that it draws nothing at random
LOWEST = -1e300  # the value of a legal action that is a last resort, since -inf means illegal


def legal_actions(mask: Any, n_actions: int) -> np.ndarray:
    """An `info["action_mask"]`, checked, as booleans."""
    given = np.asarray(mask)
    legal = given == 1
    if given.shape != (n_actions,) or not (legal | (given == 0)).all():
        raise ValueError(
            f"an action_mask must hold a 0 or 1 for each of {n_actions} actions: {mask}"
        )
    if not legal.any():
        raise ValueError("an action_mask allows no action, but the episode has not terminated")
    return legal


def mask_for(observation: Any, mask: Any, n_actions: int) -> np.ndarray | None:
    """The actions that `mask` and a dictionary's own "action_mask" allow. None with neither."""
    masks = [] if mask is None else [mask]
    if isinstance(observation, Mapping) and "action_mask" in observation:
        masks.append(observation["action_mask"])
    if not masks:
        return None
    return legal_actions(np.all([legal_actions(m, n_actions) for m in masks], axis=0), n_actions)


def only_legal(values: np.ndarray, legal: np.ndarray, newly_legal: float) -> np.ndarray:
    """Action values under other rules. An action that was illegal and is not gets `newly_legal`."""
    return np.where(legal, np.where(values == -np.inf, newly_legal, values), -np.inf)


def by_label(policy: Policy) -> bool:
    """Whether a policy is looked up by state, as a dictionary, function or pandas object is."""
    return callable(policy) or isinstance(policy, Mapping) or hasattr(policy, "loc")


def choice_in(policy: Any, state: Any) -> dict[Hashable, float]:
    """The policy's answer as {action: probability}, unchecked."""
    if hasattr(policy, "loc"):
        choice = policy.iloc[policy.index.get_loc(state)]
    else:
        choice = policy(state) if callable(policy) else policy[state]
    if isinstance(choice, np.ndarray) and choice.ndim:
        return dict(enumerate(choice))
    return dict(choice.items()) if hasattr(choice, "items") else {hashable(choice): 1.0}


def chances_in(policy: Any, state: Hashable, name: str = "policy") -> dict[Hashable, float]:
    """{action: probability} in one state."""
    try:
        chances = choice_in(policy, state)
    except KeyError, IndexError:
        hint = " (a CSV file makes text of tuples: ast.literal_eval restores them)"
        hint *= isinstance(state, str) and state.startswith("(")
        raise ValueError(f"{name} says nothing about the state {state!r}{hint}") from None
    except TypeError as error:
        error.add_note(f"{name} was asked about the state {state!r}, which is that state's label")
        raise
    if callable(policy) and any(choice_in(policy, state) != chances for _ in range(TRIES - 1)):
        raise ValueError(
            f"{name} gave different answers in state {state!r}: to act at random, it must "
            "return {action: probability}"
        )
    if not abs(sum(chances.values()) - 1) < 1e-5 or min(chances.values()) < 0:
        raise ValueError(f"{name}'s probabilities in state {state!r} must sum to 1, got {chances}")
    return chances


def row_of(task: Finite, policy: Policy, state: int, name: str) -> np.ndarray:
    """One state's probabilities, from a policy that goes `by_label`."""
    row = np.zeros(len(task.labels.actions))
    for action, chance in chances_in(policy, task.labels.states[state], name).items():
        row[task.labels.action_number(action)] = chance
    return row


def require_legal(
    task: Finite, states: np.ndarray, rows: np.ndarray, legal: np.ndarray, name: str
) -> None:
    valid = (abs(rows.sum(axis=1) - 1) < 1e-5) & ((rows == 0) | (rows > 0) & legal).all(axis=1)
    if not valid.all():
        bad = valid.argmin()
        raise ValueError(
            f"{name} must share a probability of 1 among the legal actions of "
            f"{task.describe(states[bad])}, got {rows[bad]}"
        )


def probabilities(task: Finite, policy: Policy, name: str = "policy") -> np.ndarray:
    """Any form of policy as checked probabilities, (states, actions)."""
    n_states, n_actions = task.legal.shape
    live = np.flatnonzero(task.live)
    if policy is None:
        return task.legal / np.maximum(task.legal.sum(axis=1, keepdims=True), 1)
    if by_label(policy):
        table = np.zeros(task.legal.shape)
        table[live] = [row_of(task, policy, state, name) for state in live.tolist()]
    else:
        if np.asarray(policy).dtype.kind not in "biuf":
            raise ValueError(f"{name} as an array must hold numbers: for labels, use a dictionary")
        table = np.asarray(policy, dtype=float)
        if table.shape == (n_states,):
            table = 1.0 * (table[:, None] == np.arange(n_actions))
        if table.shape != task.legal.shape:
            raise ValueError(
                f"{name} must have shape ({n_states},) or {task.legal.shape}, got {table.shape}"
            )
        table = np.where(task.live[:, None], table, 0.0)
    require_legal(task, live, table[live], task.legal[live], name)
    return table
