"""A sum tree draws an item in proportion to its priority, in time that grows as log(items).

A tree is an array. Node i is the sum of nodes 2i and 2i + 1, so node 1 is the total. The items are
the leaves, which fill its second half.
"""

import numpy as np

from tdbook._core.jit import compiled
from tdbook._core.streams import uniform


def empty_trees(trees: int, items: int) -> np.ndarray:
    return np.zeros((trees, 2 << items.bit_length()))


@compiled
def set_priority(tree: np.ndarray, item: int, priority: float) -> None:
    node = len(tree) // 2 + item
    tree[node] = priority
    while node > 1:
        node >>= 1
        tree[node] = tree[2 * node] + tree[2 * node + 1]


@compiled
def find(tree: np.ndarray, mass: float) -> int:
    """The item at which the running total of priorities passes `mass`."""
    node = 1
    while node < len(tree) // 2:
        node *= 2
        if mass >= tree[node] and tree[node + 1] > 0:
            mass -= tree[node]
            node += 1
    return node - len(tree) // 2


@compiled
def draw(trees: np.ndarray, rngs: np.ndarray, items: np.ndarray) -> None:
    """Fill in (trees, batch) items, with one from each of so many equal shares of a total."""
    batch = items.shape[1]
    for i in range(len(trees)):
        for b in range(batch):
            items[i, b] = find(trees[i], (b + uniform(rngs[i])) / batch * trees[i, 1])


@compiled
def set_priorities(trees: np.ndarray, items: np.ndarray, priorities: np.ndarray) -> None:
    """`items` and `priorities` are (trees, batch)."""
    for i in range(len(trees)):
        for b in range(items.shape[1]):
            set_priority(trees[i], items[i, b], priorities[i, b])
