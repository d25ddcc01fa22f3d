"""Semi-gradient TD(0) from sampled steps, on tile features."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tdbook._core import checks
from tdbook._core.jit import compiled, inlined, plain
from tdbook._core.streams import pick, streams
from tdbook._core.workers import Pulse, beat, over_runs
from tdbook.envs.featured import table_of
from tdbook.envs.labels import Labels, hashable
from tdbook.envs.mdp import FiniteMDP
from tdbook.envs.points import boxed
from tdbook.envs.policies import Policy, choice_in
from tdbook.envs.simulator import Simulator, observe_state
from tdbook.envs.world import World, reset, step
from tdbook.linear.results import TiledPrediction
from tdbook.linear.settings import by_episode, first_weights, require_room, tiling_over
from tdbook.linear.tiles import Tiling, activate, semi_gradient_step, tiles_of, value
from tdbook.tabular.episodes import FixedPolicy, running_totals
from tdbook.tabular.results import divergence_bound
from tdbook.tabular.schedules import Schedule, alpha_schedule
from tdbook.tabular.starts import Initial, count_runs, for_runs
from tdbook.tabular.tasks import Env, Task
from tdbook.tabular.truth import Truth, rms_error, true_values


class Walk(NamedTuple):
    """A world, the policy to follow in it, and each of its states' tiles."""

    world: World
    policy: np.ndarray  # cumulative
    tiling: Tiling
    tiles: np.ndarray  # a row for each state of a table, or else room for the latest two points
    moving: np.ndarray | None  # with no table, the latest point


@inlined
def _active(walk: Walk, state: int, moving: np.ndarray | None) -> np.ndarray:
    # `moving` comes as an argument, so that numba compiles only the branch that is taken.
    if moving is None:
        return walk.tiles[state]
    room = walk.tiles[walk.world.steps[0] % 2]
    activate(walk.tiling, moving, room)
    return room


@compiled
def td_episode(
    walk: Walk, moving: Any, w: np.ndarray, alpha: float, gamma: float, rng: np.ndarray
) -> None:
    state = reset(walk.world, rng)
    active = _active(walk, state, moving)
    truncated = False
    while not truncated:
        action = pick(rng, walk.policy[state], 0, walk.policy.shape[1] - 1)
        reward, state, terminated, truncated = step(walk.world, state, action, rng)
        if terminated:
            semi_gradient_step(w, active, reward, alpha)
            return
        next_active = _active(walk, state, moving)
        semi_gradient_step(w, active, reward + gamma * value(w, next_active), alpha)
        active = next_active


@compiled
def _td_runs(
    walk: Walk,
    plan: tuple[np.ndarray, float, np.ndarray, Truth],
    rngs: np.ndarray,
    pulse: Pulse,
    weights: np.ndarray,
    v: np.ndarray,
    errors: np.ndarray,
) -> None:
    alphas, gamma, watched, truth = plan
    for run in range(len(rngs)):
        for done, alpha in enumerate(alphas):
            td_episode(walk, walk.moving, weights[run], alpha, gamma, rngs[run])
            beat(pulse)
            for s in range(len(watched)):
                v[run, s] = value(weights[run], watched[s])
            errors[run, done] = rms_error(v[run], truth)


def _places(points: ArrayLike, tiling: Tiling, count: int | None) -> np.ndarray:
    places = np.asarray(points, dtype=float)
    size = len(tiling.low)
    rows = len(np.atleast_1d(places)) if count is None else count
    if places.size != rows * size or not np.isfinite(places).all():
        raise ValueError(f"points must be {rows} finite rows of {size} numbers")
    return places.reshape(rows, size)


class _TableWalks:
    """A table's states lie at `points`, and its exact values are the truth."""

    stepped = False

    def __init__(
        self, task: Task, tiling: Tiling, points: Any, policy: Policy, gamma: float, truth: Any
    ) -> None:
        self.task = task
        self.tiling = tiling
        self.labels = task.problem.labels
        self.seen = task.problem.live
        self.watched = tiles_of(tiling, _places(points, tiling, task.n_states))
        self.policy = FixedPolicy(task, policy)
        self.truth = true_values(task, self.policy, gamma, truth)

    @contextlib.contextmanager
    def open(self, rngs: np.ndarray, max_steps: int | None) -> Iterator[Walk]:
        with self.task.problem.open(rngs, max_steps, self.policy.meet) as world:
            yield Walk(world, self.policy.cumulative, self.tiling, self.watched, None)


class _BoxWalks:
    """With no table, `points` are only where the estimates are watched."""

    def __init__(self, box: Any, tiling: Tiling, points: Any, policy: Policy, truth: Any) -> None:
        if policy is not None and not callable(policy):
            raise TypeError(f"policy must be a function of the observation here, got {policy!r}")
        if len(box.low) != len(tiling.low):
            raise ValueError(
                f"tiling has {len(tiling.low)} dimensions, but an observation has {len(box.low)}"
            )
        self.box = box
        self.tiling = tiling
        self.policy = policy
        self.stepped = box.stepped
        places = _places([] if points is None else points, tiling, None)
        self.labels = Labels(tuple(map(hashable, places)), box.actions)
        self.seen = np.ones(len(places), bool)
        self.watched = tiles_of(tiling, places)
        values = np.full(len(places), np.nan) if truth is None else np.array(truth, dtype=float)
        if values.shape != (len(places),):
            raise ValueError(f"truth must hold a value for each of the {len(places)} points")
        self.truth = Truth(values, np.flatnonzero(np.isfinite(values)))

    def _chances(self, observation: Any, legal: np.ndarray) -> np.ndarray:
        if self.policy is None:
            return legal / legal.sum()
        row = np.zeros(len(legal))
        for action, chance in choice_in(self.policy, observation).items():
            row[self.labels.action_number(action)] = chance
        if not abs(row.sum() - 1) < 1e-5 or row.min() < 0 or row[~legal].any():
            raise ValueError(
                f"policy must share a probability of 1 among the legal actions at {observation!r}, "
                f"got {row}"
            )
        return row

    @contextlib.contextmanager
    def open(self, rngs: np.ndarray, max_steps: int | None) -> Iterator[Walk]:
        cumulative = running_totals(np.ones((1, len(self.box.actions))))
        room = np.empty((2, len(self.tiling.shifts)), np.uintp)

        def see(observation: Any, legal: np.ndarray) -> None:
            cumulative[0] = running_totals(self._chances(observation, legal))

        hooks = [see] if self.stepped else []
        with self.box.open(rngs, max_steps, *hooks) as (world, points, _):
            yield Walk(world, cumulative, self.tiling, room, points[0])


def _stepped_from_python(simulator: Simulator) -> Any:
    """Only such steps can ask a policy that is written in Python."""
    from tdbook.envs.gym.views import to_gymnasium

    by_state = replace(simulator, observe=observe_state, image=None)
    return boxed(to_gymnasium(by_state))


def tiled_td(
    env: Env,
    tiling: Tiling | None = None,
    points: ArrayLike | None = None,
    policy: Policy = None,
    *,
    alpha: float | Schedule,
    gamma: float,
    episodes: int,
    runs: int | None = None,
    seed: int = 0,
    initial: Initial = 0.0,
    max_steps: int | None = None,
    truth: Any = None,
    progress: bool = True,
) -> TiledPrediction:
    """Semi-gradient TD(0) on tile features. The policy is uniform unless given.

    For a `FiniteMDP`, `points` gives each state's place in the box of `tiling`. Any other `env` is
    as for `tiled_sarsa`, and by default has 8 grids of 8 tiles a side over its own box. With no
    table, the policy is a function of the observation, `v` holds the estimates at `points`, and
    errors are measured against `truth`, the true values there. `initial` is as for `tiled_sarsa`.
    """
    alphas = by_episode("alpha", alpha_schedule(alpha), episodes)
    gamma = checks.fraction("gamma", gamma)
    max_steps = checks.count_or_none("max_steps", max_steps)
    runs = count_runs(runs, initial)
    if isinstance(env, FiniteMDP) and (tiling is None or points is None):
        raise ValueError("a FiniteMDP needs a tiling, and points that place each state in its box")
    if tiling is None:
        tiling = tiling_over(boxed(env), "tiling=linear.tile_coding(low, high)")
    if not isinstance(tiling, Tiling):
        raise TypeError(f"tiling must come from linear.tile_coding, got {tiling!r}")
    walks: _TableWalks | _BoxWalks
    if mdp := table_of(env):
        places = env.features if points is None else points
        walks = _TableWalks(Task(mdp, episodes, runs, seed), tiling, places, policy, gamma, truth)
    else:
        asks_python = isinstance(env, Simulator) and policy is not None
        box = _stepped_from_python(env) if asks_python else boxed(env)
        walks = _BoxWalks(box, tiling, points, policy, truth)
    require_room(runs, tiling.size + episodes + len(walks.watched))
    start = first_weights(initial, TiledPrediction, tiling, (tiling.size,), runs)
    largest = len(tiling.shifts) * np.abs(start).max()
    plan = (alphas, gamma, walks.watched, walks.truth)

    def work(rngs: np.ndarray, these: slice, pulse: Pulse) -> tuple[np.ndarray, ...]:
        weights = np.empty((len(rngs), start.shape[1]))
        weights[:] = for_runs(start, these)
        v = np.empty((len(rngs), len(walks.watched)))
        errors = np.empty((len(rngs), episodes))
        with walks.open(rngs, max_steps) as walk:
            _td_runs(walk, plan, rngs, pulse, weights, v, errors)
        bound = plain(divergence_bound)(walk.world, largest)
        diverged = (errors >= bound).any(axis=1) | ~(np.abs(weights) < bound).all(axis=1)
        for array in (weights, v, errors):
            array[diverged] = np.nan
        return weights, v, errors, diverged

    rngs = streams(seed, runs)
    weights, v, errors, diverged = over_runs(work, rngs, episodes, walks.stepped, progress)
    return TiledPrediction(
        errors=errors,
        v=v,
        history=np.empty((runs, 0, v.shape[1])),
        weights=weights,
        tiling=tiling,
        labels=walks.labels,
        seen=np.tile(walks.seen, (runs, 1)),
        diverged=diverged,
        env=env,
    )
