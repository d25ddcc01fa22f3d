"""Control that looks more than one step ahead: n-step SARSA and SARSA(lambda)."""

from typing import NamedTuple, Unpack

import numpy as np

from tdbook._core import checks
from tdbook._core.jit import compiled
from tdbook.envs.world import World, reset, step
from tdbook.tabular.agent import Agent, act, add, learn
from tdbook.tabular.episodes import Episode
from tdbook.tabular.loop import ControlSettings, Workspace, run_control
from tdbook.tabular.results import Control
from tdbook.tabular.schedules import visit
from tdbook.tabular.tasks import Env


class Lookahead(NamedTuple):
    n: int
    episode: Episode


@compiled
def learn_from_steps(agent: Agent, episode: Episode, t: int, horizon: int, tail: float) -> None:
    """Update step t toward the rewards before `horizon`, plus the discounted `tail`."""
    g = tail
    for k in range(horizon - 1, t - 1, -1):
        g = episode.rewards[k] + agent.gamma * g
    learn(agent, episode.states[t], episode.actions[t], g)


@compiled
def n_step_episode(world: World, agent: Agent, window: Lookahead) -> None:
    states, actions, rewards = window.episode
    states[0] = reset(world, agent.rng)
    actions[0] = act(agent, states[0])
    t, waiting, over = 0, 0, False
    while not over:
        outcome = step(world, states[t], actions[t], agent.rng)
        rewards[t], states[t + 1], terminated, truncated = outcome
        t, over = t + 1, terminated or truncated
        if not terminated:
            actions[t] = act(agent, states[t])
        while waiting < t and (over or waiting + window.n <= t):
            tail = 0.0 if terminated else agent.q[states[t], actions[t]]
            learn_from_steps(agent, window.episode, waiting, t, tail)
            waiting += 1


def n_step_sarsa(env: Env, *, n: int, **settings: Unpack[ControlSettings]) -> Control:
    """SARSA whose target takes n rewards before it bootstraps."""
    n = checks.count("n", n)
    return run_control(env, n_step_episode, lambda space: Lookahead(n, space.episode()), **settings)


class Traces(NamedTuple):
    lam: float
    replacing: bool
    z: np.ndarray
    states: np.ndarray  # with `actions`, the pairs that have a trace: no other needs an update
    actions: np.ndarray
    listed: np.ndarray  # whether each pair is among them
    used: np.ndarray  # holds how many are


@compiled
def raise_trace(traces: Traces, state: int, action: int, alpha: float) -> None:
    if not traces.listed[state, action]:
        place = int(traces.used[0])
        traces.states[place] = state
        traces.actions[place] = action
        traces.listed[state, action] = True
        traces.used[0] += 1
    kept = 0.0 if traces.replacing else traces.z[state, action]
    traces.z[state, action] = kept + alpha


@compiled
def assign_credit(q: np.ndarray, traces: Traces, delta: float, fade: float) -> None:
    for i in range(int(traces.used[0])):
        s = traces.states[i]
        a = traces.actions[i]
        add(q, s, a, delta * traces.z[s, a])
        traces.z[s, a] *= fade


@compiled
def clear(traces: Traces) -> None:
    for i in range(int(traces.used[0])):
        s = traces.states[i]
        a = traces.actions[i]
        traces.z[s, a] = traces.listed[s, a] = 0
    traces.used[0] = 0


@compiled
def sarsa_lambda_episode(world: World, agent: Agent, traces: Traces) -> None:
    state = reset(world, agent.rng)
    action, over = act(agent, state), False
    while not over:
        reward, next_state, terminated, truncated = step(world, state, action, agent.rng)
        next_action = 0 if terminated else act(agent, next_state)
        following = 0.0 if terminated else agent.q[next_state, next_action]
        delta = reward + agent.gamma * following - agent.q[state, action]
        raise_trace(traces, state, action, visit(agent.alpha, (state, action)))
        assign_credit(agent.q, traces, delta, agent.gamma * traces.lam)
        state, action, over = next_state, next_action, terminated or truncated
    clear(traces)


def sarsa_lambda(
    env: Env, *, lam: float, trace: str = "replacing", **settings: Unpack[ControlSettings]
) -> Control:
    """SARSA with eligibility traces, "replacing" or "accumulating"."""
    checks.choice("trace", trace, ("replacing", "accumulating"))
    lam = checks.fraction("lam", lam)

    def prepare(space: Workspace) -> Traces:
        states, actions, _ = space.episode()
        zeros = space.zeros
        return Traces(lam, trace == "replacing", zeros(), states, actions, zeros(), zeros(1))

    return run_control(env, sarsa_lambda_episode, prepare, **settings)
