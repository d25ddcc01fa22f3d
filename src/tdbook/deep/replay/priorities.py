"""Prioritized replay (Schaul et al., 2016), of single steps or of sequences."""

import numpy as np

from tdbook._core.jit import compiled
from tdbook.deep.replay import sum_tree
from tdbook.deep.replay.buffer import NO_STEP, ReplayBuffer
from tdbook.deep.replay.sum_tree import set_priority


def importance_weights(priorities: np.ndarray, beta: float) -> np.ndarray:
    """The weights for a batch, along the last axis, scaled so that the largest is 1."""
    return (priorities.min(axis=-1, keepdims=True) / priorities) ** beta


class Priorities:
    """A priority for each item of a buffer, in a sum tree for every `rows_a_tree` of its rows.

    An item starts every `stride` slots. It needs the `span` slots after its first, and is dropped
    when the writing comes within `reach` of that first. The defaults make items of single steps.
    """

    STATE = ("leaves", "top", "followed")
    GROWING = ("leaves",)

    def __init__(
        self, buffer: ReplayBuffer, reach: int, rows_a_tree: int = 1, stride: int = 1, span: int = 0
    ) -> None:
        self.buffer = buffer
        self.rows_a_tree = rows_a_tree
        self.stride = stride
        self.span = span
        self.reach = reach
        self.items_a_row = buffer.capacity // stride
        self.items = rows_a_tree * self.items_a_row  # in a tree
        self.trees = sum_tree.empty_trees(len(buffer.rows) // rows_a_tree, self.items)
        self.top = np.ones(len(self.trees))  # the highest priority so far
        self.followed = buffer.written.copy()
        self._tree = np.arange(len(self.trees))[:, None]

    def follow(self) -> None:
        """List the items that the buffer has just completed, and drop those about to be lost."""
        buffer = self.buffer
        layout = self.rows_a_tree, self.items_a_row, self.stride, self.span, self.reach
        _follow(self.trees, self.top, buffer.slots, self.followed, buffer.written, *layout)

    def draw(self, rngs: np.ndarray, count: int) -> np.ndarray:
        """So many items of each tree, as (trees, count)."""
        items = np.empty((len(self.trees), count), np.int64)
        sum_tree.draw(self.trees, rngs, items)
        return items

    def places(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The row and the first slot of each item."""
        row, start = np.divmod(items, self.items_a_row)
        return self._tree * self.rows_a_tree + row, start * self.stride

    def weights(self, items: np.ndarray, runs: int, beta: float) -> np.ndarray:
        """Importance weights, (runs, batch). A run's trees each give an equal share of a batch."""
        chances = self.trees[self._tree, self.trees.shape[1] // 2 + items]
        if len(self.trees) > runs:
            chances = chances / self.trees[:, 1:2]
        return importance_weights(chances.reshape(runs, -1), beta)

    def update(self, items: np.ndarray, errors: np.ndarray, power: float) -> None:
        priorities = (errors.reshape(items.shape).astype(float) + 1e-6) ** power
        self.top = np.maximum(self.top, priorities.max(axis=1))
        sum_tree.set_priorities(self.trees, items, priorities)

    @property
    def leaves(self) -> np.ndarray:
        """Every item's priority, as (rows, items)."""
        first = self.trees.shape[1] // 2
        return self.trees[:, first : first + self.items].reshape(-1, self.items_a_row)

    @leaves.setter
    def leaves(self, priorities: np.ndarray) -> None:
        by_tree = np.array(priorities).reshape(len(self.trees), self.items)
        items = np.tile(np.arange(self.items), (len(self.trees), 1))
        sum_tree.set_priorities(self.trees, items, by_tree)


@compiled
def _follow(
    trees: np.ndarray,
    top: np.ndarray,
    slots: np.ndarray,
    followed: np.ndarray,
    written: np.ndarray,
    rows_a_tree: int,
    items_a_row: int,
    stride: int,
    span: int,
    reach: int,
) -> None:
    for row in range(len(written)):
        tree = row // rows_a_tree
        first = row % rows_a_tree * items_a_row
        for head in range(followed[row] + 1, written[row] + 1):
            lost = head + reach
            if lost % stride == 0:
                set_priority(trees[tree], first + lost // stride % items_a_row, 0.0)
            whole = head - span - 1
            has_steps = span > 0 or slots[row, whole % slots.shape[1]].flag != NO_STEP
            if whole >= 0 and whole % stride == 0 and has_steps:
                # At the highest priority, so that it is soon replayed.
                set_priority(trees[tree], first + whole // stride % items_a_row, top[tree])
        followed[row] = written[row]
