"""Many copies of a problem, stepped in one compiled loop over `world.step`."""

from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from tdbook._core import checks
from tdbook._core.jit import compiled
from tdbook.envs.featured import Featured
from tdbook.envs.mdp import FiniteMDP
from tdbook.envs.simulator import Simulator, observe_state
from tdbook.envs.world import World, reset, step


class Step(NamedTuple):
    """What each copy saw. Where an episode ended, `observation` is its last, not a reset's."""

    observation: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    legal: np.ndarray | None = None  # the actions allowed at `observation`, unless all are
    task_reward: np.ndarray | None = None  # the task's own, if a wrapper has normalized `reward`


class Copies(Protocol):
    """Copies of one problem. Each restarts when its episode ends, at no cost of a step."""

    observation: np.ndarray  # what each copy acts on next
    legal: np.ndarray | None  # and what it may do there
    resumable: bool  # whether a checkpoint can keep an episode in progress
    unlimited: bool  # whether nothing is known to end an episode

    def step(self, actions: np.ndarray) -> Step: ...

    def statistics(self) -> dict[str, np.ndarray]: ...

    def close(self) -> None: ...


@cache
def _loop_for(begin: Any, advance: Any, observe: Any) -> Any:
    # A closure, since numba takes microseconds to accept a function as an argument.
    @compiled
    def step_all(
        source: Any,
        limit: int,
        vectors: np.ndarray,
        states: np.ndarray,
        ages: np.ndarray,
        rngs: np.ndarray,
        actions: np.ndarray,
        reached: np.ndarray,
        seen: np.ndarray,
        rewards: np.ndarray,
        terminated: np.ndarray,
        truncated: np.ndarray,
        upcoming: np.ndarray,
    ) -> None:
        # Copies keep no totals, so the world tallies in `rewards` before we fill it.
        world = World(source, begin, advance, limit, rewards, ages, terminated, None)
        for i in range(len(states)):
            reward, state, ended, truncated[i] = step(world, states[i], actions[i], rngs[i], i)
            reached[i] = state
            observe(vectors[np.uintp(state)], seen[i])  # unsigned, to spare a test of its sign
            if ended or truncated[i]:
                state = reset(world, rngs[i], i)
            observe(vectors[np.uintp(state)], upcoming[i])
            states[i] = state
            rewards[i] = reward

    return step_all


def _first_states(world: World, rngs: np.ndarray) -> np.ndarray:
    return np.array([world.begin(world.source, i, rng) for i, rng in enumerate(rngs)])


class _WorldCopies:
    """What tables and simulators share. State s shows as ``observe(vectors[s])``."""

    observation: np.ndarray
    legal: np.ndarray | None = None
    resumable = True
    unlimited = False

    def __init__(self, world: World, observe: Any, rngs: np.ndarray) -> None:
        self.rngs = rngs
        self.limit = world.step_limit
        self.ages = np.zeros(len(rngs), np.int64)
        self.reached = np.zeros(len(rngs), np.int64)
        self.step_all = _loop_for(world.begin, world.advance, observe)

    def _step(
        self, source: Any, vectors: np.ndarray, states: np.ndarray, actions: np.ndarray
    ) -> Step:
        count = len(self.ages)
        shape = self.observation.shape
        dtype = self.observation.dtype
        seen = np.empty(shape, dtype)
        rewards = np.zeros(count)
        terminated = np.empty(count, bool)
        truncated = np.empty(count, bool)
        self.observation = np.empty(shape, dtype)
        self.step_all(
            source,
            self.limit,
            vectors,
            states,
            self.ages,
            self.rngs,
            actions,
            self.reached,
            seen,
            rewards,
            terminated,
            truncated,
            self.observation,
        )
        return Step(seen, rewards, terminated, truncated)

    def statistics(self) -> dict[str, np.ndarray]:
        """No wrapper learns anything."""
        return {}

    def close(self) -> None:
        """Nothing is held open."""


class TableCopies(_WorldCopies):
    STATE = ("states", "ages", "rngs", "observation", "legal")  # what a checkpoint keeps

    def __init__(
        self, mdp: FiniteMDP, features: np.ndarray, rngs: np.ndarray, max_steps: int | None
    ) -> None:
        world = mdp.world(max_steps)
        super().__init__(world, observe_state, rngs)
        self.table = world.source
        self.features = features
        self.states = _first_states(world, rngs)
        self.observation = features[self.states]
        # A terminal state bars nothing, so that its unused values stay finite.
        self.masks = mdp.legal | ~mdp.live[:, None]
        if not self.masks.all():
            self.legal = self.masks[self.states]

    def step(self, actions: np.ndarray) -> Step:
        outcome = self._step(self.table, self.features, self.states, actions)
        if self.legal is None:
            return outcome
        self.legal = self.masks[self.states]
        return Step(*outcome[:4], self.masks[self.reached])


class SimulatedCopies(_WorldCopies):
    STATE = ("states", "ages", "rngs", "observation")

    def __init__(self, problem: Simulator, rngs: np.ndarray, max_steps: int | None) -> None:
        self.states = np.zeros((len(rngs), problem.state_size))
        self.noise = float(problem.noise)
        world = problem.world(self.states, max_steps)
        super().__init__(world, problem.observe, rngs)
        self.rows = _first_states(world, rngs)
        self.observation = problem.blank(len(rngs))
        for state, observation in zip(self.states, self.observation, strict=True):
            problem.observe(state, observation)

    def step(self, actions: np.ndarray) -> Step:
        return self._step((self.states, self.noise), self.states, self.rows, actions)


def copies_of(
    problem: FiniteMDP | Featured | Simulator, rngs: np.ndarray, max_steps: int | None = None
) -> Copies:
    """One copy for each random stream. A state with no features shows as its number."""
    if max_steps is not None:
        checks.count("max_steps", max_steps)
    if isinstance(problem, Simulator):
        return SimulatedCopies(problem, rngs, max_steps)
    if isinstance(problem, Featured):
        return TableCopies(problem.mdp, problem.features, rngs, max_steps)
    numbers = np.arange(problem.n_states, dtype=np.float32)[:, None]
    return TableCopies(problem, numbers, rngs, max_steps)
