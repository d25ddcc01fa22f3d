"""Q-learning from a fixed log."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from tdbook._core import checks
from tdbook.tabular.logs.reading import checked_log, refuse

MAX_SWEEPS = 100_000
TIE = 1e-9  # of the largest value


@dataclass(frozen=True)
class OfflineQ:
    """Action values learned from a log.

    `q` has a row for each state and a column for each action, and `policy` is greedy on it.
    `uncovered` lists the (state, action) pairs that the log never tries. `unused` counts steps that
    lead to a state from which the log has no way on. The worst is assumed of such a state, so if
    there are any, `q` is a lower bound.
    """

    q: pd.DataFrame
    policy: pd.Series
    uncovered: list[tuple[Hashable, Hashable]]
    unused: int


class _Steps(NamedTuple):
    """The log's columns, with labels as numbers."""

    state: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    following: np.ndarray
    ended: np.ndarray

    def only(self, kept: np.ndarray) -> "_Steps":
        return _Steps(*(column[kept] for column in self))


def _numbered(log: pd.DataFrame) -> tuple[_Steps, pd.Index, pd.Index]:
    ended = log["terminated"].to_numpy()
    here, onward = log["state"], log["next_state"][~ended]
    if pd.api.types.is_integer_dtype(here) and pd.api.types.is_float_dtype(onward):
        refuse(onward, onward % 1 != 0, "must be a whole number, as state is")
        onward = onward.astype(here.dtype)  # a missing value had made them floats
    if len(onward) > 1 and onward.dtype != here.dtype and not onward.isin(here).any():
        refuse(onward, np.ones(len(onward)), f"must be a label like state's ({here.dtype})")
    codes, states = pd.factorize(pd.concat([here, onward] if len(onward) else [here]))
    action, actions = pd.factorize(log["action"])
    following = np.zeros(len(log), int)
    following[~ended] = codes[len(log) :]
    steps = _Steps(codes[: len(log)], action, log["reward"].to_numpy(), following, ended)
    return steps, pd.Index(list(states)), pd.Index(list(actions), tupleize_cols=False)


def _have_a_target(steps: _Steps, shape: tuple[int, int], all_or_none: bool) -> np.ndarray:
    """The steps that end, or lead on to another such step. `all_or_none` goes by whole pairs."""
    usable, pair = np.ones(len(steps.state), bool), steps.state * shape[1] + steps.action
    while True:
        known = np.bincount(steps.state[usable], minlength=shape[0]) > 0
        still = usable & (steps.ended | known[steps.following])
        if all_or_none:
            still &= np.bincount(pair, ~still)[pair] == 0
        if still.sum() == usable.sum():
            return usable
        usable = still


def _settle(steps: _Steps, q: np.ndarray, gamma: float, worst: float) -> None:
    """Set each tried pair to its mean target, until none moves. An unknown state is `worst`."""
    tried, pair, visits = np.unique(
        steps.state * q.shape[1] + steps.action, return_inverse=True, return_counts=True
    )
    share, on = 1 / visits[pair], ~steps.ended
    mean_reward = np.bincount(pair, share * steps.reward)
    moves = sparse.csr_array((share[on], (pair[on], steps.following[on])), (len(tried), len(q)))
    q.flat[tried] = 0
    unknown = np.isnan(q).all(axis=1)
    for _ in range(MAX_SWEEPS):
        v = np.fmax.reduce(q, axis=1)
        v[unknown] = worst
        targets = mean_reward + gamma * (moves @ v)
        change, q.flat[tried] = np.abs(targets - q.flat[tried]).max(), targets
        if change <= 1e-12 * np.abs(targets).max():
            return
    raise ValueError(f"the values did not settle in {MAX_SWEEPS:,} sweeps: use a smaller gamma")


def _arriving(steps: _Steps, q: np.ndarray, states: pd.Index) -> np.ndarray:
    """With no discount, a loop can tie with the way out. Break each tie toward an end."""
    known, values = ~np.isnan(q).all(axis=1), np.nan_to_num(q, nan=-np.inf)
    best = values >= values.max(axis=1, keepdims=True) - TIE * np.nanmax(np.abs(q))
    greedy = steps.only(best[steps.state, steps.action])
    logged = np.zeros(q.shape, bool)
    logged[steps.state, steps.action] = True
    chosen = (best & ~logged).argmax(axis=1)  # nothing is known to follow an untried pair
    arrives = ~known | (best & ~logged).any(axis=1)
    while not arrives.all():
        nearer = greedy.only(~arrives[greedy.state] & (greedy.ended | arrives[greedy.following]))
        if not len(nearer.state):
            raise ValueError(
                f"with gamma = 1 every episode must end, but from state "
                f"{states[arrives.argmin()]} the best logged steps go round for ever: use gamma < 1"
            )
        chosen[nearer.state], arrives[nearer.state] = nearer.action, True
    return chosen


def offline_q_learning(
    log: pd.DataFrame, *, gamma: float, untried: float | None = None
) -> OfflineQ:
    """Replay a log through Q-learning until the values settle.

    The log needs the columns state, action, reward, next_state and terminated. By default a pair
    that it never tries has the value NaN, and is neither chosen nor bootstrapped from. Set
    `untried` to give those pairs a fixed value instead, as an initial table would.
    """
    gamma = checks.fraction("gamma", gamma)
    columns = ("state", "action", "reward", "next_state", "terminated")
    steps, states, actions = _numbered(checked_log(log, columns))
    shape = (len(states), len(actions))
    checks.fits_in_memory("the table", 200.0 * shape[0] * shape[1], "use coarser states or actions")
    covered = np.zeros(shape, bool)
    covered[steps.state, steps.action] = True

    lowest, unused = min(steps.reward.min(), 0.0), 0
    worst = lowest / (1 - gamma) if gamma < 1 else -np.inf if lowest else 0.0
    q = np.full(shape, np.nan if untried is None else checks.number("untried", untried))
    if untried is None:
        usable = _have_a_target(steps, shape, all_or_none=worst == -np.inf)
        if not usable.any():
            raise ValueError(
                "no logged step ends an episode or leads to a state with a known value"
            )
        # A pair keeps all its steps or none: the lucky ones alone would flatter it.
        pair = steps.state * shape[1] + steps.action
        steps, unused = steps.only(np.bincount(pair, usable)[pair] > 0), int((~usable).sum())
    _settle(steps, q, gamma, worst)

    chosen = _arriving(steps, q, states) if gamma == 1 else np.nan_to_num(q, nan=-np.inf).argmax(1)
    index = states.rename("state") if states.nlevels == 1 else states
    policy = pd.Series(actions[chosen], index)[~np.isnan(q).all(axis=1)]
    uncovered = [(states[s], actions[a]) for s, a in np.argwhere(~covered)]
    return OfflineQ(pd.DataFrame(q, index, actions.rename("action")), policy, uncovered, unused)
