"""A replay buffer that holds every frame once.

Each copy of the environment has a row of slots, which is written round and round. Slot i holds an
observation and the step taken from it, and slot i + 1 holds what was seen next. An episode's last
observation has a slot of its own with no step. Stacks of frames are put together as they are read.
"""

import math
from typing import NamedTuple

import numpy as np

from tdbook._core.jit import compiled
from tdbook._core.streams import integer
from tdbook.deep.tasks.spaces import Space
from tdbook.envs.copies import Step

NO_STEP, GOES_ON, TERMINAL = range(3)  # a slot's flag


class Window(NamedTuple):
    """Consecutive steps, each as (time, runs, batch). It may run on into another episode."""

    actions: np.ndarray
    rewards: np.ndarray
    real: np.ndarray  # False for an episode's last observation, and for the present
    terminated: np.ndarray


def slot_type(space: Space) -> np.dtype:
    """A slot's parts lie together, so that reading them misses the cache once."""
    step = [("reward", np.float32), ("action", np.int32), ("flag", np.int32), ("age", np.int32)]
    return np.dtype([*step, ("frame", space.dtype, (math.prod(space.shape),))], align=True)


def spare_slots(space: Space) -> int:
    """Those around the one being written, which hold no step that can be replayed."""
    return space.frames + 2


def buffer_bytes(space: Space, slots: int) -> int:
    return slots * (slot_type(space).itemsize + space.n_actions * space.masked)


class ReplayBuffer:
    """A place in it is a row and a slot. Slots past the end of a row go round to its start."""

    STATE = ("written", "filled", "legal")
    GROWING = ("legal",)

    def __init__(self, space: Space, capacity: int, first: np.ndarray) -> None:
        rows = len(first)
        self.space = space
        self.capacity = capacity
        self.slots = np.zeros((rows, capacity), slot_type(space))
        self.slots["frame"][:, 0] = first.reshape(rows, -1)[:, -math.prod(space.shape) :]
        self.legal = np.ones((rows, capacity, space.n_actions), bool) if space.masked else None
        self.written = np.zeros(rows, np.int64)
        self.rows = np.arange(rows)

    @property
    def present(self) -> np.ndarray:
        """Each row's slot for the step that comes next."""
        return self.written % self.capacity

    def add(self, actions: np.ndarray, step: Step, upcoming: np.ndarray) -> None:
        """Store one step of each copy. Where an episode ended, `upcoming` begins the next."""
        if self.legal is not None and step.legal is not None:
            self.legal[self.rows, (self.written + 1) % self.capacity] = step.legal
        _write(
            self.slots,
            self.written,
            self.space.frames,
            actions,
            step.observation.reshape(len(actions), -1),
            step.reward,
            step.terminated,
            step.truncated,
            upcoming.reshape(len(actions), -1),
        )

    def interrupt(self, upcoming: np.ndarray) -> None:
        """Begin new episodes: add a step that cuts the old ones short, and then strike it out."""
        here = self.present
        cut = np.ones(len(upcoming), bool)
        self.add(np.zeros(len(cut), np.int64), Step(upcoming, 0.0 * cut, ~cut, cut), upcoming)
        self.slots["flag"][self.rows, here] = NO_STEP

    def draw(self, rngs: np.ndarray, count: int) -> np.ndarray:
        """So many slots of each row that hold a step, all equally likely, as (rows, count)."""
        drawn = np.empty((len(rngs), count), np.int64)
        _draw_uniformly(self.slots, self.written, rngs, drawn)
        return drawn

    def window(self, rows: np.ndarray, starts: np.ndarray, n: int) -> Window:
        """The n steps that begin at each of these places, which are (runs, batch)."""
        shape = (n, *starts.shape)
        window = Window(
            actions=np.empty(shape, np.int64),
            rewards=np.empty(shape, np.float32),
            real=np.empty(shape, bool),
            terminated=np.empty(shape, bool),
        )
        _read_steps(self.slots, rows, starts, *window)
        return window

    def observations(self, rows: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """What was seen at each slot of (runs, ..., batch), in the rows of (runs, batch)."""
        space = self.space
        by_time = slots.reshape(len(rows), -1, rows.shape[1])
        shape = (*by_time.shape, space.frames, math.prod(space.shape))
        frames: np.ndarray = np.empty(shape, space.dtype)
        _read_frames(self.slots, rows, by_time, frames)
        return frames.reshape(*slots.shape, *space.stacked_shape)

    def legal_actions(self, rows: np.ndarray, slots: np.ndarray) -> np.ndarray | None:
        """The actions allowed at these places, or None if all always are."""
        return None if self.legal is None else self.legal[rows, slots % self.capacity]

    @property
    def filled(self) -> np.ndarray:
        """The part that has been written, which is all that a checkpoint keeps."""
        return self.slots[:, : self.written.max() + 1]

    @filled.setter
    def filled(self, saved: np.ndarray) -> None:
        if saved.shape == self.slots.shape:  # taken over, since a copy might not fit in memory
            self.slots = saved.view(self.slots.dtype)
        elif self.written.max() < saved.shape[1]:
            self.slots[:, : saved.shape[1]] = saved
        else:
            raise ValueError("its replay buffer has filled, so it cannot take another size")


@compiled
def _write(
    slots: np.ndarray,
    written: np.ndarray,
    stack: int,
    actions: np.ndarray,
    seen: np.ndarray,
    reward: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    upcoming: np.ndarray,
) -> None:
    rows, capacity = slots.shape
    for row in range(rows):
        taken = slots[row, written[row] % capacity]
        taken.action = actions[row]
        taken.reward = reward[row]
        taken.flag = TERMINAL if terminated[row] else GOES_ON
        for restart in range(1 + (terminated[row] | truncated[row])):
            written[row] += 1
            new = slots[row, written[row] % capacity]
            new.age = 0 if restart else taken.age + 1
            frames = upcoming if restart else seen
            for i in range(new.frame.size):
                new.frame[i] = frames[row, i - new.frame.size]  # the newest frame of the stack
            for ahead in range(stack):  # the oldest steps may look back at the frame just replaced
                slots[row, (written[row] + ahead) % capacity].flag = NO_STEP


@compiled
def _draw_uniformly(
    slots: np.ndarray, written: np.ndarray, rngs: np.ndarray, drawn: np.ndarray
) -> None:
    rows, count = drawn.shape
    for row in range(rows):
        filled = min(written[row], slots.shape[1])
        for b in range(count):
            drawn[row, b] = integer(rngs[row], filled)
        misses = 0
        for b in range(count):  # in a loop of its own, the waits for memory overlap
            misses += slots[row, drawn[row, b]].flag == NO_STEP
        for b in range(count if misses else 0):
            while slots[row, drawn[row, b]].flag == NO_STEP:
                drawn[row, b] = integer(rngs[row], filled)


@compiled
def _wrapped(slot: int, capacity: int) -> int:
    return slot if slot < capacity else slot % capacity  # a division is slow, and rarely needed


@compiled
def _read_steps(
    slots: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
    real: np.ndarray,
    terminated: np.ndarray,
) -> None:
    n, runs, batch = actions.shape
    for run in range(runs):
        for t in range(n):
            for b in range(batch):
                step = slots[np.uintp(rows[run, b]), _wrapped(starts[run, b] + t, slots.shape[1])]
                actions[t, run, b] = step.action
                rewards[t, run, b] = step.reward
                real[t, run, b] = step.flag != NO_STEP
                terminated[t, run, b] = step.flag == TERMINAL


@compiled
def _read_frames(
    slots: np.ndarray, rows: np.ndarray, places: np.ndarray, frames: np.ndarray
) -> None:
    runs, times, batch, stack, _ = frames.shape
    for run in range(runs):
        for t in range(times):
            for back in range(stack):
                for b in range(batch):
                    row = np.uintp(rows[run, b])  # unsigned, to spare a test of its sign
                    slot = _wrapped(places[run, t, b], slots.shape[1])
                    if back:  # an episode's first frame fills the gap before it
                        slot -= min(back, np.int64(slots[row, slot].age).item())
                    frame = slots[row, slot].frame
                    for i in range(frame.size):
                        frames[run, t, b, np.uintp(stack - 1 - back), i] = frame[i]
