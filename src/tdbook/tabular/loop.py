"""The loop over runs and episodes that every control method shares."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from tdbook._core import checks
from tdbook._core.jit import compiled
from tdbook._core.rules import globals_kept
from tdbook._core.workers import Pulse, beat
from tdbook.envs.policies import only_legal, probabilities
from tdbook.envs.world import World
from tdbook.tabular.agent import Agent
from tdbook.tabular.episodes import Episode, room_for
from tdbook.tabular.results import Control, divergence_bound, snapshot_slots
from tdbook.tabular.schedules import Rate, Schedule, alpha_schedule, epsilon_schedule
from tdbook.tabular.starts import Initial, count_runs, first_values, for_runs, require_kept
from tdbook.tabular.tasks import Env, Task


class ControlSettings(TypedDict):
    """The keyword arguments that every control method takes."""

    alpha: float | Schedule
    epsilon: float | Schedule
    gamma: float
    episodes: int
    runs: NotRequired[int]
    seed: NotRequired[int]
    initial: NotRequired[Initial]
    max_steps: NotRequired[int | None]
    snapshots: NotRequired[ArrayLike]
    progress: NotRequired[bool]


class Workspace:
    """Hands a method the arrays that it keeps, and sets them back before each run."""

    def __init__(self, shape: tuple[int, ...], prior_visits: float) -> None:
        self.shape = shape  # (states, actions)
        self.prior_visits = prior_visits
        self.step_limit = 0
        self.tables: list[np.ndarray] = []
        self.counters: list[np.ndarray] = []
        self.first_counts: list[float] = []

    def table(self) -> np.ndarray:
        """Action values, which begin as q does."""
        self.tables.append(np.empty(self.shape))
        return self.tables[-1]

    def full(self, first: float, *shape: int) -> np.ndarray:
        """Numbers that begin at `first`. With no shape, one for each state and action."""
        self.counters.append(np.empty(shape or self.shape))
        self.first_counts.append(first)
        return self.counters[-1]

    def zeros(self, *shape: int) -> np.ndarray:
        return self.full(0.0, *shape)

    def visits(self) -> np.ndarray:
        """The counts by which a `per_visit` alpha falls."""
        return self.full(self.prior_visits)

    def episode(self) -> Episode:
        """Room for the longest episode."""
        return room_for(self.step_limit)

    def meet(self, state: int, legal: np.ndarray) -> None:
        for table in self.tables:
            table[state] = only_legal(table[state], legal, newly_legal=0.0)


class _ControlPlan(NamedTuple):
    alphas: np.ndarray  # by episode
    alpha_power: float
    epsilons: np.ndarray
    epsilon_power: float
    gamma: float
    largest_initial: float
    slots: np.ndarray  # of the snapshots


class _Arrays(NamedTuple):
    q: np.ndarray
    pair_visits: np.ndarray
    state_visits: np.ndarray
    tables: tuple[np.ndarray, ...]  # flat, and q is the first
    start: np.ndarray  # their first values: a row for each run, or one for all
    counters: tuple[np.ndarray, ...]
    first_counts: np.ndarray


class _ControlResults(NamedTuple):
    returns: np.ndarray
    lengths: np.ndarray
    truncated: np.ndarray
    q: np.ndarray  # flat, as is each table of the history
    history: np.ndarray


@compiled
def _copy(source: np.ndarray, into: np.ndarray) -> None:
    for i in range(len(source)):
        into[i] = source[i]


@compiled
def _bounded(values: np.ndarray, bound: float) -> bool:
    within = True
    for value in values:
        within &= (abs(value) < bound) | (value == -np.inf)
    return within


@functools.cache
def _loop_for(n_actions: int) -> Any:
    @compiled
    def run_all(
        play: Any,
        own: Any,
        seeder: Any,
        world: World,
        plan: _ControlPlan,
        arrays: _Arrays,
        rngs: np.ndarray,
        pulse: Pulse,
        out: _ControlResults,
    ) -> None:
        assert arrays.q.shape[1] == n_actions  # a known length makes loops over actions quicker
        flat_q = arrays.tables[0]
        episodes = len(plan.alphas)
        for run in range(len(rngs)):
            for table in arrays.tables:
                _copy(arrays.start[run % len(arrays.start)], table)
            for i, numbers in enumerate(arrays.counters):
                numbers.fill(arrays.first_counts[i])
            if seeder is not None:
                seeder(rngs[run])
            unchecked = 0
            for done in range(episodes):
                alpha = Rate(plan.alphas[done], plan.alpha_power, arrays.pair_visits)
                epsilon = Rate(plan.epsilons[done], plan.epsilon_power, arrays.state_visits)
                play(world, Agent(arrays.q, alpha, epsilon, plan.gamma, rngs[run]), own)
                beat(pulse)
                # Reading the whole table after each episode would cost more than the episode.
                unchecked += world.steps[0]
                if unchecked > 16 * len(flat_q) or done == episodes - 1:
                    unchecked = 0
                    if not _bounded(flat_q, divergence_bound(world, plan.largest_initial)):
                        flat_q.fill(np.nan)
                        break
                out.returns[run, done] = world.total[0]
                out.lengths[run, done] = world.steps[0]
                out.truncated[run, done] = not world.terminated[0]
                if plan.slots[done + 1] >= 0:
                    _copy(flat_q, out.history[run, plan.slots[done + 1]])
            _copy(flat_q, out.q[run])

    return run_all


def run_control(
    env: Env,
    play: Any,
    prepare: Callable[[Workspace], Any],
    seeder: Any = None,
    /,
    *,
    alpha: Any = None,
    epsilon: Any = None,
    gamma: Any = None,
    episodes: Any = None,
    runs: int | None = None,
    seed: int = 0,
    initial: Initial = 0.0,
    max_steps: int | None = None,
    snapshots: ArrayLike = (),
    progress: bool = True,
    **unknown: Any,
) -> Control:
    """Run ``play(world, agent, own)``, which plays and learns from one episode.

    `own` is what else the method needs, as ``prepare(workspace)`` returns it.
    """
    if unknown:
        shared = ", ".join(ControlSettings.__annotations__)
        raise TypeError(f"this method has no setting {', '.join(unknown)}; all take {shared}")
    needed = {"alpha": alpha, "epsilon": epsilon, "gamma": gamma, "episodes": episodes}
    if missing := [name for name, value in needed.items() if value is None]:
        raise TypeError(f"this method needs {', '.join(missing)}")
    alphas = alpha_schedule(alpha)
    epsilons = epsilon_schedule(epsilon)
    gamma = checks.fraction("gamma", gamma)
    runs = count_runs(runs, initial)
    task = Task(env, episodes, runs, seed, max_steps, progress)
    task.require_room(13, 8 * task.n_actions * (1 + np.size(snapshots)))
    if gamma == 1 and task.mdp and task.mdp.time_limit is None and max_steps is None:
        task.mdp.require_an_end(probabilities(task.mdp, None))
    start = first_values(initial, task, Control)
    require_kept(initial, alphas)
    shape = (task.n_states, task.n_actions)
    flat_start = start.values.reshape(len(start.values), -1)
    slots = snapshot_slots(snapshots, episodes)
    plan = _ControlPlan(
        alphas=alphas.by_episode(episodes),
        alpha_power=alphas.power,
        epsilons=epsilons.by_episode(episodes),
        epsilon_power=epsilons.power,
        gamma=gamma,
        largest_initial=start.largest,
        slots=slots,
    )
    run_all = _loop_for(task.n_actions)

    def work(rngs: np.ndarray, these: slice, pulse: Pulse) -> tuple[np.ndarray, ...]:
        first = for_runs(flat_start, these)
        curves = (len(rngs), episodes)
        out = _ControlResults(
            returns=np.full(curves, np.nan),
            lengths=np.zeros(curves, np.int32),
            truncated=np.zeros(curves, bool),
            q=np.empty((len(rngs), first.shape[1])),
            history=np.full((len(rngs), slots.max() + 1, first.shape[1]), np.nan),
        )
        out.history[:, : slots[0] + 1] = first[:, None]
        space = Workspace(shape, alphas.prior)
        with task.open(rngs, space.meet) as (world, seen):
            space.step_limit = world.step_limit
            q = space.table()
            own = prepare(space)
            arrays = _Arrays(
                q=q,
                pair_visits=space.visits(),
                state_visits=space.full(epsilons.prior, task.n_states),
                tables=tuple(table.ravel() for table in space.tables),
                start=first,
                counters=tuple(numbers.ravel() for numbers in space.counters),
                first_counts=np.array(space.first_counts),
            )
            run_all(play, own, seeder, world, plan, arrays, rngs, pulse, out)
        return *out, seen

    with globals_kept():
        *arrays, seen = task.over_runs(work)
    out = _ControlResults(*arrays)
    return Control(
        returns=out.returns,
        lengths=out.lengths,
        truncated=out.truncated,
        q=out.q.reshape(runs, *shape),
        history=out.history.reshape(runs, slots.max() + 1, *shape),
        diverged=np.isnan(out.returns[:, -1]),
        labels=task.problem.labels,
        seen=seen | start.seen,
        env=env,
        seed=task.seed,
        max_steps=task.max_steps,
    )
