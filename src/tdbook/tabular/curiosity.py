"""Directed exploration: a bonus for novelty, and a bandit that chooses how much to heed it.

This is the central mechanism of Agent57 (Badia et al., 2020), with visit counts in place of its
learned measures of novelty.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Unpack

import numpy as np

from tdbook._core import checks
from tdbook._core.jit import compiled
from tdbook.acting import choose_arm, epsilon_greedy, largest
from tdbook.envs.world import World, reset, step
from tdbook.tabular.agent import Agent, learn
from tdbook.tabular.episodes import Episode
from tdbook.tabular.loop import ControlSettings, Workspace, run_control
from tdbook.tabular.results import Control
from tdbook.tabular.schedules import visit
from tdbook.tabular.tasks import Env

WINDOW = 50
OPTIMISM = 0.3


class WindowedUCB(NamedTuple):
    betas: np.ndarray  # one for each arm
    optimism: float
    played: np.ndarray  # holds the number of episodes so far
    arms: np.ndarray  # of the latest episodes
    scores: np.ndarray


class CountBonuses(NamedTuple):
    tries: np.ndarray  # of each state and action
    later_bonuses: np.ndarray
    bandit: WindowedUCB
    episode: Episode
    values: np.ndarray  # room for those that the agent acts on in one state


@compiled
def novelty(curiosity: CountBonuses, state: int, action: int) -> float:
    """The bonus for trying this action now, plus the learned value of the bonuses that follow."""
    bonus = 1 / math.sqrt(1 + curiosity.tries[state, action])
    return bonus + curiosity.later_bonuses[state, action]


@compiled
def learn_backwards(agent: Agent, curiosity: CountBonuses, steps: int, terminated: bool) -> None:
    """Q-learning on the rewards and, in a second table, on the bonuses, from the last step back."""
    states, actions, rewards = curiosity.episode
    q = agent.q
    later = curiosity.later_bonuses
    for t in range(steps - 1, -1, -1):
        s = states[t]
        a = actions[t]
        following = states[t + 1]
        gamma = 0.0 if terminated and t == steps - 1 else agent.gamma
        learn(agent, s, a, rewards[t] + gamma * largest(q[following]))
        most_novel = 0.0
        for b, value in enumerate(q[following]):
            if value != -math.inf:
                most_novel = max(most_novel, novelty(curiosity, following, b))
        curiosity.tries[s, a] += 1
        later[s, a] += agent.alpha.scale * (gamma * most_novel - later[s, a])


@compiled
def play_curiously(
    world: World, agent: Agent, curiosity: CountBonuses, beta: float
) -> tuple[int, bool]:
    """Record an episode. Gives its length, and whether it terminated."""
    states, actions, rewards = curiosity.episode
    values = curiosity.values
    states[0] = reset(world, agent.rng)
    t = 0
    terminated = False
    truncated = False
    while not (terminated or truncated):
        s = states[t]
        for a in range(len(values)):
            values[a] = agent.q[s, a] + beta * novelty(curiosity, s, a)
        actions[t] = epsilon_greedy(values, visit(agent.epsilon, s), agent.rng)
        rewards[t], states[t + 1], terminated, truncated = step(world, s, actions[t], agent.rng)
        t += 1
    return t, terminated


@compiled
def next_arm(bandit: WindowedUCB) -> int:
    recent = bandit.arms[: int(bandit.played[0])]
    return choose_arm(recent, bandit.scores, len(bandit.betas), bandit.optimism)


@compiled
def note_score(bandit: WindowedUCB, arm: int, score: float) -> None:
    oldest = int(bandit.played[0]) % len(bandit.arms)
    bandit.arms[oldest] = arm
    bandit.scores[oldest] = score
    bandit.played[0] += 1


@compiled
def curious_episode(world: World, agent: Agent, curiosity: CountBonuses) -> None:
    arm = next_arm(curiosity.bandit)
    steps, terminated = play_curiously(world, agent, curiosity, curiosity.bandit.betas[arm])
    learn_backwards(agent, curiosity, steps, terminated)
    note_score(curiosity.bandit, arm, world.total[0])


def curious_q_learning(
    env: Env,
    *,
    betas: Sequence[float] = (0.0, 0.1, 1.0),
    window: int | None = None,
    optimism: float | None = None,
    **settings: Unpack[ControlSettings],
) -> Control:
    """Q-learning that acts on q + beta * novelty, with beta chosen by a bandit for each episode.

    The bandit looks at the returns of the last `window` episodes (50), and `optimism` (0.3) scales
    its margin for rare arms. With one beta there is no bandit, and `betas=[0]` is plain
    epsilon-greedy. The `q` returned, like `initial`, is that of the real rewards alone.
    """
    weights = np.array([checks.number("betas", beta, low=0) for beta in betas])
    checks.count("the number of betas", len(weights))
    if len(set(weights)) == 1 and (window is not None or optimism is not None):
        raise ValueError(
            "window and optimism are for choosing among betas: give several, or leave them out"
        )
    # A shorter window could not hold every arm, so the last would never be tried.
    recent = checks.count("window", WINDOW if window is None else window, least=len(weights))
    margin = checks.number("optimism", OPTIMISM if optimism is None else optimism, low=0)

    def prepare(space: Workspace) -> CountBonuses:
        zeros = space.zeros
        n_actions = space.shape[1]
        bandit = WindowedUCB(weights, margin, zeros(1), zeros(recent), zeros(recent))
        return CountBonuses(zeros(), zeros(), bandit, space.episode(), zeros(n_actions))

    return run_control(env, curious_episode, prepare, **settings)
