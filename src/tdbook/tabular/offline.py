"""Learning from a fixed log: off-policy evaluation, and Q-learning."""

import warnings
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tdbook import checks, stats
from tdbook.tabular.importance import ordinary_importance, weighted_importance
from tdbook.tabular.logs import checked_log, refuse

MAX_SWEEPS = 100_000


@dataclass(frozen=True)
class Evaluation:
    """Importance-sampling estimates of a policy's value from the logged starts.

    `effective_episodes` is the effective sample size: how many on-policy episodes the log is
    worth. Below about 30, trust neither the estimates nor their 95% intervals.
    """

    weighted: stats.Estimate
    ordinary: stats.Estimate
    effective_episodes: float

    def __str__(self) -> str:
        value, _, low, high, episodes = self.weighted
        return (
            f"{value:.4g} (95% interval {low:.4g} to {high:.4g}), "
            f"from {episodes} episodes worth {self.effective_episodes:.1f}"
        )


def _chances(policy: Any, state: Hashable) -> Mapping[Hashable, float]:
    try:
        if isinstance(policy, pd.DataFrame):
            choice = policy.loc[[state]].iloc[0]
        else:
            choice = policy(state) if callable(policy) else policy[state]
    except (KeyError, IndexError):
        raise ValueError(f"policy says nothing about the logged state {state!r}") from None
    if isinstance(choice, np.ndarray):
        choice = dict(enumerate(choice))
    chances = dict(choice) if isinstance(choice, Mapping | pd.Series) else {choice: 1.0}
    if not np.isclose(sum(chances.values()), 1) or min(chances.values()) < 0:
        raise ValueError(f"policy's probabilities in state {state!r} must sum to 1, got {chances}")
    return chances


def _require_order(steps: pd.DataFrame, episode: np.ndarray) -> None:
    """Importance sampling reads an episode's rows in order, so a shuffled log would mislead."""
    before = steps.groupby(episode).shift()
    if "terminated" in steps:
        refuse(steps["episode"], before["terminated"].eq(True), "this episode has already ended")
    if "next_state" in steps:
        astray = before["next_state"].notna() & (before["next_state"] != steps["state"])
        refuse(
            steps["state"], astray, "must be the previous step's next_state (is the log in order?)"
        )


def evaluate_log(
    log: pd.DataFrame, policy: Mapping | pd.DataFrame | Callable, *, gamma: float
) -> Evaluation:
    """Estimate a policy's value from episodes that another policy logged.

    The log needs the columns episode, state, action, reward and behaviour_prob, with each
    episode's rows in order. `policy` maps a state to an action, or to {action: probability}.
    """
    gamma = checks.fraction("gamma", gamma)
    needed = ("episode", "state", "action", "reward", "behaviour_prob")
    steps = checked_log(log, needed, optional=("next_state", "terminated"))
    episode = pd.factorize(steps["episode"])[0]
    _require_order(steps, episode)
    (state, states), (action, actions) = pd.factorize(steps["state"]), pd.factorize(steps["action"])
    chances = [_chances(policy, label) for label in states]
    for label in {a for row in chances for a, p in row.items() if p > 0} - set(actions):
        raise ValueError(f"policy takes the action {label!r}, which the log never shows")
    pi = np.array([[row.get(label, 0.0) for label in actions] for row in chances])

    odds = pd.Series(pi[state, action] / steps["behaviour_prob"].to_numpy()).groupby(episode)
    ratios = odds.prod().to_numpy()
    returns = np.bincount(episode, gamma ** odds.cumcount().to_numpy() * steps["reward"].to_numpy())
    if not ratios.any():
        raise ValueError("no logged episode could have come from this policy: every ratio is 0")
    if not np.isfinite((ratios**2).sum()):
        raise ValueError(
            "the importance ratios overflow: these episodes are too long for this method"
        )

    value = weighted_importance(ratios, returns)[-1]
    effective = ratios.sum() ** 2 / (ratios**2).sum()
    se = np.sqrt(((ratios * (returns - value)) ** 2).sum()) / ratios.sum()  # the delta method
    if effective < 2:
        warnings.warn(
            "the log is worth under 2 episodes of this policy", RuntimeWarning, stacklevel=2
        )
        se = np.inf
    weighted = stats.with_interval(value, se, len(ratios), freedom=max(effective - 1, 1))
    ordinary = stats.mean(ratios * returns)._replace(value=ordinary_importance(ratios, returns)[-1])
    return Evaluation(weighted, ordinary, float(effective))


@dataclass(frozen=True)
class OfflineQ:
    """Action values learned from a log.

    `q` has a row for each state and a column for each action, and `policy` is greedy on it.
    `uncovered` lists the (state, action) pairs that the log never tries. `unused` counts steps that
    lead to a state from which the log has no way on, so they have no target.
    """

    q: pd.DataFrame
    policy: pd.Series
    uncovered: list[tuple[Hashable, Hashable]]
    unused: int


def _steps_with_a_target(state: np.ndarray, following: np.ndarray, ended: np.ndarray) -> np.ndarray:
    usable, n_states = np.ones(len(state), bool), max(state.max(), following.max()) + 1
    while True:
        known = np.bincount(state[usable], minlength=n_states) > 0
        if (still := usable & (ended | known[following])).sum() == usable.sum():
            return usable
        usable = still


def offline_q_learning(
    log: pd.DataFrame, *, gamma: float, untried: float | None = None
) -> OfflineQ:
    """Replay a log through Q-learning until the values settle.

    The log needs the columns state, action, reward, next_state and terminated. By default a pair
    that it never tries has the value NaN, and is neither chosen nor bootstrapped from. Set
    `untried` to give those pairs a fixed value instead, as an initial table would.
    """
    gamma = checks.fraction("gamma", gamma)
    steps = checked_log(log, ("state", "action", "reward", "next_state", "terminated"))
    ended, reward = steps["terminated"].to_numpy(), steps["reward"].to_numpy()
    onward = steps["next_state"][~ended]
    if (
        len(onward) > 1
        and not onward.isin(steps["state"]).any()
        and onward.dtype != steps["state"].dtype
    ):
        refuse(
            onward, np.ones(len(onward)), f"must be a label like state's ({steps['state'].dtype})"
        )
    codes, states = pd.factorize(
        pd.concat([steps["state"], onward] if len(onward) else [steps["state"]])
    )
    action, actions = pd.factorize(steps["action"])
    state, following = codes[: len(steps)], np.zeros(len(steps), int)
    following[~ended] = codes[len(steps) :]
    shape = (len(states), len(actions))
    checks.fits_in_memory("the table", 200.0 * shape[0] * shape[1], "use coarser states or actions")

    blank = np.nan if untried is None else checks.number("untried", untried)
    used = _steps_with_a_target(state, following, ended) if untried is None else np.ones_like(ended)
    if not used.any():
        raise ValueError("no logged step ends an episode or leads to a state with a known value")
    tried, pair, visits = np.unique(
        (state * shape[1] + action)[used], return_inverse=True, return_counts=True
    )
    share, on = 1 / visits[pair], ~ended[used]
    mean_reward = np.bincount(pair, share * reward[used])
    moves = sparse.csr_array((share[on], (pair[on], following[used][on])), (len(tried), shape[0]))

    q = np.full(shape, blank)
    q.flat[tried] = 0
    for _ in range(MAX_SWEEPS):
        targets = mean_reward + gamma * (moves @ np.fmax.reduce(q, axis=1))
        change, q.flat[tried] = np.abs(targets - q.flat[tried]).max(), targets
        if change <= 1e-12 * np.abs(targets).max():
            break
    else:
        raise ValueError(f"the values did not settle in {MAX_SWEEPS:,} sweeps: use a smaller gamma")

    covered = np.zeros(shape, bool)
    covered[state, action] = True
    table = pd.DataFrame(q, states, actions).rename_axis(index="state", columns="action")
    uncovered = [(states[s], actions[a]) for s, a in np.argwhere(~covered)]
    return OfflineQ(table, table.dropna(how="all").idxmax(axis=1), uncovered, int((~used).sum()))
