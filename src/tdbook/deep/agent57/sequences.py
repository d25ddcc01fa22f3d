"""Prioritized replay of sequences, each with the memory that began it (Kapturowski et al., 2019).

A sequence is a stretch of one copy's row of slots, and may run on into its next episode. A new one
starts every `stride` slots.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from torch import Tensor

from tdbook.deep.agent57.settings import SequenceSettings
from tdbook.deep.agents import Experience, TrainingContext
from tdbook.deep.learner import Learner
from tdbook.deep.replay import Priorities, ReplayBuffer
from tdbook.envs.copies import Step

# What is kept of each step, beside the buffer's own slot.
EXTRAS = np.dtype([("arm", np.int64), ("chance", np.float32), ("bonus", np.float32)])


class Sequences(NamedTuple):
    """Each is (runs, time, batch, ...). The last slot is only there to bootstrap from."""

    seen: Tensor
    previous: Tensor  # action, or -1 where an episode begins
    arms: Tensor
    legal: Tensor | None
    real: Tensor  # 0 for an episode's last observation, from which no step was taken
    actions: Tensor
    chances: Tensor
    rewards: Tensor
    bonuses: Tensor
    alive: Tensor  # 0 where the step was terminal


class SequenceBatch(NamedTuple):
    sequences: Sequences
    memory: Tensor  # (runs, batch, size), as the actor had it
    weights: Tensor  # (runs, batch)

    @property
    def observations(self) -> Tensor:
        return self.sequences.seen.flatten(1, 2)


class SequenceReplay(Experience):
    STATE = ("buffer", "priorities", "rngs", "extras", "memories")
    GROWING = ("extras", "memories")

    def __init__(
        self, settings: SequenceSettings, learner: Learner, context: TrainingContext
    ) -> None:
        self.settings = settings
        self.learner = learner
        self.steps = context.steps
        self.actors = context.exploration
        self.rngs = context.streams(1)
        space = learner.network.space
        starts = settings.starts(context.steps)  # in each row
        self.buffer = ReplayBuffer(space, starts * settings.stride, context.observation)
        self.priorities = Priorities(
            self.buffer,
            reach=space.frames + 1,  # a first step looks back at its frames, and the action before
            rows_a_tree=settings.envs,
            stride=settings.stride,
            span=settings.span,
        )
        self.extras = np.zeros(self.buffer.slots.shape, EXTRAS)
        self.extras["chance"] = 1
        memory = self.actors.memory.cpu().numpy()
        self.memories = np.zeros((len(self.extras), starts, memory.shape[2]), memory.dtype)

    def add(
        self, before: np.ndarray, actions: np.ndarray, step: Step, upcoming: np.ndarray
    ) -> None:
        buffer = self.buffer
        latest = self.actors.latest
        here = buffer.present
        for name in ("arm", "chance", "bonus"):
            self.extras[name][buffer.rows, here] = getattr(latest, name)
        if buffer.legal is not None:
            buffer.legal[buffer.rows, here] = latest.legal
        # If the episode ends, its last observation must be valued by the same arm.
        self.extras["arm"][buffer.rows, (here + 1) % buffer.capacity] = latest.arm
        starting = here % self.settings.stride == 0
        self.memories[starting, here[starting] // self.settings.stride] = latest.memory[starting]
        buffer.add(actions, step, upcoming)
        self.priorities.follow()

    def batches(self, step: int) -> Iterator[SequenceBatch]:
        for _ in range(self.settings.updates_due(step)):
            self.drawn = self.priorities.draw(self.rngs, self.settings.batch)
            yield self.batch(self.drawn, step / self.steps)

    def batch(self, items: np.ndarray, progress: float) -> SequenceBatch:
        rows, starts = self.priorities.places(items)
        weights = self.priorities.weights(items, len(items), self.settings.correction(progress))
        memory = self.memories[rows, starts // self.settings.stride]
        tensor = self.learner.tensor
        return SequenceBatch(self._read(rows, starts), tensor(memory), tensor(weights))

    def reprioritize(self, errors: np.ndarray) -> None:
        self.priorities.update(self.drawn, errors, self.settings.priority_power)

    def interrupt(self, upcoming: np.ndarray) -> None:
        self.buffer.interrupt(upcoming)
        self.priorities.follow()

    def _read(self, rows: np.ndarray, starts: np.ndarray) -> Sequences:
        buffer = self.buffer
        length = self.settings.span + 1
        # From the slot before, whose action is the previous one unless an episode has just begun.
        window = buffer.window(rows, starts - 1, length + 1)
        actions, rewards, real, terminated = (part.swapaxes(0, 1) for part in window)
        slots = (starts[:, None] + np.arange(length)[:, None]) % buffer.capacity
        extras = self.extras[rows[:, None], slots]
        begins = buffer.slots["age"][rows[:, None], slots] == 0

        def tensor(array: np.ndarray) -> Tensor:
            return self.learner.tensor(array.copy())

        return Sequences(
            seen=self.learner.tensor(buffer.observations(rows, slots)),
            previous=tensor(np.where(begins, -1, actions[:, :-1])),
            arms=tensor(extras["arm"]),
            legal=self.learner.tensor(buffer.legal_actions(rows[:, None], slots)),
            real=tensor(1.0 * real[:, 1:]),
            actions=tensor(actions[:, 1:]),
            chances=tensor(extras["chance"]),
            rewards=tensor(rewards[:, 1:]) / self.actors.family.unit,
            bonuses=tensor(extras["bonus"]),
            alive=tensor(1.0 * ~terminated[:, 1:]),
        )
