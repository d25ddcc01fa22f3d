"""Where a chain of states can lead, and what it adds up to on the way."""

from typing import NamedTuple

import numpy as np

from tdbook._core.jit import compiled, plain

WORTH_COMPILING = 200_000  # edges
LARGEST_DENSE = 600  # states


class Edges(NamedTuple):
    """Edge i goes from `here[i]` to `there[i]` with `chance[i]`. Parallel edges add up."""

    here: np.ndarray
    there: np.ndarray
    chance: np.ndarray

    def backwards(self) -> Edges:
        return Edges(self.there, self.here, self.chance)


@compiled
def _search(
    first: np.ndarray, there: np.ndarray, found: np.ndarray, waiting: np.ndarray, count: int
) -> None:
    while count:
        count -= 1
        node = waiting[count]
        for edge in range(first[node], first[node + 1]):
            if not found[there[edge]]:
                found[there[edge]] = True
                waiting[count] = there[edge]
                count += 1


def reachable(chain: Edges, sources: np.ndarray) -> np.ndarray:
    """Which states some path reaches from those where `sources` is true."""
    first = np.r_[0, np.bincount(chain.here, minlength=len(sources)).cumsum()]
    there = chain.there[np.argsort(chain.here, kind="stable")]
    found = sources.copy()
    waiting = np.argsort(~sources, kind="stable")
    search = _search if len(there) > WORTH_COMPILING else plain(_search)
    search(first, there, found, waiting, int(sources.sum()))
    return found


def discounted_sums(chain: Edges, reward: np.ndarray, gamma: float) -> np.ndarray:
    """The solution of v = reward + gamma P v. Small chains need no SciPy."""
    n = len(reward)
    if n <= LARGEST_DENSE:
        moves = np.bincount(chain.here * n + chain.there, chain.chance, n * n).reshape(n, n)
        return np.linalg.solve(np.eye(n) - gamma * moves, reward)
    from scipy import sparse
    from scipy.sparse.linalg import spsolve

    moves = sparse.csc_array((chain.chance, (chain.here, chain.there)), shape=(n, n))
    return spsolve((sparse.eye_array(n) - gamma * moves).tocsc(), reward)
