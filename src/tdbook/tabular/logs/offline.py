"""Q-learning from a fixed log."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from tdbook import exact
from tdbook._core import checks
from tdbook.envs.mdp import FiniteMDP
from tdbook.envs.outcomes import Outcome
from tdbook.envs.sweeps import improve
from tdbook.tabular.logs.reading import checked_log, refuse

MAX_SWEEPS = 100_000
FEWEST_SWEEPS = 200  # before the values are solved for instead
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

    def only(self, kept: np.ndarray) -> _Steps:
        return _Steps(*(column[kept] for column in self))


def _numbered(log: pd.DataFrame) -> tuple[_Steps, pd.Index, pd.Index]:
    ended = log["terminated"].to_numpy()
    here = log["state"]
    onward = log["next_state"][~ended]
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


def _have_a_target(steps: _Steps, shape: tuple[int, ...], all_or_none: bool) -> np.ndarray:
    """The steps that end, or lead on to another such step. `all_or_none` goes by whole pairs."""
    group = steps.state * shape[1] + steps.action if all_or_none else np.arange(len(steps.state))
    size = np.bincount(group)
    usable = size > 0
    on = np.flatnonzero(~steps.ended)
    into = sparse.csr_array((np.ones(len(on)), (steps.following[on], on)), (shape[0], len(group)))
    ways_on = np.bincount(steps.state, minlength=shape[0])
    dead_ends = list(np.flatnonzero(ways_on == 0))
    while dead_ends:  # each takes the steps into it away, which may make more
        state = dead_ends.pop()
        for step in into.indices[into.indptr[state] : into.indptr[state + 1]]:
            if usable[group[step]]:
                usable[group[step]] = False
                ways_on[steps.state[step]] -= size[group[step]]
                if not ways_on[steps.state[step]]:
                    dead_ends.append(steps.state[step])
    return usable[group]


def _distances(steps: _Steps, arrived: np.ndarray) -> np.ndarray:
    """The fewest steps from each state to an end, or to a state where `arrived` is true."""
    end = len(arrived)
    there = np.where(steps.ended, end, steps.following)
    edges = there.astype(np.int32), steps.state.astype(np.int32)
    backwards = sparse.csr_array((np.ones(len(there)), edges), (end + 1, end + 1))
    goals = np.r_[np.flatnonzero(arrived), end]
    return dijkstra(backwards, indices=goals, unweighted=True, min_only=True)[:end]


def _require_an_end(endless: np.ndarray, states: pd.Index) -> None:
    if endless.any():
        raise ValueError(
            f"with gamma = 1 every episode must end, but from state "
            f"{states[endless.argmax()]} the best logged steps go round for ever: use gamma < 1"
        )


def _visits(steps: _Steps, shape: tuple[int, ...]) -> np.ndarray:
    """How often each pair was logged, as (states, actions)."""
    pair = steps.state * shape[1] + steps.action
    return np.bincount(pair, minlength=shape[0] * shape[1]).reshape(shape)


def _counted_mdp(steps: _Steps, q: np.ndarray, worst: float) -> FiniteMDP:
    """The MDP whose outcomes are the log's steps. An untried pair ends with its value in q."""
    visits = _visits(steps, q.shape)
    fixed = np.where(visits == 0, q, np.nan)
    fixed[np.isnan(q).all(axis=1)] = worst if worst > -np.inf else 0  # or no step leads there
    state, action = np.nonzero(~np.isnan(fixed))
    share = 1 / visits[steps.state, steps.action]
    logged = Outcome(steps.state, steps.action, share, steps.following, steps.reward, steps.ended)
    untried = Outcome(state, action, 1, state, fixed[state, action], True)
    rows = [np.column_stack(np.broadcast_arrays(*columns)) for columns in (logged, untried)]
    return FiniteMDP(np.vstack(rows), start=0, n_states=len(q), actions=range(q.shape[1]))


def _solve(
    steps: _Steps, q: np.ndarray, gamma: float, worst: float, distance: np.ndarray, states: pd.Index
) -> None:
    """Give q the values at which it would settle, by policy iteration on the log's own model."""
    mdp = _counted_mdp(steps, q, worst)
    visits = _visits(steps, q.shape)
    # Begin with the log's own policy, which is known to arrive in time wherever the log does.
    follow = (visits.any(axis=1) & np.isfinite(distance))[:, None]
    policy = np.where(follow, visits, mdp.legal).astype(float)
    policy /= policy.sum(axis=1, keepdims=True)
    outward = distance.argsort(kind="stable")
    for _ in range(100 + len(q)):
        if gamma == 1:  # an improvement leads into a loop only if the loop pays
            _require_an_end(~mdp.can_end(policy), states)
        v = exact.policy_v(mdp, policy, gamma=gamma)
        margin = exact.TIE * np.abs(v).max()
        if not improve(mdp, policy, v, gamma, np.r_[outward, outward[::-1]], margin):
            break
    else:
        raise ValueError("the values are too large to compare: use a smaller gamma")
    if gamma == 1:  # a loop that costs nothing beats every way out that costs something
        free = (np.abs(mdp.expected_reward) <= margin) & (mdp.end_probability == 0)
        idle = steps.only(free[steps.state, steps.action])
        looping = idle.state[_have_a_target(idle, q.shape, all_or_none=True)]
        can_loop = np.bincount(looping, minlength=len(q)) > 0
        _require_an_end(can_loop & (v < -TIE * np.abs(v).max()), states)
    q[visits > 0] = exact.backup(mdp, v, gamma)[visits > 0]


def _settle(steps: _Steps, q: np.ndarray, gamma: float, worst: float, states: pd.Index) -> None:
    """Set each tried pair to its mean target, until none moves. An unknown state is `worst`."""
    tried, pair, visits = np.unique(
        steps.state * q.shape[1] + steps.action, return_inverse=True, return_counts=True
    )
    share = 1 / visits[pair]
    on = ~steps.ended
    mean_reward = np.bincount(pair, share * steps.reward)
    moves = sparse.csr_array((share[on], (pair[on], steps.following[on])), (len(tried), len(q)))
    q.flat[tried] = 0
    unknown = np.isnan(q).all(axis=1)

    # A sweep carries news one step, so with little discount a long episode needs very many.
    # Solving does not, but it is slow where many states lie equally far from an end. So sweep
    # until that has cost about as much as solving would.
    patience = MAX_SWEEPS
    if gamma > 0.99:
        distance = _distances(steps, np.bincount(steps.state, minlength=len(q)) == 0)
        width = int(np.unique(distance, return_counts=True)[1].max())
        patience = FEWEST_SWEEPS + width**2 // 100

    for sweep in range(MAX_SWEEPS):
        if sweep == patience:
            _solve(steps, q, gamma, worst, distance, states)
            return
        v = np.fmax.reduce(q, axis=1)
        v[unknown] = worst
        targets = mean_reward + gamma * (moves @ v)
        change = np.abs(targets - q.flat[tried]).max()
        q.flat[tried] = targets
        if change <= 1e-12 * np.abs(targets).max():
            return
    raise ValueError(f"the values did not settle in {MAX_SWEEPS:,} sweeps: use a smaller gamma")


def _arriving(steps: _Steps, q: np.ndarray, states: pd.Index) -> np.ndarray:
    """With no discount, a loop can tie with the way out. Break each tie toward an end."""
    values = np.nan_to_num(q, nan=-np.inf)
    best = values >= values.max(axis=1, keepdims=True) - TIE * np.nanmax(np.abs(q))
    greedy = steps.only(best[steps.state, steps.action])
    untried = best & (_visits(steps, q.shape) == 0)  # nothing is known to follow these
    distance = _distances(greedy, np.isnan(q).all(axis=1) | untried.any(axis=1))
    _require_an_end(np.isinf(distance), states)
    left = np.where(greedy.ended, 0, distance[greedy.following])
    nearer = greedy.only(left < distance[greedy.state])
    chosen = untried.argmax(axis=1)
    chosen[nearer.state] = nearer.action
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
    covered = _visits(steps, shape) > 0

    unused = 0
    lowest = min(steps.reward.min(), 0.0)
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
        steps = steps.only(np.bincount(pair, usable)[pair] > 0)
        unused = int((~usable).sum())
    _settle(steps, q, gamma, worst, states)

    chosen = _arriving(steps, q, states) if gamma == 1 else np.nan_to_num(q, nan=-np.inf).argmax(1)
    index = states.rename("state") if states.nlevels == 1 else states
    policy = pd.Series(actions[chosen], index)[~np.isnan(q).all(axis=1)]
    uncovered = [(states[s], actions[a]) for s, a in np.argwhere(~covered)]
    return OfflineQ(pd.DataFrame(q, index, actions.rename("action")), policy, uncovered, unused)
