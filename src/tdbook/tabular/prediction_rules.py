"""Prediction rules. Each takes (v, episode, alpha, gamma) and updates v in place.

The policy is fixed, so working through a recorded episode in order is the same as learning online.
"""

import numpy as np

from tdbook._core.jit import allocating, compiled
from tdbook.tabular.episodes import Episode
from tdbook.tabular.rules import rule_for
from tdbook.tabular.schedules import Rate, visit


@allocating
def returns(rewards: np.ndarray, last_value: float, gamma: float) -> np.ndarray:
    g = np.empty(len(rewards))
    following = last_value  # 0 after a terminal state
    for t in range(len(rewards) - 1, -1, -1):
        g[t] = following = rewards[t] + gamma * following
    return g


@rule_for("tabular.predict")
@allocating
def first_visit_mc(v: np.ndarray, episode: Episode, alpha: Rate, gamma: float) -> None:
    """Move each state toward the return from its first visit."""
    states, _, rewards = episode
    g = returns(rewards, v[states[-1]], gamma)
    seen = np.zeros(len(v), np.bool_)
    for t, s in enumerate(states[:-1]):
        if not seen[s]:
            seen[s] = True
            v[s] += visit(alpha, s) * (g[t] - v[s])


@rule_for("tabular.predict")
@allocating
def every_visit_mc(v: np.ndarray, episode: Episode, alpha: Rate, gamma: float) -> None:
    """Move each state toward the return from each of its visits, in order."""
    states, _, rewards = episode
    g = returns(rewards, v[states[-1]], gamma)
    for t, s in enumerate(states[:-1]):
        v[s] += visit(alpha, s) * (g[t] - v[s])


@rule_for("tabular.predict")
@compiled
def td_zero(v: np.ndarray, episode: Episode, alpha: Rate, gamma: float) -> None:
    """Move each state toward the reward plus the next state's estimate."""
    states, _, rewards = episode
    for t, s in enumerate(states[:-1]):
        delta = rewards[t] + gamma * v[states[t + 1]] - v[s]
        v[s] += visit(alpha, s) * delta


@rule_for("tabular.predict")
@compiled
def n_step_td(v: np.ndarray, episode: Episode, alpha: Rate, gamma: float, n: int) -> None:
    """Move each state toward n rewards plus the estimate n steps on."""
    states, _, rewards = episode
    for t, s in enumerate(states[:-1]):
        horizon = min(t + n, len(rewards))
        g = v[states[horizon]]
        for k in range(horizon - 1, t - 1, -1):
            g = rewards[k] + gamma * g
        v[s] += visit(alpha, s) * (g - v[s])
