"""Prediction with the lambda-return and with eligibility traces.

A trace z holds each visit's step size, so per-visit schedules work as they do for other rules.
"""

import numpy as np

from tdbook._core.jit import allocating, compiled
from tdbook.tabular.episodes import Episode
from tdbook.tabular.rules import rule_for
from tdbook.tabular.schedules import Rate, visit


@allocating
def visited(episode: Episode, n_states: int) -> np.ndarray:
    """The distinct states of an episode: no other can have a trace."""
    seen = np.zeros(n_states, np.bool_)
    found = np.empty(len(episode.states), np.uintp)
    count = 0
    for s in episode.states[:-1]:
        found[count] = s
        count += not seen[s]
        seen[s] = True
    return found[:count]


@compiled
def assign_credit(
    v: np.ndarray, z: np.ndarray, delta: float, fade: float, traced: np.ndarray
) -> None:
    for s in traced:
        v[s] += delta * z[s]
        z[s] *= fade


@rule_for("tabular.predict")
@allocating
def td_lambda(v: np.ndarray, episode: Episode, alpha: Rate, gamma: float, lam: float) -> None:
    """Online TD(lambda) with accumulating traces."""
    states, _, rewards = episode
    z, traced = np.zeros(len(v)), visited(episode, len(v))
    for t, s in enumerate(states[:-1]):
        delta = rewards[t] + gamma * v[states[t + 1]] - v[s]
        z[s] += visit(alpha, s)
        assign_credit(v, z, delta, gamma * lam, traced)


@rule_for("tabular.predict")
@allocating
def replacing_td_lambda(
    v: np.ndarray, episode: Episode, alpha: Rate, gamma: float, lam: float
) -> None:
    """Online TD(lambda) with replacing traces."""
    states, _, rewards = episode
    z = np.zeros(len(v))
    traced = visited(episode, len(v))
    for t, s in enumerate(states[:-1]):
        delta = rewards[t] + gamma * v[states[t + 1]] - v[s]
        z[s] = visit(alpha, s)
        assign_credit(v, z, delta, gamma * lam, traced)


@rule_for("tabular.predict")
@allocating
def true_online_td(v: np.ndarray, episode: Episode, alpha: Rate, gamma: float, lam: float) -> None:
    """True online TD(lambda), which equals the online lambda-return algorithm."""
    states, _, rewards = episode
    z, traced = np.zeros(len(v)), visited(episode, len(v))
    old = v[states[0]]  # this state's value before the previous update
    for t, s in enumerate(states[:-1]):
        step, following = visit(alpha, s), v[states[t + 1]]
        delta = rewards[t] + gamma * following - old
        z[s] += step * (1 - z[s])
        v[s] += step * (old - v[s])
        assign_credit(v, z, delta, gamma * lam, traced)
        old = following


@allocating
def lambda_returns(
    rewards: np.ndarray, next_values: np.ndarray, gamma: float, lam: float
) -> np.ndarray:
    g = np.empty(len(rewards))
    following = next_values[-1]
    for t in range(len(rewards) - 1, -1, -1):
        blend = (1 - lam) * next_values[t] + lam * following
        g[t] = following = rewards[t] + gamma * blend
    return g


@rule_for("tabular.predict")
@allocating
def offline_lambda_return(
    v: np.ndarray, episode: Episode, alpha: Rate, gamma: float, lam: float
) -> None:
    """The forward view, with the estimates held still until the episode ends."""
    states, _, rewards = episode
    held = v.copy()
    g = lambda_returns(rewards, held[states[1:]], gamma, lam)
    for t, s in enumerate(states[:-1]):
        v[s] += visit(alpha, s) * (g[t] - held[s])


@rule_for("tabular.predict")
@allocating
def offline_td_lambda(
    v: np.ndarray, episode: Episode, alpha: Rate, gamma: float, lam: float
) -> None:
    """The backward view, with the estimates held still until the episode ends."""
    states, _, rewards = episode
    held = v.copy()
    z = np.zeros(len(v))
    traced = visited(episode, len(v))
    for t, s in enumerate(states[:-1]):
        delta = rewards[t] + gamma * held[states[t + 1]] - held[s]
        z[s] += visit(alpha, s)
        assign_credit(v, z, delta, gamma * lam, traced)


@rule_for("tabular.predict")
@allocating
def online_lambda_return(
    v: np.ndarray, episode: Episode, alpha: Rate, gamma: float, lam: float
) -> None:
    """After each step, redo the episode so far with lambda-returns cut off at that step."""
    states, _, rewards = episode
    initial = v.copy()
    steps = np.empty(len(rewards))
    next_values = np.empty(len(rewards))
    for h in range(len(rewards)):
        steps[h] = visit(alpha, states[h])
        next_values[h] = v[states[h + 1]]
        g = lambda_returns(rewards[: h + 1], next_values[: h + 1], gamma, lam)
        for s in states[: h + 1]:
            v[s] = initial[s]
        for t, s in enumerate(states[: h + 1]):
            v[s] += steps[t] * (g[t] - v[s])
