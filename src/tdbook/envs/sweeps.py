"""Optimal values of a large problem, by Gauss-Seidel sweeps that spread outward from its ends.

A linear solve grows faster than its map, and so does sweeping the whole map. Here a state is due
for an update only when a successor has changed, and the nearest such states are swept as a band.

Sweeps are slow where the best policy lingers, as in a nook among cliffs whose safe way out takes
several slips in a row. Then they only improve the policy, and linear solves find its values.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tdbook._core.jit import compiled
from tdbook.envs.graphs import Edges, discounted_sums
from tdbook.envs.mdp import FiniteMDP

ACCURACY = 1e-10  # the proven error, as a share of the largest value
SETTLED = 1e-14  # a smaller change than this share of a value is not made
BAND = 20  # how many states are swept together, in multiples of the root of their number
LEAK = 1e-12  # a chance of ending at each step, so that a policy that loops can be solved too
MOST_SOLVES = 50

# Updates of each state, on average.
MOST_UPDATES = 500  # in all, after which solving would have been quicker
LONG_PASS = 250  # in one pass, before the first solve
SHORT_PASS = 40  # between two solves


class _Rows(NamedTuple):
    """Row i of a sparse matrix has the columns `columns[first[i] : first[i + 1]]`."""

    first: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, matrix: Any) -> _Rows:  # unsigned, to spare a test for negative indices
        index = f"u{matrix.indices.itemsize}"
        return cls(matrix.indptr.view(index), matrix.indices.view(index), matrix.data)


@compiled
def _best_value(state: int, reward: np.ndarray, moves: _Rows, gamma: float, v: np.ndarray) -> float:
    best = -np.inf
    n_actions = reward.shape[1]
    for action in range(n_actions):
        onward = stay = 0.0
        pair = state * n_actions + action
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
    allowance: int,
) -> float:
    """Sweep the nearest states that are due, until none is. Returns the updates made a state.

    States are numbered outward. Those that fall due far behind the band wait for the next pass.
    The band moves on by a state for every `allowance` updates, even if it has not settled.
    """
    n = len(v)
    band = int(BAND * math.sqrt(n))
    back = total = 0
    while back < n:
        state = back
        back = n
        updates = 0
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
                due[state] = False
                updates += 1
            state += 1
        total += updates
        back = max(min(back, state), total // allowance - band)
    return total / n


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
    reward = mdp.expected_reward
    end = mdp.end_probability
    cost = -reward.max(where=mdp.legal & (end == 0), initial=-1.0)
    return cost, ((reward[end > 0] + cost) / end[end > 0]).max(initial=0.0)


def _settle(
    reward: np.ndarray, moves: Any, gamma: float, cost: float, prize: float
) -> np.ndarray | None:
    """v* of states that are numbered outward, or None if it is not soon found."""
    n, n_actions = reward.shape
    problem = reward, _Rows.of(moves), _Rows.of(_predecessors(moves, n_actions)), gamma
    # From below, so that no action looks good for leading where the sweeps have not yet been.
    lowest = reward.min(where=reward > -np.inf, initial=0.0)
    v = np.full(n, lowest * (n if gamma == 1 else 1 / (1 - gamma)))
    due = np.ones(n, bool)

    spent = 0.0
    while due.any() and spent < MOST_UPDATES:
        updates = _pass_outward(*problem, v, due, LONG_PASS)
        spent += updates
        if updates > 0.9 * LONG_PASS:  # hurried to the last, as the next pass would be
            break

    for _ in range(MOST_SOLVES):
        q = reward + gamma * (moves @ v).reshape(reward.shape)
        greedy = np.arange(n) * n_actions + q.argmax(axis=1)
        errors = q.take(greedy) - v
        gap = np.abs(errors).max()
        largest = np.abs(v).max()
        # The error is at most the largest Bellman error, once for each step that can lie ahead.
        steps = (largest + prize) / cost + 1 if gamma == 1 else 1 / (1 - gamma)
        if gap * steps <= ACCURACY * largest:
            return v

        # The greedy policy's values are v, plus the Bellman errors that it meets on its way.
        taken = moves[greedy].tocoo()
        change = discounted_sums(
            Edges(taken.row, taken.col, taken.data), errors, gamma * (1 - LEAK)
        )
        v += change
        if gap <= SETTLED * largest:
            # No action is better, which is policy iteration's own test. Rounding bars a proof.
            return v if LEAK * steps * np.abs(change).max() <= ACCURACY * largest else None
        due.fill(True)
        _pass_outward(*problem, v, due, SHORT_PASS)
    return None


def swept_values(mdp: FiniteMDP, gamma: float) -> np.ndarray | None:
    """v*, or None if it is not soon found, or if nothing bounds the length of an episode."""
    cost, prize = _least_cost(mdp)
    if gamma == 1 and cost <= 0:
        return None
    order = _outward(mdp)
    if gamma < 1:
        endless = mdp.live.copy()
        endless[order] = False
        order = np.r_[order, np.flatnonzero(endless)]
    place = np.full(mdp.n_states, -1, np.int32)
    place[order] = range(len(order))
    moves = mdp.transitions[(order[:, None] * mdp.n_actions + np.arange(mdp.n_actions)).ravel()]
    moves.indices = place[moves.indices]
    if min(moves.indices.min(initial=0), place[mdp.start > 0].min()) < 0:
        return None  # with no discount, an episode can reach a state from which none ends
    moves = type(moves)((moves.data, moves.indices, moves.indptr), (moves.shape[0], len(order)))
    reward = np.where(mdp.legal[order], mdp.expected_reward[order], -np.inf)

    v = _settle(reward, moves, gamma, cost, prize)
    if v is None:
        return None
    return np.where(place >= 0, v[place], np.where(mdp.live, np.nan, 0.0))


@compiled
def _improve(
    reward: np.ndarray,
    moves: _Rows,
    gamma: float,
    v: np.ndarray,
    policy: np.ndarray,
    order: np.ndarray,
    margin: float,
) -> bool:
    changed = False
    n_actions = reward.shape[1]
    for state in order:
        for action in range(n_actions):
            pair = state * n_actions + action
            value = reward[state, action]
            for k in range(moves.first[pair], moves.first[pair + 1]):
                value += gamma * moves.values[k] * v[moves.columns[k]]
            if value > v[state] + margin:
                changed = changed or policy[state, action] < 1
                v[state] = value
                for other in range(n_actions):
                    policy[state, other] = other == action
    return changed


def improve(
    mdp: FiniteMDP,
    policy: np.ndarray,
    v: np.ndarray,
    gamma: float,
    order: np.ndarray,
    margin: float,
) -> bool:
    """Switch the policy, whose values are v, to actions that gain over `margin`. Says if any did.

    States are taken in `order` and v is raised on the way, so one sweep can carry a gain far.
    """
    reward = np.where(mdp.legal, mdp.expected_reward, -np.inf)
    return _improve(reward, _Rows.of(mdp.transitions), gamma, v, policy, order, margin)
