"""Drawing steps from an MDP's table."""

from typing import NamedTuple

import numpy as np

from tdbook._core.jit import compiled
from tdbook._core.streams import pick
from tdbook.envs.world import Advance, noisy


class Table(NamedTuple):
    """Outcomes sorted by state and action. Unsigned indices spare a test for negative ones."""

    n_actions: int
    first: np.ndarray  # where each state-action pair's outcomes begin
    cumulative: np.ndarray
    next_state: np.ndarray
    reward: np.ndarray
    noise: np.ndarray
    terminated: np.ndarray
    start_states: np.ndarray
    start_cumulative: np.ndarray


@compiled
def draw_start(table: Table, copy: int, rng: np.ndarray) -> int:
    k = pick(rng, table.start_cumulative, 0, len(table.start_states) - 1)
    return np.int64(table.start_states[k]).item()


@compiled
def draw_step(table: Table, state: int, action: int, rng: np.ndarray) -> Advance:
    pair = np.uintp(state * table.n_actions + action)
    first = table.first[pair]
    last = table.first[pair + np.uintp(1)] - 1
    k = np.uintp(pick(rng, table.cumulative, first, last))
    reward = noisy(table.reward[k], table.noise[k], rng)
    return reward, reward, np.int64(table.next_state[k]).item(), table.terminated[k], False
