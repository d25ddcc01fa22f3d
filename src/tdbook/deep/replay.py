"""A replay buffer for each run, holding every frame once.

Each copy of the environment has a row, and gives an equal share of its run's batches.
Slot i holds an observation and the step taken from it, and slot i + 1 holds what was seen next.
An episode's last observation has a slot of its own with no step. Stacks of frames and n-step
returns are put together when a batch is drawn.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tdbook.deep.fast import slots as fast
from tdbook.deep.tasks.spaces import Space
from tdbook.envs.copies import Step


class Sample(NamedTuple):
    slots: np.ndarray
    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    discounts: np.ndarray
    terminated: np.ndarray
    next_observations: np.ndarray
    next_legal: np.ndarray | None


def priorities_of(surprise: np.ndarray, power: float) -> np.ndarray:
    return (surprise.astype(float) + 1e-6) ** power


def importance_weights(priorities: np.ndarray, beta: float) -> np.ndarray:
    """The weights for a batch, along the last axis, scaled so that the largest is 1."""
    return (priorities.min(axis=-1, keepdims=True) / priorities) ** beta


def spare_slots(space: Space) -> int:
    """Those around the one being written, which hold no step that can be replayed."""
    return space.frames + 2


def replay_bytes(space: Space, slots: int, prioritized: bool) -> int:
    """The memory that one run's buffer takes."""
    extras = 32 * prioritized + space.n_actions * space.masked
    return slots * (fast.slot_type(space).itemsize + extras)


class Replay:
    STATE = ("written", "filled", "legal", "trees", "top", "rngs")

    def __init__(
        self,
        space: Space,
        slots: int,
        prioritized: bool,
        first: np.ndarray,
        rngs: np.ndarray,
        envs: int = 1,
    ) -> None:
        rows, size, slots = len(first), math.prod(space.shape), slots + spare_slots(space)
        self.space, self.rngs, self.capacity, self.envs = space, rngs, slots, envs
        self.buffers = np.zeros((rows, slots), fast.slot_type(space))
        self.buffers["frame"][:, 0] = first.reshape(rows, -1)[:, -size:]
        self.legal = np.ones((rows, slots, space.n_actions), bool) if space.masked else None
        self.trees: Any = np.zeros((rows, 2 << slots.bit_length())) if prioritized else None
        self.top, self.written = np.ones(rows), np.zeros(rows, np.int64)
        self.row = np.arange(rows)[:, None]

    @property
    def filled(self) -> np.ndarray:
        """The part of the buffers that has been written, which is all that a checkpoint keeps."""
        return self.buffers[:, : self.written.max() + 1]

    @filled.setter
    def filled(self, saved: np.ndarray) -> None:
        if saved.shape == self.buffers.shape:  # taken over, since a copy might not fit in memory
            self.buffers = saved.view(self.buffers.dtype)
        else:
            self.buffers[:, : saved.shape[1]] = saved

    def add(self, actions: np.ndarray, step: Step, upcoming: np.ndarray) -> None:
        """Store one step of each copy. Where an episode ended, `upcoming` begins the next."""
        if self.legal is not None and step.legal is not None:
            self.legal[self.row[:, 0], (self.written + 1) % self.capacity] = step.legal
        rows = len(actions)
        seen, upcoming = step.observation.reshape(rows, -1), upcoming.reshape(rows, -1)
        storage = (self.buffers, self.trees, self.top, self.written, self.space.frames)
        fast.add(*storage, actions, seen, step.reward, step.terminated, step.truncated, upcoming)

    def interrupt(self, upcoming: np.ndarray) -> None:
        """Begin new episodes: add a step that cuts the old ones short, and then strike it out."""
        here, cut = (self.written % self.capacity)[:, None], np.ones(len(upcoming), bool)
        self.add(np.zeros(len(cut), np.int64), Step(upcoming, 0.0 * cut, ~cut, cut), upcoming)
        self.buffers["flag"][self.row, here] = fast.NO_STEP
        if self.trees is not None:
            fast.reprioritize(self.trees, here, np.zeros(here.shape))

    def sample(self, batch: int, n: int, gamma: float) -> Sample:
        """A batch for each run, with up to n steps of reward that never cross an episode's end."""
        space, shape = self.space, (len(self.rngs), batch // self.envs)
        drawn = fast.Drawn(
            slots=np.empty(shape, np.int64),
            next_slots=np.empty(shape, np.int64),
            actions=np.empty(shape, np.int64),
            rewards=np.empty(shape, np.float32),
            discounts=np.empty(shape, np.float32),
            terminated=np.empty(shape, bool),
            seen=np.empty((2, *shape, space.frames, math.prod(space.shape)), space.dtype),
        )
        fast.sample(self.buffers, self.trees, self.written, self.rngs, n, gamma, *drawn)
        before, after = drawn.seen.reshape(2, *shape, *space.stacked_shape)
        by_row = Sample(
            slots=drawn.slots,
            observations=before,
            actions=drawn.actions,
            rewards=drawn.rewards,
            discounts=drawn.discounts,
            terminated=drawn.terminated,
            next_observations=after,
            next_legal=None if self.legal is None else self.legal[self.row, drawn.next_slots],
        )
        return by_row if self.envs == 1 else Sample._make(map(self.by_run, by_row))

    def by_run(self, by_row: Any) -> Any:
        if by_row is None:
            return None
        return by_row.reshape(len(by_row) // self.envs, -1, *by_row.shape[2:])

    def by_row(self, by_run: np.ndarray) -> np.ndarray:
        return by_run.reshape(len(self.row), -1)

    def observations(self, rows: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """What was seen at these slots. An episode's first frame fills the gap before it."""
        ages = self.buffers["age"][rows, slots]
        back = np.minimum(np.arange(self.space.frames)[::-1], ages[..., None])
        frames = self.buffers["frame"][rows[..., None], slots[..., None] - back]
        return frames.reshape(*ages.shape, *self.space.stacked_shape)

    def weights(self, slots: np.ndarray, beta: float) -> np.ndarray:
        priorities = self.trees[self.row, self.trees.shape[1] // 2 + self.by_row(slots)]
        chances = priorities if self.envs == 1 else priorities / self.trees[:, 1:2]
        return importance_weights(self.by_run(chances), beta)

    def reprioritize(self, slots: np.ndarray, surprise: np.ndarray, power: float) -> None:
        priorities = priorities_of(self.by_row(surprise), power)
        self.top = np.maximum(self.top, priorities.max(axis=1))
        fast.reprioritize(self.trees, self.by_row(slots), priorities)
