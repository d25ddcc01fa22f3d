"""A finite Markov decision process as arrays, and sampling from it in compiled code."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from tdbook import checks
from tdbook.jit import compiled
from tdbook.streams import normal, pick

DEFAULT_STEP_LIMIT = 10_000


class Outcome(NamedTuple):
    """One thing that can follow an action. `noise` is the reward's standard deviation."""

    state: int
    action: int
    probability: float
    next_state: int
    reward: float
    terminated: bool = False
    noise: float = 0.0


class World(NamedTuple):
    """An MDP in the form that compiled loops sample. Outcomes are sorted by state and action."""

    n_actions: int
    step_limit: int
    first: np.ndarray  # where each state-action pair's outcomes begin
    cumulative: np.ndarray
    next_state: np.ndarray
    reward: np.ndarray
    noise: np.ndarray
    terminated: np.ndarray
    start_states: np.ndarray
    start_cumulative: np.ndarray


@compiled
def reset(world: World, rng: np.ndarray) -> int:
    k = pick(rng, world.start_cumulative, 0, len(world.start_states) - 1)
    return np.int64(world.start_states[k]).item()


@compiled
def step(world: World, state: int, action: int, rng: np.ndarray) -> tuple[float, int, bool]:
    """Sample the reward, the next state, and whether the episode has terminated."""
    pair = np.uintp(state * world.n_actions + action)  # unsigned indices need no wrap-around test
    first, last = world.first[pair], world.first[pair + np.uintp(1)] - 1
    k = np.uintp(pick(rng, world.cumulative, first, last))
    reward = world.reward[k]
    if world.noise[k] > 0:
        reward += world.noise[k] * normal(rng)
    return reward, np.int64(world.next_state[k]).item(), world.terminated[k]


def reachable(edges: sparse.sparray, sources: np.ndarray) -> np.ndarray:
    """Which nodes some path reaches from the nodes where `sources` is true."""
    n = len(sources)
    rooted = sparse.vstack([edges, sparse.csr_array(sources[None].astype(float))], format="csr")
    rooted.resize((n + 1, n + 1))
    rooted.eliminate_zeros()
    found = np.zeros(n + 1, bool)
    found[breadth_first_order(rooted, n, return_predecessors=False)] = True
    return found[:n]


class FiniteMDP:
    """A problem with finitely many states and actions.

    `outcomes` holds rows of (state, action, probability, next_state, reward, terminated, noise),
    the last two optional. An action is legal in a state if it has outcomes there. `start` is a
    state, or a probability for each state. `time_limit` cuts an episode short: the episode is then
    truncated, not terminated.
    """

    def __init__(
        self,
        outcomes: Iterable[Sequence[float]] | np.ndarray,
        start: int | ArrayLike,
        *,
        n_states: int | None = None,
        time_limit: int | None = None,
    ) -> None:
        if not isinstance(outcomes, np.ndarray):
            outcomes = np.array([(*row, 0, 0)[:7] for row in outcomes], dtype=float)
        table = _checked(outcomes)
        state, action, next_state = (table[:, column].astype(np.int64) for column in (0, 1, 3))
        self.n_states = n_states or int(max(state.max(), next_state.max())) + 1
        self.n_actions = int(action.max()) + 1
        if max(state.max(), next_state.max()) >= self.n_states:
            raise ValueError(f"outcomes name a state beyond n_states = {self.n_states}")
        size = 64.0 * self.n_states * self.n_actions
        checks.fits_in_memory("this MDP", size, "number its states and actions from 0")
        self.pair = state * self.n_actions + action
        self.next_state = next_state
        self.probability, self.reward, self.noise = (table[:, i].copy() for i in (2, 4, 6))
        self.terminated = table[:, 5] != 0
        self.time_limit = None if time_limit is None else checks.count("time_limit", time_limit)
        self.legal = self._per_pair(np.ones(len(table))) > 0
        self.live = self.legal.any(axis=1)
        self.start = self._start_probabilities(start)
        self._check_consistency()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.n_states} states, {self.n_actions} actions)"

    def describe(self, state: int) -> str:
        """A state's name in error messages."""
        return f"state {state}"

    @cached_property
    def expected_reward(self) -> np.ndarray:
        """r(s, a), as (states, actions)."""
        return self._per_pair(self.probability * self.reward)

    @cached_property
    def end_probability(self) -> np.ndarray:
        """The chance that an action ends the episode, as (states, actions)."""
        return self._per_pair(self.probability * self.terminated)

    @cached_property
    def transitions(self) -> sparse.csr_array:
        """p(s' | s, a) for steps that go on, as a sparse (states * actions, states)."""
        on = ~self.terminated
        entries = (self.probability[on], (self.pair[on], self.next_state[on]))
        return sparse.csr_array(entries, shape=(self.legal.size, self.n_states))

    def chain(self, policy: np.ndarray) -> sparse.csr_array:
        """The state-to-state transition matrix under a policy of (states, actions)."""
        pairs = np.flatnonzero(policy)
        entries = (policy.ravel()[pairs], (pairs // self.n_actions, pairs))
        return sparse.csr_array(entries, shape=(self.n_states, policy.size)) @ self.transitions

    def can_end(self, policy: np.ndarray) -> np.ndarray:
        """The states from which the policy has some chance of ending the episode."""
        return reachable(self.chain(policy).T, (policy * self.end_probability).any(axis=1))

    def require_an_end(self, policy: np.ndarray) -> None:
        """With no discount, a return is defined only if every episode ends."""
        stuck = reachable(self.chain(policy), self.start > 0) & ~self.can_end(policy)
        if stuck.any():
            state = int(np.argmax(stuck * (1 + self.start)))
            raise ValueError(
                f"with gamma = 1 every episode must end, but no goal can be reached from "
                f"{self.describe(state)}: open a way there, or use gamma < 1"
            )

    def world(self, max_steps: int | None = None) -> World:
        """The arrays that compiled loops sample, with a step limit."""
        default = self.time_limit or DEFAULT_STEP_LIMIT
        limit = default if max_steps is None else checks.count("max_steps", max_steps)
        first = np.searchsorted(self.pair, np.arange(self.legal.size + 1))
        total = np.cumsum(self.probability)
        cumulative = total - (total - self.probability)[first[self.pair]]
        starts = np.flatnonzero(self.start)
        # Unsigned, so that the compiler knows that a state never indexes from the end.
        outcomes = (self.next_state.astype(np.uint32), self.reward, self.noise, self.terminated)
        beginnings = (starts.astype(np.uint32), np.cumsum(self.start[starts]))
        return World(self.n_actions, limit, first, cumulative, *outcomes, *beginnings)

    def _per_pair(self, values: np.ndarray) -> np.ndarray:
        sums = np.bincount(self.pair, values, self.n_states * self.n_actions)
        return sums.reshape(self.n_states, self.n_actions)

    def _start_probabilities(self, start: int | ArrayLike) -> np.ndarray:
        given = np.asarray(start, dtype=float)
        chances = (np.arange(self.n_states) == given) * 1.0 if given.ndim == 0 else given
        if (
            chances.shape != (self.n_states,)
            or chances.min() < 0
            or not np.isclose(chances.sum(), 1)
        ):
            raise ValueError(
                f"start must be a state or {self.n_states} probabilities that sum to 1"
            )
        return chances

    def _check_consistency(self) -> None:
        totals = self._per_pair(self.probability)
        for state, action in np.argwhere(self.legal & ~np.isclose(totals, 1))[:1]:
            raise ValueError(
                f"the probabilities of action {action} in {self.describe(state)} "
                f"sum to {totals[state, action]:g}, not 1"
            )
        entered = np.union1d(self.next_state[~self.terminated], np.flatnonzero(self.start))
        for state in entered[~self.live[entered]][:1]:
            raise ValueError(
                f"{self.describe(state)} has no actions, but an episode can be there: "
                "give it outcomes, or mark the steps into it as terminated"
            )


def _checked(table: np.ndarray) -> np.ndarray:
    if table.ndim != 2 or table.shape[1] != len(Outcome._fields) or len(table) == 0:
        raise ValueError(f"outcomes must be one or more rows of {Outcome._fields}")
    bad = ~np.isfinite(table)
    bad[:, [0, 1, 2, 3, 6]] |= table[:, [0, 1, 2, 3, 6]] < 0
    bad[:, [0, 1, 3]] |= table[:, [0, 1, 3]] != np.floor(table[:, [0, 1, 3]])
    for row, column in np.argwhere(bad)[:1]:
        raise ValueError(
            f"outcome {row} has an invalid {Outcome._fields[column]}: {table[row, column]}"
        )
    table = table[table[:, 2] > 0]
    return table[np.lexsort((table[:, 1], table[:, 0]))]
