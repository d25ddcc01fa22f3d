"""Monte Carlo control, on-policy and off-policy.

An episode cut short by a step limit has no complete return, so its tail is the current estimate.
"""

from functools import partial
from typing import Any, NamedTuple, Unpack

import numpy as np

from tdbook._core import checks
from tdbook._core.jit import compiled
from tdbook.acting import chance, epsilon_greedy, largest
from tdbook.envs.world import World, reset, step
from tdbook.tabular.agent import Agent, act, add, learn
from tdbook.tabular.episodes import Episode
from tdbook.tabular.loop import ControlSettings, Workspace, run_control
from tdbook.tabular.results import Control
from tdbook.tabular.schedules import visit
from tdbook.tabular.starts import is_table
from tdbook.tabular.tasks import Env


class Trajectory(NamedTuple):
    episode: Episode
    chances: np.ndarray  # of each of its actions, when it was taken
    visits: np.ndarray  # on-policy: to each pair, in the part of the episode not yet learned from
    ratio_sums: np.ndarray  # off-policy: for each pair, over all episodes


def _trajectory(space: Workspace, prior: float = 0.0) -> Trajectory:
    chances = np.empty(space.step_limit)
    return Trajectory(space.episode(), chances, space.zeros(), space.full(prior))


@compiled
def play(world: World, agent: Agent, record: Trajectory) -> tuple[int, bool]:
    """Record an episode. Gives its length, and whether it terminated."""
    states, actions, rewards = record.episode
    states[0] = reset(world, agent.rng)
    t = 0
    terminated = False
    truncated = False
    while not (terminated or truncated):
        values = agent.q[states[t]]
        epsilon = visit(agent.epsilon, states[t])
        actions[t] = epsilon_greedy(values, epsilon, agent.rng)
        record.chances[t] = chance(values, actions[t], epsilon)
        outcome = step(world, states[t], actions[t], agent.rng)
        rewards[t], states[t + 1], terminated, truncated = outcome
        t += 1
    return t, terminated


@compiled
def on_policy_episode(world: World, agent: Agent, record: Trajectory) -> None:
    steps, terminated = play(world, agent, record)
    states, actions, rewards = record.episode
    for t in range(steps):
        record.visits[states[t], actions[t]] += 1
    g = 0.0 if terminated else agent.q[states[steps], act(agent, states[steps])]
    for t in range(steps - 1, -1, -1):
        s, a = states[t], actions[t]
        g = rewards[t] + agent.gamma * g
        record.visits[s, a] -= 1
        if record.visits[s, a] == 0:  # none is earlier, so this is the first visit
            learn(agent, s, a, g)


def mc_control(env: Env, **settings: Unpack[ControlSettings]) -> Control:
    """On-policy first-visit Monte Carlo control. `alpha=per_visit()` averages the returns."""
    return run_control(env, on_policy_episode, _trajectory, **settings)


@compiled
def off_policy_episode(world: World, agent: Agent, record: Trajectory) -> None:
    steps, terminated = play(world, agent, record)
    states, actions, rewards = record.episode
    q, ratio = agent.q, 1.0
    g = 0.0 if terminated else largest(q[states[steps]])
    for t in range(steps - 1, -1, -1):
        s, a = states[t], actions[t]
        g = rewards[t] + agent.gamma * g
        record.ratio_sums[s, a] += ratio
        add(q, s, a, ratio / record.ratio_sums[s, a] * (g - q[s, a]))
        ratio *= chance(q[s], a, epsilon=0.0) / record.chances[t]
        if ratio == 0:  # the greedy policy would not have come this way
            break


def off_policy_mc_control(env: Env, *, prior: float = 0.0, **settings: Any) -> Control:
    """Learn the greedy policy's values from epsilon-greedy play, by weighted importance sampling.

    The ratios set each step's size, so there is no `alpha`. `prior` is the weight of the `initial`
    values, in returns.
    """
    if "alpha" in settings:
        raise TypeError(
            "off_policy_mc_control has no alpha, since its ratios set the steps: leave it out"
        )
    prior = checks.number("prior", prior, low=0)
    if is_table(settings.get("initial", 0.0)) and not prior:
        raise ValueError(
            "each first return would wipe the table given as initial: say how many returns that "
            "table is worth, as in prior=10"
        )
    prepare = partial(_trajectory, prior=prior)
    return run_control(env, off_policy_episode, prepare, alpha=1.0, **settings)
