"""Off-policy evaluation: a policy's value from episodes that another policy logged."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tdbook import stats
from tdbook._core import checks
from tdbook.envs.labels import hashable
from tdbook.envs.policies import chances_in
from tdbook.tabular.importance import ordinary_importance, weighted_importance
from tdbook.tabular.logs.reading import checked_log, composed, refuse

MOST_UNTRIED = 0.05  # the share of the policy's episodes that may take a step never logged
NEGLIGIBLE = 1e-4  # a discount past which it does not matter that an episode was cut


@dataclass(frozen=True)
class Evaluation:
    """Importance-sampling estimates of a policy's value from the logged starts.

    `effective_episodes` is the effective sample size: how many on-policy episodes the log is
    worth. Below about 30, trust neither the estimates nor their 95% intervals. `counting` says
    which rewards are included, if that may be fewer than all.
    """

    weighted: stats.Estimate
    ordinary: stats.Estimate
    effective_episodes: float
    counting: str = ""

    def __str__(self) -> str:
        estimate = self.weighted
        return (
            f"{estimate.value:.4g} (95% interval {estimate.low:.4g} to {estimate.high:.4g}), "
            f"from {estimate.runs} episodes worth {self.effective_episodes:.1f}"
            + f", counting {self.counting}"
            * bool(self.counting)
        )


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


def _policy_table(policy: Any, states: list, actions: list) -> np.ndarray:
    """The policy's probabilities for the logged states and actions."""
    if isinstance(policy, Mapping):
        policy = {composed(state): choice for state, choice in policy.items()}
    elif hasattr(policy, "loc"):
        policy = policy.rename(index=composed)
    table = np.zeros((len(states), len(actions)))
    column = {a: i for i, a in enumerate(actions)}
    for row, state in enumerate(states):
        for action, chance in chances_in(policy, state).items():
            if composed(action) in column:
                table[row, column[composed(action)]] = chance
            elif chance > 0:
                raise ValueError(f"policy takes the action {action!r}, which the log never shows")
    return table


def _untried_pair(
    pi: np.ndarray, steps: pd.DataFrame, reach: np.ndarray, episodes: int
) -> tuple[int, int] | None:
    """The pair that matters most, if the policy depends on steps that the log cannot speak for.

    `reach` is each step's ratio before its action. A rare pair may be absent by luck, which costs
    the estimate little. It is not luck if the logged actions' probabilities leave it no room.
    """
    least = np.full(pi.shape, np.inf)
    np.minimum.at(least, (steps["state"], steps["action"]), steps["behaviour_prob"])
    untried = np.isinf(least)
    lost = pi * untried * np.bincount(steps["state"], reach, len(pi))[:, None] / episodes
    no_room = np.where(untried, 0, least).sum(axis=1, keepdims=True) > 1 - 1e-6
    if (lost * no_room).any():
        lost = lost * no_room
    elif lost.sum() <= MOST_UNTRIED:
        return None
    state, action = np.unravel_index(lost.argmax(), lost.shape)
    return int(state), int(action)


def _require_whole(steps: pd.DataFrame, gamma: float, horizon: int | None) -> None:
    """An episode that was cut short lacks part of its return."""
    last = steps.drop_duplicates("number", keep="last")
    cut = ~last["terminated"] & (gamma ** (last["t"] + 1) > NEGLIGIBLE)
    if horizon:
        cut &= last["t"] + 1 < horizon
    if cut.any():
        shortest = last["t"][cut].min() + 1
        refuse(
            last["episode"],
            cut & (last["t"] + 1 == shortest),
            f"this episode was cut short after {shortest} steps, so its return is unknown. Pass "
            f"horizon={shortest} for the value of that many steps, use offline_q_learning, or, if "
            "the log merely stops there, drop the episode",
        )


def _estimates(ratios: np.ndarray, returns: np.ndarray, counting: str) -> Evaluation:
    value = weighted_importance(ratios, returns)[-1]
    effective = ratios.sum() ** 2 / (ratios**2).sum()
    se = np.sqrt(((ratios * (returns - value)) ** 2).sum()) / ratios.sum()  # the delta method
    se = se if effective >= 2 else np.inf  # one episode says nothing about the spread
    weighted = stats.with_interval(value, se, len(ratios), freedom=max(effective - 1, 1))
    ordinary = stats.mean(ratios * returns)._replace(value=ordinary_importance(ratios, returns)[-1])
    return Evaluation(weighted, ordinary, float(effective), counting)


def evaluate_log(
    log: pd.DataFrame,
    policy: Mapping | pd.DataFrame | Callable,
    *,
    gamma: float,
    horizon: int | None = None,
) -> Evaluation:
    """Estimate a policy's value from episodes that another policy logged.

    The log needs the columns episode, state, action, reward and behaviour_prob, with each
    episode's rows in order. `policy` maps a state to an action, or to {action: probability}. If
    a terminated column shows that episodes were cut short, give a `horizon`: the value is then
    that of so many steps.
    """
    gamma = checks.fraction("gamma", gamma)
    needed = ("episode", "state", "action", "reward", "behaviour_prob")
    steps = checked_log(log, needed, optional=("next_state", "terminated", "truncated"))
    steps["number"] = pd.factorize(steps["episode"])[0]
    _require_order(steps, steps["number"].to_numpy())
    steps["t"] = steps.groupby("number").cumcount().to_numpy()
    counting = "the logged steps alone"
    if "truncated" in steps and "terminated" not in steps:
        steps["terminated"] = ~steps["truncated"]  # which is read only at an episode's last step
    if "terminated" in steps:
        _require_whole(steps, gamma, horizon and checks.count("horizon", horizon))
        counting = ""
    if horizon is not None:
        steps = steps[steps["t"].to_numpy() < checks.count("horizon", horizon)]
        counting = f"the first {horizon} steps"

    state, states = pd.factorize(steps["state"])
    action, actions = pd.factorize(steps["action"])
    states = list(map(hashable, states))
    actions = list(map(hashable, actions))
    checks.fits_in_memory("the table", 50.0 * len(states) * len(actions), "use coarser states")
    pi = _policy_table(policy, states, actions)
    episode = steps["number"].to_numpy()
    odds = pd.Series(pi[state, action] / steps["behaviour_prob"].to_numpy()).groupby(episode)
    ratios = odds.prod().to_numpy()
    if not np.isfinite((ratios**2).sum()):
        raise ValueError("the importance ratios overflow: these episodes are too long for them")
    reach = odds.cumprod().groupby(episode).shift(fill_value=1.0).to_numpy()
    if pair := _untried_pair(pi, steps.assign(state=state, action=action), reach, len(ratios)):
        raise ValueError(
            f"policy takes the action {actions[pair[1]]!r} in state {states[pair[0]]!r}, but the "
            "log never does, so it cannot say what that is worth"
        )
    if not ratios.any():
        raise ValueError("no logged episode could have come from this policy: every ratio is 0")
    returns = np.bincount(episode, gamma ** steps["t"].to_numpy() * steps["reward"].to_numpy())
    return _estimates(ratios, returns, counting)
