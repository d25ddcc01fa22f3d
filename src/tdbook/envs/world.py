"""The one place where a problem steps, whether it is a table, a simulator or a program.

A state is always a number. Where states are vectors, it is the row that holds the present one.
"""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from tdbook._core.jit import inlined
from tdbook._core.streams import normal
from tdbook._core.workers import cell
from tdbook.envs.labels import Labels

DEFAULT_STEP_LIMIT = 10_000


class World(NamedTuple):
    """Where steps come from, and a tally of the episode. Episode code plays copy 0 alone."""

    source: Any
    begin: Any  # (source, copy, rng) -> state
    advance: Any  # (source, state, action, rng) -> an `Advance`
    step_limit: int
    total: np.ndarray  # for each copy, in the task's own rewards
    steps: np.ndarray
    terminated: np.ndarray
    largest_reward: Any  # at index 0


# The reward, that reward before any normalizing, the next state, terminated and truncated.
Advance = tuple[float, float, int, bool, bool]


def new_world(source: Any, begin: Any, advance: Any, limit: int, largest: np.ndarray) -> World:
    return World(source, begin, advance, limit, cell(float), cell(int), cell(bool), largest)


def step_limit(time_limit: int | None, max_steps: int | None) -> int:
    """`max_steps` can cut a problem's episodes short, but not lengthen them."""
    return min(filter(None, (time_limit, max_steps)), default=DEFAULT_STEP_LIMIT)


@inlined
def noisy(reward: float, noise: float, rng: np.ndarray) -> float:
    """With no noise, nothing is drawn."""
    return reward + noise * normal(rng) if noise > 0 else reward


@inlined
def reset(world: World, rng: np.ndarray, copy: int = 0) -> int:
    """Begin an episode, and give its first state."""
    world.total[copy] = 0.0
    world.steps[copy] = 0
    return world.begin(world.source, copy, rng)


@inlined
def step(
    world: World, state: int, action: int, rng: np.ndarray, copy: int = 0
) -> tuple[float, int, bool, bool]:
    """The reward, the next state, and whether the episode has terminated or else been truncated."""
    outcome = world.advance(world.source, state, action, rng)
    reward, task_reward, next_state, terminated, truncated = outcome
    steps = world.steps[copy] + 1
    world.steps[copy] = steps
    world.total[copy] += task_reward
    world.terminated[copy] = terminated
    truncated = (truncated or steps >= world.step_limit) and not terminated
    return reward, next_state, terminated, truncated


Meet = Callable[[int, np.ndarray], None]  # told of a state's legal actions, when it is first met


class Finite(Protocol):
    """What tabular learners need of a problem. `FiniteMDP` and `Stepped` provide it."""

    labels: Labels
    legal: np.ndarray  # (states, actions), as far as is known before any step
    live: np.ndarray  # the states that have an action

    def describe(self, state: int) -> str: ...

    def open(
        self, rngs: np.ndarray, max_steps: int | None, meet: Meet
    ) -> contextlib.AbstractContextManager[World]: ...
