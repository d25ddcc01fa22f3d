"""The environment in which students' loops are checked."""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.random import Generator

from tdbook.classroom.hints import Wrong
from tdbook.classroom.tasks.comparing import numbers


class Move(NamedTuple):
    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool
    truncated: bool


class Recorder(gym.Env):
    """A small environment of random size and behaviour, which keeps the steps taken in it."""

    def __init__(self, rng: Generator, episodes: float = 1, vectors: bool = False) -> None:
        self.np_random = np.random.default_rng(seed := int(rng.integers(2**32)))
        self._rng = np.random.default_rng([seed, 1])  # which the student's draws cannot disturb
        self.states, self.actions, self._limit = map(int, rng.integers([3, 2, 1], [8, 5, 10]))
        self.action_space = gym.spaces.Discrete(self.actions, seed=self.np_random)
        self.observation_space = gym.spaces.Discrete(self.states)
        self.show: Callable[[int], Any] = int
        if vectors:
            self.observation_space = gym.spaces.Box(0, self.states, (2,))
            self.show = lambda state: np.array([state, 1], np.float32)
        self._state: int | None = None
        self._age = 0
        self._episodes_left = episodes
        self.moves: list[Move] = []

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        if self._age and self._state is not None:
            raise Wrong("You reset the environment in the middle of an episode.")
        self._state = int(self._rng.integers(self.states))
        self._age = 0
        return self.show(self._state), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        if self._state is None:
            raise Wrong("You step before a reset, or after the episode has ended either way.")
        if not self._episodes_left:
            raise Wrong("You play more episodes than were asked for.")
        if np.ndim(action) or action not in range(self.actions):
            raise Wrong(f"There is no action {action!r}: this environment has {self.actions}.")
        # Never the same state twice running, so choosing before or after an update is the same.
        following = (self._state + int(self._rng.integers(1, self.states))) % self.states
        self._age += 1
        ended = bool(self._rng.random() < 0.12), self._age == self._limit
        self.moves.append(Move(self._state, int(action), numbers(self._rng), following, *ended))
        self._state = None if any(ended) else following
        self._episodes_left -= any(ended)
        return self.show(following), self.moves[-1].reward, *ended, {}

    def finished(self) -> list[Move]:
        if self._episodes_left:
            raise Wrong("Play each episode that is asked for, to its end.")
        return self.moves

    def returns(self) -> list[float]:
        """Of the episodes that have ended."""
        totals = [0.0]
        for move in self.moves:
            totals[-1] += move.reward
            totals += [0.0] * (move.terminated or move.truncated)
        return totals[:-1]
