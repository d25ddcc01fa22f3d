"""Prioritized replay of sequences, each with the memory that began it (Kapturowski et al., 2019).

A sequence is a stretch of one copy's row of slots, and may run on into its next episode. A new one
starts every `stride` slots.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tdbook._core.jit import compiled
from tdbook.deep.agent57.actors import Actors
from tdbook.deep.agent57.settings import SequenceSettings
from tdbook.deep.experience import Update
from tdbook.deep.fast import slots as fast
from tdbook.deep.learner import Learner
from tdbook.deep.replay import Replay, importance_weights, priorities_of, spare_slots
from tdbook.envs.copies import Step

NOTES = np.dtype([("arm", np.int64), ("chance", np.float32), ("bonus", np.float32)])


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


@compiled
def _list_new(
    trees: np.ndarray, top: np.ndarray, heads: np.ndarray, written: np.ndarray, sizes: tuple
) -> None:
    """List the sequences that have just become whole, and strike out those about to be lost."""
    envs, starts, stride, span, reach = sizes
    for row in range(len(heads)):
        tree, first = trees[row // envs], row % envs * starts
        for head in range(heads[row] + 1, written[row] + 1):
            if (head + reach) % stride == 0:
                fast.set_priority(tree, first + (head + reach) // stride % starts, 0.0)
            if head > span and (head - span - 1) % stride == 0:
                leaf = first + (head - span - 1) // stride % starts
                fast.set_priority(tree, leaf, top[row // envs])


@compiled
def _draw(trees: np.ndarray, rngs: np.ndarray, leaves: np.ndarray) -> None:
    for run in range(len(leaves)):
        fast.draw_by_priority(trees[run], rngs[run], leaves[run])


class FromSequences:
    STATE = ("replay", "notes", "memories", "trees", "top")

    def __init__(self, settings: SequenceSettings, learner: Learner, outset: Any) -> None:
        self.settings, self.learner, self.steps = settings, learner, outset.steps
        self.actors: Actors = outset.exploration
        space, (runs, envs) = learner.network.space, self.actors.shape
        self.starts = settings.starts(outset.steps)  # in each row
        slots = self.starts * settings.stride - spare_slots(space)
        self.replay = Replay(space, slots, False, outset.observation, outset.streams(1), envs)
        self.notes = np.zeros(self.replay.buffers.shape, NOTES)
        self.notes["chance"] = 1
        memory = self.actors.memory.cpu().numpy()
        self.memories = np.zeros((runs * envs, self.starts, memory.shape[2]), memory.dtype)
        self.trees, self.top = (
            np.zeros((runs, 2 << (envs * self.starts).bit_length())),
            np.ones(runs),
        )

    def add(
        self, before: np.ndarray, actions: np.ndarray, step: Step, upcoming: np.ndarray
    ) -> None:
        replay, notes, stride = self.replay, self.actors.notes, self.settings.stride
        rows, heads = replay.row[:, 0], replay.written.copy()
        here = heads % replay.capacity
        for name in ("arm", "chance", "bonus"):
            self.notes[name][rows, here] = getattr(notes, name)
        if replay.legal is not None:
            replay.legal[rows, here] = notes.legal
        # If the episode ends, its last observation must be valued by the same arm.
        self.notes["arm"][rows, (here + 1) % replay.capacity] = notes.arm
        starting = here % stride == 0
        self.memories[starting, here[starting] // stride] = notes.memory[starting]
        replay.add(actions, step, upcoming)
        self._list_since(heads)

    def interrupt(self, upcoming: np.ndarray) -> None:
        heads = self.replay.written.copy()
        self.replay.interrupt(upcoming)
        self._list_since(heads)

    def _list_since(self, heads: np.ndarray) -> None:
        settings, reach = self.settings, self.replay.space.frames + 1  # how far back a start looks
        sizes = settings.envs, self.starts, settings.stride, settings.span, reach
        _list_new(self.trees, self.top, heads, self.replay.written, sizes)

    def teach(self, step: int, update: Update) -> None:
        for _ in range(self.settings.updates_due(step)):
            leaves = np.empty((len(self.trees), self.settings.batch), np.int64)
            _draw(self.trees, self.replay.rngs, leaves)
            surprise = update(self.batch(leaves, step / self.steps))
            assert surprise is not None
            priorities = priorities_of(surprise.cpu().numpy(), self.settings.priority_power)
            self.top = np.maximum(self.top, priorities.max(axis=1))
            fast.reprioritize(self.trees, leaves, priorities)

    def batch(self, leaves: np.ndarray, progress: float) -> SequenceBatch:
        settings, tensor, run = self.settings, self.learner.tensor, np.arange(len(leaves))[:, None]
        rows, starts = run * settings.envs + leaves // self.starts, leaves % self.starts
        priorities = self.trees[run, self.trees.shape[1] // 2 + leaves]
        weights = importance_weights(priorities, settings.correction(progress))
        sequences = self._read(rows[:, None], starts[:, None] * settings.stride)
        return SequenceBatch(sequences, tensor(self.memories[rows, starts]), tensor(weights))

    def _read(self, rows: np.ndarray, firsts: np.ndarray) -> Sequences:
        replay, tensor, device = self.replay, self.learner.tensor, self.learner.like.device
        slots = (firsts + np.arange(self.settings.span + 1)[:, None]) % replay.capacity
        notes, flags = self.notes[rows, slots], replay.buffers["flag"][rows, slots]
        begins = replay.buffers["age"][rows, slots] == 0

        def whole(array: np.ndarray) -> Tensor:
            return torch.from_numpy(array.copy()).to(device)

        return Sequences(
            seen=tensor(replay.observations(rows, slots)),
            arms=whole(notes["arm"]),
            previous=whole(np.where(begins, -1, replay.buffers["action"][rows, slots - 1])).long(),
            legal=None if replay.legal is None else whole(replay.legal[rows, slots]),
            real=tensor(flags != fast.NO_STEP),
            actions=whole(replay.buffers["action"][rows, slots]).long(),
            chances=tensor(notes["chance"].copy()),
            rewards=tensor(replay.buffers["reward"][rows, slots]) / self.actors.family.unit,
            bonuses=tensor(notes["bonus"].copy()),
            alive=tensor(flags != fast.TERMINAL),
        )
