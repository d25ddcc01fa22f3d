"""A problem as episode code sees it: `reset` and `step`, whether it is a table or a program."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from tdbook._core.jit import inlined
from tdbook._core.workers import cell
from tdbook.envs.labels import Labels


class World(NamedTuple):
    """Where steps come from, and a tally of the current episode at index 0 of each array."""

    source: Any
    begin: Any  # (source, rng) -> state
    advance: Any  # (source, state, action, rng) -> reward, next state, terminated, truncated
    step_limit: int
    largest_reward: np.ndarray
    total: np.ndarray
    steps: np.ndarray
    terminated: np.ndarray


def new_world(source: Any, begin: Any, advance: Any, limit: int, largest: np.ndarray) -> World:
    return World(source, begin, advance, limit, largest, cell(float), cell(int), cell(bool))


@inlined
def reset(world: World, rng: np.ndarray) -> int:
    """Begin an episode, and give its first state."""
    world.total[0], world.steps[0] = 0.0, 0
    return world.begin(world.source, rng)


@inlined
def step(world: World, state: int, action: int, rng: np.ndarray) -> tuple[float, int, bool, bool]:
    """The reward, the next state, and whether the episode has terminated or been truncated."""
    reward, next_state, terminated, truncated = world.advance(world.source, state, action, rng)
    world.total[0] += reward
    world.steps[0] += 1
    world.terminated[0] = terminated
    return reward, next_state, terminated, truncated | (world.steps[0] >= world.step_limit)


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
