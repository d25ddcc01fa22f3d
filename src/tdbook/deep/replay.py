"""A replay buffer for each run, holding every frame once.

Slot i holds an observation and the step taken from it, and slot i + 1 holds what was seen next.
An episode's last observation has a slot of its own with no step. Stacks of frames and n-step
returns are put together when a batch is drawn.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tdbook.deep.tasks import Space
from tdbook.envs.simulator import Step
from tdbook.jit import compiled
from tdbook.streams import integer, uniform


@compiled
def set_priority(tree: np.ndarray, slot: int, priority: float) -> None:
    """In a sum tree, node i is the sum of nodes 2i and 2i + 1, and the slots are the last half."""
    node = len(tree) // 2 + slot
    tree[node] = priority
    while node > 1:
        node >>= 1
        tree[node] = tree[2 * node] + tree[2 * node + 1]


@compiled
def find(tree: np.ndarray, mass: float) -> int:
    """The slot at which the running total of priorities passes `mass`."""
    node = 1
    while node < len(tree) // 2:
        node *= 2
        if mass >= tree[node] and tree[node + 1] > 0:
            mass -= tree[node]
            node += 1
    return node - len(tree) // 2


class Sample(NamedTuple):
    slots: np.ndarray
    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    discounts: np.ndarray
    terminated: np.ndarray
    next_observations: np.ndarray


NO_STEP, GOES_ON, TERMINAL = range(3)  # a slot's flag


def _slot_type(space: Space) -> np.dtype:
    """A slot's parts lie together, so that reading them misses the cache once."""
    step = [("reward", np.float32), ("action", np.int32), ("flag", np.int32), ("age", np.int32)]
    return np.dtype([*step, ("frame", space.dtype, (math.prod(space.shape),))], align=True)


@compiled
def _add(
    buffers: np.ndarray,
    trees: np.ndarray | None,
    top: np.ndarray,
    written: np.ndarray,
    stack: int,
    actions: np.ndarray,
    seen: np.ndarray,
    reward: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    upcoming: np.ndarray,
) -> None:
    runs, slots = buffers.shape
    for run in range(runs):
        taken = buffers[run, written[run] % slots]
        taken.action, taken.reward = actions[run], reward[run]
        taken.flag = TERMINAL if terminated[run] else GOES_ON
        if trees is not None:
            set_priority(trees[run], written[run] % slots, top[run])  # a new step is soon replayed
        for restart in range(1 + (terminated[run] | truncated[run])):
            written[run] += 1
            new, frames = buffers[run, written[run] % slots], upcoming if restart else seen
            new.age = 0 if restart else taken.age + 1
            for i in range(new.frame.size):
                new.frame[i] = frames[run, i - new.frame.size]  # the newest frame of the stack
            for ahead in range(stack):  # the oldest steps may look back at the frame just replaced
                lost = (written[run] + ahead) % slots
                if trees is not None and buffers[run, lost].flag != NO_STEP:
                    set_priority(trees[run], lost, 0.0)
                buffers[run, lost].flag = NO_STEP


@compiled
def _sample(
    buffers: np.ndarray,
    trees: np.ndarray | None,
    written: np.ndarray,
    rngs: np.ndarray,
    n: int,
    gamma: float,
    drawn: tuple[np.ndarray, ...],
) -> None:
    slots, actions, rewards, discounts, terminated, seen = drawn
    (runs, capacity), (_, _, batch, stack, _) = buffers.shape, seen.shape
    for run in range(runs):
        buffer, rng, filled = buffers[run], rngs[run], min(written[run], capacity)
        for b in range(batch):
            if trees is None:
                slots[run, b] = integer(rng, filled)
            else:  # one draw from each of `batch` equal shares of the total priority
                slots[run, b] = find(trees[run], (b + uniform(rng)) / batch * trees[run, 1])
        for b in range(batch):  # only to fetch the slots: in a short loop, the waits overlap
            first = slots[run, b]
            rewards[run, b] = buffer[first].reward + buffer[first + 1 - capacity].frame[-1]
        for b in range(batch):
            first = slots[run, b]
            while buffer[first].flag == NO_STEP:
                first = integer(rng, filled)
            last, total, discount = first, 0.0, 1.0
            for _ in range(n):
                step = buffer[last]
                if step.flag == NO_STEP:  # the episode's end, or the present
                    break
                total, terminated[run, b] = total + discount * step.reward, step.flag == TERMINAL
                discount, last = discount * gamma, last + 1 if last + 1 < capacity else 0
            slots[run, b], actions[run, b] = first, buffer[first].action
            rewards[run, b], discounts[run, b] = total, discount
            for side, slot in enumerate((first, last)):
                for back in range(stack):  # an episode's first frame fills the gap before it
                    frame = buffer[slot - min(back, np.int64(buffer[slot].age).item())].frame
                    for i in range(frame.size):
                        seen[side, run, b, stack - 1 - back, i] = frame[i]


@compiled
def _reprioritize(trees: np.ndarray, slots: np.ndarray, priorities: np.ndarray) -> None:
    for run in range(len(trees)):
        for b in range(slots.shape[1]):
            set_priority(trees[run], slots[run, b], priorities[run, b])


def replay_bytes(space: Space, slots: int, prioritized: bool) -> int:
    """The memory that one run's buffer takes."""
    return slots * (_slot_type(space).itemsize + 32 * prioritized)


class Replay:
    def __init__(
        self, space: Space, slots: int, prioritized: bool, first: np.ndarray, rngs: np.ndarray
    ) -> None:
        runs, size, slots = len(rngs), math.prod(space.shape), slots + space.frames + 2
        self.space, self.rngs = space, rngs
        self.buffers = np.zeros((runs, slots), _slot_type(space))
        self.buffers["frame"][:, 0] = first.reshape(runs, -1)[:, -size:]
        self.trees: Any = np.zeros((runs, 2 << slots.bit_length())) if prioritized else None
        self.top, self.written = np.ones(runs), np.zeros(runs, np.int64)
        self.run = np.arange(runs)[:, None]

    def add(self, actions: np.ndarray, step: Step, upcoming: np.ndarray) -> None:
        """Store one step of each run. Where an episode ended, `upcoming` begins the next."""
        seen, reward, terminated, truncated = step
        seen, upcoming = seen.reshape(len(seen), -1), upcoming.reshape(len(seen), -1)
        storage = (self.buffers, self.trees, self.top, self.written, self.space.frames)
        _add(*storage, actions, seen, reward, terminated, truncated, upcoming)

    def sample(self, batch: int, n: int, gamma: float) -> Sample:
        """A batch for each run, with up to n steps of reward that never cross an episode's end."""
        space, shape = self.space, (len(self.rngs), batch)
        slots, actions = np.empty(shape, np.int64), np.empty(shape, np.int64)
        rewards, discounts = np.empty(shape, np.float32), np.empty(shape, np.float32)
        step = (actions, rewards, discounts, np.empty(shape, bool))
        seen: np.ndarray = np.empty((2, *shape, space.frames, math.prod(space.shape)), space.dtype)
        _sample(self.buffers, self.trees, self.written, self.rngs, n, gamma, (slots, *step, seen))
        seen = seen.reshape(2, *shape, *space.stacked_shape)
        return Sample(slots, seen[0], *step, seen[1])

    def weights(self, slots: np.ndarray, correction: float) -> np.ndarray:
        """Importance weights for sampled slots, scaled so that each run's largest is 1."""
        priorities = self.trees[self.run, self.trees.shape[1] // 2 + slots]
        return (priorities.min(axis=1, keepdims=True) / priorities) ** correction

    def reprioritize(self, slots: np.ndarray, surprise: np.ndarray, power: float) -> None:
        priorities = (surprise.astype(float) + 1e-6) ** power
        self.top = np.maximum(self.top, priorities.max(axis=1))
        _reprioritize(self.trees, slots, priorities)
