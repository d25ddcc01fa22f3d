"""Problems with too many states for a table, stepped many copies at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from tdbook._core import checks
from tdbook._core.jit import compiled
from tdbook._core.streams import normal


class Step(NamedTuple):
    """What each copy saw. Where an episode ended, `observation` is its last, not a reset's."""

    observation: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    legal: np.ndarray | None = None  # the actions allowed at `observation`, unless all are


class Copies(Protocol):
    """Copies of one problem. Each restarts when its episode ends, at no cost of a step."""

    observation: np.ndarray  # what each copy acts on next
    legal: np.ndarray | None  # and what it may do there
    resumable: bool  # whether a checkpoint can keep an episode in progress
    unlimited: bool  # whether nothing is known to end an episode

    def step(self, actions: np.ndarray) -> Step: ...

    def statistics(self) -> dict[str, np.ndarray]: ...

    def close(self) -> None: ...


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

    def open(self, rngs: np.ndarray) -> "SimulatedCopies":
        """One copy for each random stream."""
        return SimulatedCopies(self, rngs)


@cache
def _stepper(start: Any, advance: Any, observe: Any) -> Any:
    # A closure, since numba takes microseconds to accept a function as an argument.
    @compiled
    def step_all(
        states: np.ndarray,
        ages: np.ndarray,
        rngs: np.ndarray,
        limit: int,
        noise: float,
        actions: np.ndarray,
        seen: np.ndarray,
        rewards: np.ndarray,
        ends: np.ndarray,
        upcoming: np.ndarray,
    ) -> None:
        for i in range(len(states)):
            rewards[i], terminated = advance(states[i], actions[i])
            if noise > 0:
                rewards[i] += noise * normal(rngs[i])
            ages[i] += 1
            ends[0, i], ends[1, i] = terminated, ages[i] >= limit and not terminated
            observe(states[i], seen[i])
            if terminated or ages[i] >= limit:
                start(states[i], rngs[i])
                ages[i] = 0
            observe(states[i], upcoming[i])

    return step_all


class SimulatedCopies:
    STATE = ("states", "ages", "rngs", "observation")  # what a checkpoint keeps
    legal: np.ndarray | None = None
    resumable, unlimited = True, False

    def __init__(self, problem: Simulator, rngs: np.ndarray) -> None:
        self.problem, self.rngs = problem, rngs
        self.states = np.zeros((len(rngs), problem.state_size))
        self.ages = np.zeros(len(rngs), np.int64)
        self.observation = problem.blank(len(rngs))
        for state, rng, observation in zip(self.states, rngs, self.observation, strict=True):
            problem.start(state, rng)
            problem.observe(state, observation)
        self._step_all = _stepper(problem.start, problem.advance, problem.observe)

    def step(self, actions: np.ndarray) -> Step:
        seen, upcoming = np.empty_like(self.observation), np.empty_like(self.observation)
        rewards, ends = np.empty(len(seen)), np.empty((2, len(seen)), bool)
        limit, noise = self.problem.time_limit, float(self.problem.noise)
        self._step_all(
            self.states, self.ages, self.rngs, limit, noise, actions, seen, rewards, ends, upcoming
        )
        self.observation = upcoming
        return Step(seen, rewards, ends[0], ends[1])

    def statistics(self) -> dict[str, np.ndarray]:
        """No wrapper learns anything."""
        return {}

    def close(self) -> None:
        """Nothing is held open."""
