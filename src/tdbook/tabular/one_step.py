"""One-step control: SARSA, Q-learning and Expected SARSA, and the episode that runs them."""

from typing import Any

import numpy as np

from tdbook._core.jit import compiled
from tdbook.acting import epsilon_greedy, largest, legal_mean
from tdbook.envs.world import World, reset, step
from tdbook.tabular.agent import Agent, act, learn
from tdbook.tabular.rules import rule_for
from tdbook.tabular.schedules import visit


@rule_for("tabular.control")
def sarsa(
    q: np.ndarray, reward: float, next_state: int, next_action: int, epsilon: float, gamma: float
) -> float:
    """Bootstrap from the action that will be taken next."""
    return reward + gamma * q[next_state, next_action]


@rule_for("tabular.control")
def q_learning(
    q: np.ndarray, reward: float, next_state: int, next_action: int, epsilon: float, gamma: float
) -> float:
    """Bootstrap from the best next action, whichever is taken."""
    return reward + gamma * largest(q[next_state])


@rule_for("tabular.control")
def expected_sarsa(
    q: np.ndarray, reward: float, next_state: int, next_action: int, epsilon: float, gamma: float
) -> float:
    """Bootstrap from the epsilon-greedy policy's mean over next actions."""
    values = q[next_state]
    expected = (1 - epsilon) * largest(values) + epsilon * legal_mean(values)
    return reward + gamma * expected


@compiled
def one_step_episode(world: World, agent: Agent, rule: Any) -> None:
    state = reset(world, agent.rng)
    action, truncated = act(agent, state), False
    while not truncated:
        reward, next_state, terminated, truncated = step(world, state, action, agent.rng)
        if terminated:
            learn(agent, state, action, reward)
            return
        epsilon = visit(agent.epsilon, next_state)
        next_action = epsilon_greedy(agent.q[next_state], epsilon, agent.rng)
        target = rule(agent.q, reward, next_state, next_action, epsilon, agent.gamma)
        learn(agent, state, action, target)
        state, action = next_state, next_action
