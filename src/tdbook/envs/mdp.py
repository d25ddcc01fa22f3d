"""A finite Markov decision process as arrays."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from tdbook._core import checks
from tdbook.envs.graphs import Edges, reachable
from tdbook.envs.labels import Labels, hashable
from tdbook.envs.outcomes import numbered
from tdbook.envs.sampling import Table, draw_start, draw_step
from tdbook.envs.world import Meet, World, new_world, step_limit

if TYPE_CHECKING:
    import pandas as pd
    from scipy import sparse


def _read_only(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    return value


class FiniteMDP:
    """A problem with finitely many states and actions.

    `outcomes` holds rows of (state, action, probability, next_state, reward, terminated, noise),
    the last two optional. An action is legal in a state if it has outcomes there. `start` is a
    state, or a probability for each state. `time_limit` cuts an episode short: the episode is then
    truncated, not terminated.

    States and actions are numbers from 0, or labels such as strings and tuples. Arrays take labels
    in the order that they first appear, or in that of `states` and `actions`, which may hold any
    numbers too. Rows given as an array hold numbers from 0 in any case.
    An MDP cannot be changed once it is made.
    """

    def __init__(
        self,
        outcomes: Iterable[Sequence[Any]] | np.ndarray,
        start: Hashable | Mapping[Hashable, float] | ArrayLike,
        *,
        n_states: int | None = None,
        time_limit: int | None = None,
        states: Iterable[Hashable] | None = None,
        actions: Iterable[Hashable] | None = None,
    ) -> None:
        rows, states, actions = numbered(outcomes, states, actions)
        n_states = checks.count_or_none("n_states", n_states)
        needed = int(max(rows.state.max(), rows.next_state.max())) + 1
        self.n_states = len(states) if states else n_states or needed
        self.n_actions = len(actions) if actions else int(rows.action.max()) + 1
        if needed > self.n_states or rows.action.max() >= self.n_actions:
            raise ValueError(
                f"outcomes go beyond n_states = {self.n_states}, or {self.n_actions} actions"
            )
        size = 64.0 * self.n_states * self.n_actions
        checks.fits_in_memory("this MDP", size, "number its states and actions from 0")
        self.states = tuple(states) if states else range(self.n_states)
        self.actions = tuple(actions) if actions else range(self.n_actions)
        self.labels = Labels(self.states, self.actions)
        self.pair = rows.state.astype(np.int64) * self.n_actions + rows.action
        self.probability = rows.probability
        self.next_state = rows.next_state
        self.reward = rows.reward
        self.noise = rows.noise
        self.terminated = rows.terminated
        self.time_limit = None if time_limit is None else checks.count("time_limit", time_limit)
        self.legal = self._per_pair(self.probability) > 0
        self.live = self.legal.any(axis=1)
        self.start = self._start_probabilities(start)
        self._check_consistency()

    def __setattr__(self, name: str, value: Any) -> None:
        """Much is worked out once and kept, so a change would reach some results and not others."""
        if name in vars(self):
            raise AttributeError(f"an MDP's {name} cannot be changed: make a new MDP")
        super().__setattr__(name, _read_only(value))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: _read_only(value) for name, value in state.items()})

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.n_states} states, {self.n_actions} actions)"

    def describe(self, state: int) -> str:
        """A state's name in error messages."""
        return f"state {self.states[state]!r}"

    def table(self, values: ArrayLike) -> pd.DataFrame | pd.Series:
        """State values as a Series, or action values as a DataFrame, by this MDP's labels."""
        return self.labels.table(values, self.live)

    @cached_property
    def expected_reward(self) -> np.ndarray:
        """r(s, a), as (states, actions)."""
        return _read_only(self._per_pair(self.probability * self.reward))

    @cached_property
    def end_probability(self) -> np.ndarray:
        """The chance that an action ends the episode, as (states, actions)."""
        return _read_only(self._per_pair(self.probability * self.terminated))

    @cached_property
    def transitions(self) -> sparse.csr_array:
        """p(s' | s, a) for steps that go on, as a sparse (states * actions, states)."""
        from scipy import sparse

        first = np.searchsorted(self.pair, np.arange(self.legal.size + 1)).astype(np.int32)
        entries = (self.probability * ~self.terminated, self.next_state.astype(np.int32), first)
        matrix = sparse.csr_array(entries, shape=(self.legal.size, self.n_states))
        matrix.eliminate_zeros()
        matrix.sum_duplicates()
        _read_only(matrix.data)
        return matrix

    def chain(self, policy: np.ndarray) -> Edges:
        """The steps from state to state that go on, under a policy of (states, actions)."""
        chance = policy.ravel()[self.pair] * self.probability
        on = np.flatnonzero((chance > 0) & ~self.terminated)
        return Edges(self.pair[on] // self.n_actions, self.next_state[on], chance[on])

    def can_end(self, policy: np.ndarray) -> np.ndarray:
        """The states from which the policy has some chance of ending the episode."""
        last = (policy * self.end_probability).any(axis=1)
        return reachable(self.chain(policy).backwards(), last)

    def require_an_end(self, policy: np.ndarray) -> None:
        """With no discount, a return is defined only if every episode ends."""
        endless = self.live & ~self.can_end(policy)
        if not endless.any():
            return
        stuck = endless & reachable(self.chain(policy), self.start > 0)
        if (resting := stuck & self._absorbing()).any() and not self.terminated.any():
            goal = self.describe(int(resting.argmax()))
            raise ValueError(
                f"with gamma = 1 every episode must end, but {goal} only leads to itself: "
                "if it is a goal, mark the steps into it as terminated"
            )
        if stuck.any():
            state = int(np.argmax(stuck * (1 + self.start)))
            raise ValueError(
                f"with gamma = 1 every episode must end, but no goal can be reached from "
                f"{self.describe(state)}: open a way there, mark the steps into a goal as "
                "terminated, or use gamma < 1"
            )

    @cached_property
    def sampler(self) -> Table:
        first = np.searchsorted(self.pair, np.arange(self.legal.size + 1))
        total = np.cumsum(self.probability)
        starts = np.flatnonzero(self.start)
        table = Table(
            n_actions=self.n_actions,
            first=first,
            cumulative=total - (total - self.probability)[first[self.pair]],
            next_state=self.next_state.astype(np.uint32),
            reward=self.reward,
            noise=self.noise,
            terminated=self.terminated,
            start_states=starts.astype(np.uint32),
            start_cumulative=np.cumsum(self.start[starts]),
        )
        return Table(*map(_read_only, table))

    @cached_property
    def largest_reward(self) -> float:
        return float(max(np.abs(self.reward).max(), self.noise.max()))

    def world(self, max_steps: int | None = None) -> World:
        limit = step_limit(self.time_limit, max_steps)
        largest = np.array([self.largest_reward])
        return new_world(self.sampler, draw_start, draw_step, limit, largest)

    def open(
        self, rngs: np.ndarray, max_steps: int | None = None, meet: Meet | None = None
    ) -> contextlib.nullcontext[World]:
        """A world to play in. The legal actions are known already, so `meet` is never called."""
        return contextlib.nullcontext(self.world(max_steps))

    def _per_pair(self, values: np.ndarray) -> np.ndarray:
        sums = np.bincount(self.pair, values, self.n_states * self.n_actions)
        return sums.reshape(self.n_states, self.n_actions)

    def _absorbing(self) -> np.ndarray:
        here = self.pair // self.n_actions
        return self.live & ~self._per_pair(self.next_state != here).any(axis=1)

    def _start_probabilities(self, start: Any) -> np.ndarray:
        start = dict(start.items()) if hasattr(start, "loc") else start
        labelled = not isinstance(self.states, range) and not isinstance(start, Mapping)
        if labelled and (np.isscalar(start) or hashable(start) in self.labels.state_numbers):
            start = {hashable(start): 1.0}
        if isinstance(start, Mapping):
            chances = np.zeros(self.n_states)
            chances[list(map(self.labels.state_number, start))] = list(start.values())
        else:
            given = np.array(start, dtype=float)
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
        if (wrong := self.legal & ~np.isclose(totals, 1)).any():
            state, action = np.argwhere(wrong)[0]
            raise ValueError(
                f"the probabilities of action {self.actions[action]!r} in {self.describe(state)} "
                f"sum to {totals[state, action]:g}, not 1"
            )
        entered = self.start > 0
        entered[self.next_state[~self.terminated]] = True
        if (stranded := entered & ~self.live).any():
            raise ValueError(
                f"{self.describe(int(stranded.argmax()))} has no actions, but an episode can be "
                "there: give it outcomes, or mark the steps into it as terminated"
            )
