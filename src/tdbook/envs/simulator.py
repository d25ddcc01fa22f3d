"""Problems with too many states for a table, given by functions that move a vector."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from tdbook._core import checks
from tdbook._core.jit import compiled
from tdbook.envs.world import Advance, World, new_world, noisy, step_limit


@compiled
def observe_state(state: np.ndarray, observation: np.ndarray) -> None:
    for i in range(len(state)):
        observation[i] = state[i]


@dataclass(frozen=True)
class Simulator:
    """A problem given by compiled functions that change a state vector in place."""

    name: str
    start: Callable[..., None]  # (state, rng)
    advance: Callable[..., tuple[float, bool]]  # (state, action) -> reward, terminated
    state_size: int
    n_actions: int
    low: tuple[float, ...]  # the usual range of each part of the state
    high: tuple[float, ...]
    time_limit: int
    observe: Callable[..., None] = observe_state  # (state, observation)
    image: tuple[int, int] | None = None  # rows and columns, if the agent sees pixels
    frames: int = 1  # how many of the latest images an agent needs
    noise: float = 0.0  # the standard deviation of what is added to each reward

    def __post_init__(self) -> None:
        checks.count("time_limit", self.time_limit)
        checks.number("noise", self.noise, low=0)

    def __repr__(self) -> str:
        noise = f", noise={self.noise}" if self.noise else ""
        return f"{self.name}(time_limit={self.time_limit}{noise})"

    def blank(self, *leading: int) -> np.ndarray:
        """Room for observations."""
        if self.image:
            return np.zeros((*leading, 1, *self.image), np.uint8)
        return np.zeros((*leading, self.state_size), np.float32)

    def world(self, vectors: np.ndarray, max_steps: int | None = None) -> World:
        """A world that keeps the state of copy i in `vectors[i]`."""
        begin, advance = _dynamics(self.start, self.advance)
        limit = step_limit(self.time_limit, max_steps)
        largest = np.array([max(1.0, self.noise)])
        return new_world((vectors, float(self.noise)), begin, advance, limit, largest)


Source = tuple[np.ndarray, float]  # the state vectors, and the noise


@cache
def _dynamics(start: Any, move: Any) -> tuple[Any, Any]:
    """A simulator's functions, in the form that a `World` calls."""

    @compiled
    def begin(source: Source, copy: int, rng: np.ndarray) -> int:
        vectors, _ = source
        start(vectors[copy], rng)
        return copy

    @compiled
    def advance(source: Source, state: int, action: int, rng: np.ndarray) -> Advance:
        vectors, noise = source
        reward, terminated = move(vectors[np.uintp(state)], action)
        reward = noisy(reward, noise, rng)
        return reward, reward, state, terminated, False

    return begin, advance
