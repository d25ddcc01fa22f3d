"""Dynamic programming on a known model: the yardstick for every learner.

A policy is None for the uniform one; an array with an action's number for each state, or a
probability for each state and action; or a dictionary or function that takes a state to an action,
or to {action: probability}. Arrays have a row for each state, and `mdp.table` labels them.

In a table of action values an illegal action has -inf, and a state with no actions has
zeros. With gamma = 1 the optimum is over policies that end, and a state that no episode
reaches and from which none could end has the value NaN. Time limits play no part.
"""

from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from tdbook._core import checks
from tdbook._core.jit import COMPILING
from tdbook.envs.graphs import LARGEST_DENSE, Edges, discounted_sums, reachable
from tdbook.envs.mdp import FiniteMDP
from tdbook.envs.policies import Policy, probabilities
from tdbook.envs.sweeps import swept_values
from tdbook.envs.world import Finite

__all__ = [
    "policy_v",
    "policy_q",
    "optimal_q",
    "best_soft_q",
    "start_value",
    "epsilon_greedy",
    "greedy",
    "greedy_path",
]

TIE = 1e-12  # action values closer than this, relatively, count as equal
_SWEEPS_BETWEEN_SOLVES = 60
_WORTH_SWEEPING = 10_000  # states
_WORTH_A_MATRIX = 8000  # outcomes


def blank_q(mdp: Finite, initial: float = 0.0) -> np.ndarray:
    return np.where(mdp.legal, initial, np.where(mdp.live, -np.inf, 0.0)[:, None])


def epsilon_greedy(q: ArrayLike, epsilon: float) -> np.ndarray:
    """The probabilities of the epsilon-greedy policy on q. Tied actions share alike."""
    epsilon = checks.fraction("epsilon", epsilon)
    values = np.asarray(q, dtype=float)
    if np.isnan(values).all(axis=(-1, -2) if values.ndim > 1 else -1).any():
        raise ValueError("q is NaN: a run that diverged has no greedy policy")
    legal = values != -np.inf
    values = np.where(np.isnan(values), -np.finfo(float).max / 2, values)
    top = values.max(axis=-1, keepdims=True)
    best = values >= top - TIE * np.abs(top)
    share = [chosen / chosen.sum(axis=-1, keepdims=True) for chosen in (legal, best)]
    return epsilon * share[0] + (1 - epsilon) * share[1]


def greedy(q: ArrayLike) -> np.ndarray:
    """The probabilities of the greedy policy on q. Tied actions share alike."""
    return epsilon_greedy(q, 0.0)


def expected_next(mdp: FiniteMDP, v: np.ndarray) -> np.ndarray:
    """The sum over s' of p(s' | s, a) v(s'), as (states, actions). Small problems need no SciPy."""
    if mdp.n_states > LARGEST_DENSE or len(mdp.pair) > _WORTH_A_MATRIX:
        return (mdp.transitions @ v).reshape(mdp.legal.shape)
    terms = np.where(mdp.terminated, 0.0, mdp.probability * v[mdp.next_state])
    return np.bincount(mdp.pair, terms, mdp.legal.size).reshape(mdp.legal.shape)


def backup(mdp: FiniteMDP, v: np.ndarray, gamma: float) -> np.ndarray:
    """q(s, a) = r(s, a) + gamma * sum over s' of p(s' | s, a) v(s')."""
    return mdp.expected_reward + gamma * expected_next(mdp, v)


def look_ahead(mdp: FiniteMDP, v: np.ndarray, gamma: float) -> np.ndarray:
    """Each action's value if `v` follows it, or -inf if it is illegal."""
    return blank_q(mdp) + backup(mdp, v, gamma)


def _solve(mdp: FiniteMDP, policy: np.ndarray, gamma: float) -> np.ndarray:
    """Solve v = r + gamma P v, for the states where that has an answer."""
    chain = mdp.chain(policy)
    reward = (policy * mdp.expected_reward).sum(axis=1)
    if gamma == 1 and (endless := mdp.live & ~mdp.can_end(policy)).any():
        unknown = reachable(chain.backwards(), endless)
        rest = Edges(*(column[~unknown[chain.here]] for column in chain))
        return np.where(unknown, np.nan, discounted_sums(rest, reward, gamma))
    return discounted_sums(chain, reward, gamma)


def policy_v(mdp: FiniteMDP, policy: Policy = None, *, gamma: float) -> np.ndarray:
    """The value of each state under a policy."""
    table = probabilities(mdp, policy)
    if checks.fraction("gamma", gamma) == 1:
        mdp.require_an_end(table)
    return _solve(mdp, table, gamma)


def policy_q(mdp: FiniteMDP, policy: Policy = None, *, gamma: float) -> np.ndarray:
    """The value of each action under a policy, as (states, actions)."""
    return look_ahead(mdp, policy_v(mdp, policy, gamma=gamma), gamma)


def start_value(
    mdp: FiniteMDP, policy: Policy = None, *, gamma: float, horizon: int | None = None
) -> float:
    """A policy's expected return from the start, over the first `horizon` steps if given."""
    if horizon is None:
        v = policy_v(mdp, policy, gamma=gamma)
    else:
        table = probabilities(mdp, policy)
        gamma = checks.fraction("gamma", gamma)
        v = np.zeros(mdp.n_states)
        for _ in range(checks.count("horizon", horizon)):
            v = (table * backup(mdp, v, gamma)).sum(axis=1)
    return float(mdp.start[mdp.start > 0] @ v[mdp.start > 0])


def _shortest_way_out(mdp: FiniteMDP) -> np.ndarray:
    """A first policy that heads for an end wherever there is one, by likely and cheap steps."""
    from scipy import sparse
    from scipy.sparse.csgraph import dijkstra

    state, action = np.divmod(mdp.pair, mdp.n_actions)
    there = np.where(mdp.terminated, mdp.n_states, mdp.next_state)
    price = np.maximum(-mdp.expected_reward.ravel()[mdp.pair], 0)
    cost = (price / max(price.max(), 1e-300) + 1e-6) / mdp.probability
    # A node for each outcome, so that parallel edges between two states are not summed.
    node = mdp.n_states + 1 + np.arange(len(cost))
    size = mdp.n_states + 1 + len(cost)
    ends = (np.r_[there, node].astype(np.int32), np.r_[node, state].astype(np.int32))
    backwards = sparse.csr_array((np.r_[cost, cost], ends), shape=(size, size))
    via = dijkstra(backwards, indices=mdp.n_states, return_predecessors=True)[1][: mdp.n_states]
    return np.where(via > 0, action[np.maximum(via - node[0], 0)], mdp.legal.argmax(axis=1))


def best_soft_q(mdp: FiniteMDP, epsilon: float, *, gamma: float) -> np.ndarray:
    """The action values of the best policy that explores with probability epsilon.

    That policy is epsilon-greedy on them. Found by policy iteration, with cheap sweeps between
    the linear solves to carry each improvement further.
    """
    epsilon = checks.fraction("epsilon", epsilon)
    uniform = probabilities(mdp, None)
    if checks.fraction("gamma", gamma) == 1:
        mdp.require_an_end(uniform)
    barred = blank_q(mdp)
    chosen = _shortest_way_out(mdp)
    defined = None
    first_pairs = np.arange(mdp.n_states) * mdp.n_actions
    for _ in range(100 + mdp.n_states):
        v = _solve(mdp, epsilon * uniform + (1 - epsilon) * probabilities(mdp, chosen), gamma)
        defined = np.isfinite(v) if defined is None else defined
        if (infinite := defined & np.isnan(v)).any():
            raise ValueError(
                f"with gamma = 1 the value of {mdp.describe(int(infinite.argmax()))} is infinite, "
                "since a loop pays a positive reward: use gamma < 1"
            )
        # Changing only for a clear gain means that no policy comes twice, so this ends.
        margin = TIE * np.abs(v[defined]).max()
        for sweep in range(_SWEEPS_BETWEEN_SOLVES):
            q = backup(mdp, v, gamma)
            legal_q = q + barred
            v = q.take(first_pairs + chosen)
            better = np.flatnonzero(reduce(np.maximum, legal_q.T) > v + margin)
            if sweep == 0 and not len(better):
                return legal_q
            chosen[better] = legal_q[better].argmax(axis=1)
            v[better] = q[better, chosen[better]]
            if epsilon:
                v = (1 - epsilon) * v + epsilon * np.einsum("sa,sa->s", uniform, q)
    raise ArithmeticError("policy iteration did not settle: the values are too large to compare")


def optimal_q(mdp: FiniteMDP, gamma: float) -> np.ndarray:
    """The optimal action values q*, as (states, actions).

    A large problem is swept, with linear solves where sweeps are slow, until its error is provably
    under 1e-10 of the largest value or no action improves on its policy. Where that fails, and on
    small problems, it is solved by policy iteration.
    """
    gamma = checks.fraction("gamma", gamma)
    large = COMPILING and mdp.n_states >= _WORTH_SWEEPING
    if large and (v := swept_values(mdp, gamma)) is not None:
        return look_ahead(mdp, v, gamma)
    return best_soft_q(mdp, 0.0, gamma=gamma)


def greedy_path(mdp: FiniteMDP, q: np.ndarray) -> list[int] | None:
    """The states that q's first-best actions and their likeliest outcomes visit, start to end.

    None if that walk goes round in a loop.
    """
    if np.shape(q) != mdp.legal.shape:
        raise ValueError(
            f"q must have the shape {mdp.legal.shape}, got {np.shape(q)}: for many runs, pick one"
        )
    actions = greedy(q).argmax(axis=1)
    path = [int(mdp.start.argmax())]
    for _ in range(mdp.n_states):
        pair = path[-1] * mdp.n_actions + actions[path[-1]]
        first, last = np.searchsorted(mdp.pair, [pair, pair + 1])
        outcome = first + mdp.probability[first:last].argmax()
        path.append(int(mdp.next_state[outcome]))
        if mdp.terminated[outcome]:
            return path
    return None
