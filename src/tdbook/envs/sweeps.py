"""Optimal values of a large problem, by Gauss-Seidel sweeps that spread outward from its ends.

A linear solve grows faster than its map, and so does sweeping the whole map. Here a state is due
for an update only when a successor has changed, and the nearest such states are swept as a band.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tdbook._core.jit import compiled
from tdbook.envs.mdp import FiniteMDP

ACCURACY = 1e-10  # the proven error, as a share of the largest value
SETTLED = 1e-14  # a smaller change than this share of a value is not made
MOST_UPDATES = 500  # of each state on average, after which solving would have been quicker
BAND = 20  # how many states are swept together, in multiples of the root of their number


class _Rows(NamedTuple):
    """Row i of a sparse matrix has the columns `columns[first[i] : first[i + 1]]`."""

    first: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, matrix: Any) -> "_Rows":  # unsigned, to spare a test for negative indices
        index = f"u{matrix.indices.itemsize}"
        return cls(matrix.indptr.view(index), matrix.indices.view(index), matrix.data)


@compiled
def _best_value(state: int, reward: np.ndarray, moves: _Rows, gamma: float, v: np.ndarray) -> float:
    best, n_actions = -np.inf, reward.shape[1]
    for action in range(n_actions):
        onward, stay, pair = 0.0, 0.0, state * n_actions + action
        for k in range(moves.first[pair], moves.first[pair + 1]):
            if moves.columns[k] == state:
                stay += moves.values[k]
            else:
                onward += moves.values[k] * v[moves.columns[k]]
        # Solved for staying put, so that a wall does not slow the sweeps.
        value = reward[state, action] + gamma * onward
        best = max(best, value / max(1 - gamma * stay, 0.0) if stay else value)
    return best


@compiled
def _pass_outward(
    reward: np.ndarray,
    moves: _Rows,
    before: _Rows,
    gamma: float,
    v: np.ndarray,
    due: np.ndarray,
    budget: int,
) -> int:
    """Sweep the nearest states that are due, until none is. Returns how many updates are left.

    States are numbered outward. Those that fall due far behind the band wait for the next pass.
    """
    n, band, back = len(v), int(BAND * math.sqrt(len(v))), 0
    while back < n and budget > 0:
        state, back, updates = back, n, 0
        while state < n and updates < band:
            if due[state]:
                value = _best_value(state, reward, moves, gamma, v)
                if abs(value - v[state]) > SETTLED * abs(value):
                    v[state] = value
                    for k in range(before.first[state], before.first[state + 1]):
                        affected = np.int64(before.columns[k]).item()
                        due[affected] = True
                        if affected > state - band:
                            back = min(back, affected)
                due[state], updates = False, updates + 1
            state += 1
        back, budget = min(back, state), budget - updates
    return budget


def _predecessors(moves: Any, n_actions: int) -> Any:
    """A row for each column of `moves`, of the states that lead there."""
    from scipy import sparse

    edges = np.ones(moves.nnz, bool), moves.indices, moves.indptr[::n_actions]
    forwards = sparse.csr_array(edges, (moves.shape[0] // n_actions, moves.shape[1]), copy=True)
    forwards.sum_duplicates()
    return forwards.T.tocsr()


def _outward(mdp: FiniteMDP) -> np.ndarray:
    """The states from which an episode can end, by the fewest steps that it takes."""
    from scipy.sparse.csgraph import dijkstra

    last = np.flatnonzero(mdp.end_probability.any(axis=1))
    graph = _predecessors(mdp.transitions, mdp.n_actions)
    steps = dijkstra(graph, indices=last, unweighted=True, min_only=True)
    return steps.argsort(kind="stable")[: np.isfinite(steps).sum()]


def _least_cost(mdp: FiniteMDP) -> tuple[float, float]:
    """A cost and a prize, such that each step pays at most the prize if it ends, less the cost."""
    reward, end = mdp.expected_reward, mdp.end_probability
    cost = -reward.max(where=mdp.legal & (end == 0), initial=-1.0)
    return cost, ((reward[end > 0] + cost) / end[end > 0]).max(initial=0.0)


def swept_values(mdp: FiniteMDP, gamma: float) -> np.ndarray | None:
    """v*, or None if sweeps do not soon come within `ACCURACY` of it, or could not prove that."""
    cost, prize = _least_cost(mdp)
    if gamma == 1 and cost <= 0:
        return None
    order, endless = _outward(mdp), mdp.live.copy()
    endless[order] = False
    if gamma < 1:
        order = np.r_[order, np.flatnonzero(endless)]
    place = np.full(mdp.n_states, -1, np.int32)
    place[order] = range(len(order))
    moves = mdp.transitions[(order[:, None] * mdp.n_actions + np.arange(mdp.n_actions)).ravel()]
    moves.indices = place[moves.indices]
    if min(moves.indices.min(initial=0), place[mdp.start > 0].min()) < 0:
        return None  # with no discount, an episode can reach a state from which none ends
    moves = type(moves)((moves.data, moves.indices, moves.indptr), (moves.shape[0], len(order)))
    reward = np.where(mdp.legal[order], mdp.expected_reward[order], -np.inf)

    # From below, so that no action looks good for leading where the sweeps have not yet been.
    lowest = min(mdp.expected_reward.min(), 0) * (len(order) if gamma == 1 else 1 / (1 - gamma))
    v, before = np.full(len(order), float(lowest)), _predecessors(moves, mdp.n_actions)
    due, budget = np.ones(len(v), bool), MOST_UPDATES * len(v)
    while due.any() and budget > 0:
        budget = _pass_outward(reward, _Rows.of(moves), _Rows.of(before), gamma, v, due, budget)

    # The error is at most the largest Bellman error, once for each step that can lie ahead.
    gap = np.abs((reward + gamma * (moves @ v).reshape(reward.shape)).max(axis=1) - v).max()
    steps = (np.abs(v).max() + prize) / cost + 1 if gamma == 1 else 1 / (1 - gamma)
    if not gap * steps <= ACCURACY * np.abs(v).max():
        return None
    return np.where(place >= 0, v[place], np.where(mdp.live, np.nan, 0.0))
