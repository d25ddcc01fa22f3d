"""The loop that runs a prediction rule."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tdbook._core import checks
from tdbook._core.jit import compiled
from tdbook._core.rules import compile_rule, globals_kept, seeder_for
from tdbook._core.workers import Pulse, beat
from tdbook.envs.policies import Policy
from tdbook.envs.world import World
from tdbook.tabular import batch
from tdbook.tabular.episodes import Episode, FixedPolicy, play, room_for
from tdbook.tabular.results import Prediction, divergence_bound, snapshot_slots
from tdbook.tabular.rules import require_rule_for
from tdbook.tabular.schedules import Rate, Schedule, alpha_schedule
from tdbook.tabular.starts import Initial, count_runs, first_values, for_runs, require_kept
from tdbook.tabular.tasks import Env, Task
from tdbook.tabular.truth import Truth, rms_error, true_values


class _PredictionPlan(NamedTuple):
    policy: np.ndarray  # cumulative
    alphas: np.ndarray  # by episode
    alpha_power: float
    prior_visits: float
    largest_initial: float
    slots: np.ndarray  # of the snapshots
    truth: Truth


class _PredictionResults(NamedTuple):
    errors: np.ndarray
    v: np.ndarray
    history: np.ndarray
    diverged: np.ndarray


@compiled
def _learn(
    rule: Any,
    options: tuple[Any, ...],
    seeder: Any,
    world: World,
    plan: _PredictionPlan,
    room: Episode,
    visits: np.ndarray,
    rngs: np.ndarray,
    pulse: Pulse,
    out: _PredictionResults,
) -> None:
    for run in range(len(rngs)):
        v = out.v[run]
        visits.fill(plan.prior_visits)
        if seeder is not None:
            seeder(rngs[run])
        for done, alpha in enumerate(plan.alphas):
            episode = play(world, plan.policy, room, rngs[run])
            rule(v, episode, Rate(alpha, plan.alpha_power, visits), *options)
            beat(pulse)
            error = rms_error(v, plan.truth)
            size = error if len(plan.truth.scored) else abs(v[episode.states[0]])
            if not size < divergence_bound(world, plan.largest_initial):
                v.fill(np.nan)
                out.diverged[run] = True
                break
            out.errors[run, done] = error
            if plan.slots[done + 1] >= 0:
                for s in range(len(v) - 1):
                    out.history[run, plan.slots[done + 1], s] = v[s]
        for value in v:
            out.diverged[run] |= not abs(value) < len(v) * divergence_bound(
                world, plan.largest_initial
            )


def _extra_arguments(rule: Callable[..., None], given: dict[str, float]) -> tuple[float, ...]:
    if not callable(rule):
        raise TypeError(f"rule must be a function such as tabular.td_zero, got {rule!r}")
    parameters = list(inspect.signature(rule).parameters.values())[4:]
    wanted = [p.name for p in parameters]
    given = {p.name: p.default for p in parameters if p.default is not p.empty} | given
    if set(wanted) != set(given):
        raise TypeError(f"rule {rule.__name__} takes the options {wanted}, got {list(given)}")
    check = {"n": checks.count, "lam": checks.fraction}
    return tuple(check.get(name, checks.number)(name, given[name]) for name in wanted)


def predict(
    env: Env,
    method: Callable[..., None],
    policy: Policy = None,
    *,
    alpha: float | Schedule | None = None,
    gamma: float,
    episodes: int,
    runs: int | None = None,
    seed: int = 0,
    initial: Initial = 0.0,
    max_steps: int | None = None,
    snapshots: ArrayLike = (),
    truth: Any = None,
    progress: bool = True,
    **options: float,
) -> Prediction:
    """Estimate a policy's state values with a method such as `td_zero`, in independent runs.

    `env` and `initial` are as for `control`. The policy is uniform unless given, in any form that
    `exact` takes. `options` are the method's own: `n` or `lam`. The batch methods have no `alpha`.
    With one seed, every method sees the same episodes. Errors are measured against the table's
    exact values, or against `truth`, which is {state: value} or an array.

    Your own method is a plain function ``rule(v, episode, alpha, gamma)`` that updates v;
    ``visit(alpha, state)`` is its step size.
    """
    require_rule_for("tabular.predict", method)
    runs = count_runs(runs, initial)
    task = Task(env, episodes, runs, seed, max_steps, progress)
    gamma = checks.fraction("gamma", gamma)
    arguments = (gamma, *_extra_arguments(method, options))
    task.require_room(8, 8 * (1 + np.size(snapshots)))
    follower = FixedPolicy(task, policy)
    slots = snapshot_slots(snapshots, episodes)
    start = first_values(initial, task, Prediction)
    first = np.pad(start.values, [(0, 0), (0, 1)])  # the extra state is the terminal one
    known = true_values(task, follower, gamma, truth)
    if method in batch.METHODS:
        batch.require_no_steps(method, alpha, initial)
        return batch.learn(task, method, follower, known, gamma, first[0], slots)
    schedule = alpha_schedule(alpha)
    require_kept(initial, schedule)
    plan = _PredictionPlan(
        policy=follower.cumulative,
        alphas=schedule.by_episode(episodes),
        alpha_power=schedule.power,
        prior_visits=schedule.prior,
        largest_initial=start.largest,
        slots=slots,
        truth=known,
    )
    example = (first[0], room_for(1), Rate(1.0, 0.0, first[0]), *arguments)
    rule = compile_rule(method, example, "(v, episode, alpha, gamma)")
    seeder = seeder_for(method)

    def work(rngs: np.ndarray, these: slice, pulse: Pulse) -> tuple[np.ndarray, ...]:
        out = _PredictionResults(
            errors=np.full((len(rngs), episodes), np.nan),
            v=np.empty((len(rngs), task.n_states + 1)),
            history=np.full((len(rngs), slots.max() + 1, task.n_states), np.nan),
            diverged=np.zeros(len(rngs), bool),
        )
        out.v[:] = for_runs(first, these)
        out.history[:, : slots[0] + 1] = out.v[:, None, :-1]
        with task.open(rngs, follower.meet) as (world, seen):
            room = room_for(world.step_limit)
            visits = np.zeros(task.n_states + 1)
            _learn(rule, arguments, seeder, world, plan, room, visits, rngs, pulse, out)
        out.v[out.diverged] = np.nan
        return *out._replace(v=out.v[:, :-1]), seen

    with globals_kept():
        *arrays, seen = task.over_runs(work)
    errors, v, history, diverged = arrays
    labels = task.problem.labels
    seen = seen | start.seen
    return Prediction(errors, v, history, diverged=diverged, labels=labels, seen=seen, env=env)


def predict_batch(
    env: Env, method: Callable[..., None], policy: Policy = None, *, episodes: int, **settings: Any
) -> Prediction:
    """`predict` with `batch_td` or `batch_mc`, keeping the estimates after every episode."""
    if method not in batch.METHODS:
        raise TypeError(f"rule must be tabular.batch_td or tabular.batch_mc, got {method!r}")
    if "snapshots" in settings:
        raise TypeError("predict_batch keeps every episode's estimates: for snapshots, use predict")
    every = np.arange(1, checks.count("episodes", episodes) + 1)
    return predict(env, method, policy, episodes=episodes, snapshots=every, **settings)
