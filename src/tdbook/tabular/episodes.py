"""Whole episodes under a fixed policy."""

from typing import NamedTuple

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import ArrayLike

from tdbook import exact
from tdbook.envs.mdp import FiniteMDP, World, reset, step
from tdbook.jit import compiled
from tdbook.streams import pick, streams


class Episode(NamedTuple):
    """Action t, taken in states[t], paid rewards[t] and led to states[t + 1].

    A terminated episode's last state is an extra one, past the MDP's own, whose value stays 0. A
    truncated episode's last state is a real one, so a rule that bootstraps from it is right.
    """

    states: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray


@register_jitable(_nrt=True)  # plain Python when called from Python, with nothing to compile
def room_for(steps: int) -> Episode:
    return Episode(np.empty(steps + 1, np.int64), np.empty(steps + 1, np.int64), np.empty(steps))


@compiled
def _record(world: World, cumulative_policy: np.ndarray, room: Episode, rng: np.ndarray) -> int:
    state = reset(world, rng)
    room.states[0], t, terminated = state, 0, False
    while not terminated and t < world.step_limit:
        action = pick(rng, cumulative_policy[state], 0, world.n_actions - 1)
        room.rewards[t], state, terminated = step(world, state, action, rng)
        room.actions[t] = action
        t += 1
        room.states[t] = len(cumulative_policy) if terminated else state
    return t


@numba.njit(inline="always")  # so that references to the views are counted as the caller counts
def play(world: World, cumulative_policy: np.ndarray, room: Episode, rng: np.ndarray) -> Episode:
    """Sample one episode into `room`."""
    t = _record(world, cumulative_policy, room, rng)
    return Episode(room.states[: t + 1], room.actions[:t], room.rewards[:t])


def cumulative(policy: np.ndarray) -> np.ndarray:
    """Cumulative probabilities that end at exactly 1, so rounding never picks an illegal action."""
    totals = np.cumsum(policy, axis=1)
    return totals / np.maximum(totals[:, -1:], 1e-300)


def sample_episodes(
    mdp: FiniteMDP, policy: ArrayLike | None = None, *, episodes: int = 1, seed: int = 0
) -> list[Episode]:
    """The episodes that run 0 of `predict` sees with this seed."""
    world, rng = mdp.world(), streams(seed, 1)[0]
    chances, room = cumulative(exact.probabilities(mdp, policy)), room_for(world.step_limit)
    return [Episode(*map(np.copy, play(world, chances, room, rng))) for _ in range(episodes)]
