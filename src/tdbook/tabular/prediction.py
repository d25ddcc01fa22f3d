"""The loop that runs a prediction rule."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tdbook import checks, exact
from tdbook.envs.mdp import FiniteMDP, World
from tdbook.jit import compile_rule, compiled
from tdbook.runs import over_runs
from tdbook.streams import streams
from tdbook.tabular.episodes import Episode, cumulative, play, room_for
from tdbook.tabular.results import Prediction, divergence_bound, snapshot_slots
from tdbook.tabular.schedules import Rate, Schedule, alpha_schedule


@compiled
def _rms_error(v: np.ndarray, scored: np.ndarray, truth: np.ndarray) -> float:
    total = 0.0
    for s in scored:
        total += (v[s] - truth[s]) ** 2
    return np.sqrt(total / len(scored))


@compiled
def _learn(
    rule: Any,
    options: tuple[Any, ...],
    task: tuple[World, np.ndarray, np.ndarray, np.ndarray, float],
    plan: tuple[np.ndarray, float, np.ndarray],
    scratch: tuple[Episode, np.ndarray],
    rngs: np.ndarray,
    out: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    world, policy, scored, truth, bound = task
    alphas, power, slots = plan
    room, visits = scratch
    errors, tables, history = out
    for run in range(len(tables)):
        v = tables[run]
        visits.fill(0.0)
        for done, alpha in enumerate(alphas):
            rule(v, play(world, policy, room, rngs[run]), Rate(alpha, power, visits), *options)
            error = _rms_error(v, scored, truth)
            if not error < bound:
                v.fill(np.nan)
                break
            errors[run, done] = error
            if slots[done + 1] >= 0:
                for s in range(len(truth)):
                    history[run, slots[done + 1], s] = v[s]


def _extra_arguments(rule: Callable[..., None], given: dict[str, float]) -> tuple[float, ...]:
    if not callable(rule):
        raise TypeError(f"rule must be a function such as tabular.td_zero, got {rule!r}")
    wanted = list(inspect.signature(rule).parameters)[4:]
    if set(wanted) != set(given):
        raise TypeError(f"rule {rule.__name__} takes the options {wanted}, got {list(given)}")
    check = {"n": checks.count, "lam": checks.fraction}
    return tuple(check.get(name, checks.number)(name, given[name]) for name in wanted)


def predict(
    mdp: FiniteMDP,
    rule: Callable[..., None],
    policy: ArrayLike | None = None,
    *,
    alpha: float | Schedule,
    gamma: float,
    episodes: int,
    runs: int = 1,
    seed: int = 0,
    initial: float = 0.0,
    max_steps: int | None = None,
    snapshots: ArrayLike = (),
    **options: float,
) -> Prediction:
    """Estimate a policy's state values with a rule such as `td_zero`, in independent runs.

    The policy is uniform unless given. `options` are the rule's own: `n` or `lam`. With one seed,
    every rule sees the same episodes. Your own rule is a plain function
    ``rule(v, episode, alpha, gamma)`` that updates v; ``visit(alpha, state)`` is its step size.
    """
    schedule, episodes = alpha_schedule(alpha), checks.count("episodes", episodes)
    rngs, initial = streams(seed, runs), checks.number("initial", initial)
    arguments = (checks.fraction("gamma", gamma), *_extra_arguments(rule, options))
    size = 16.0 * runs * (episodes + mdp.n_states * (1 + np.size(snapshots)))
    checks.fits_in_memory("the results", size, "use fewer runs, episodes or snapshots")
    world, truth = mdp.world(max_steps), exact.policy_v(mdp, policy, gamma=gamma)
    scored = np.flatnonzero(mdp.live & np.isfinite(truth))
    chances = cumulative(exact.probabilities(mdp, policy))
    task = (world, chances, scored, truth, divergence_bound(mdp, initial, world.step_limit))
    slots = snapshot_slots(snapshots, episodes)
    plan = (schedule.by_episode(episodes), schedule.power, slots)
    start = np.append(initial * mdp.live, 0.0)  # the extra state is the terminal one
    example = (start, room_for(1), Rate(1.0, 0.0, start), *arguments)
    rule = compile_rule(rule, example, "(v, episode, alpha, gamma)")

    def work(rngs: np.ndarray) -> tuple[np.ndarray, ...]:
        errors, v = np.full((len(rngs), episodes), np.nan), np.tile(start, (len(rngs), 1))
        history = np.full((len(rngs), slots.max() + 1, mdp.n_states), np.nan)
        history[:, : slots[0] + 1] = start[:-1]
        scratch = (room_for(world.step_limit), np.zeros(len(start)))
        _learn(rule, arguments, task, plan, scratch, rngs.copy(), (errors, v, history))
        return errors, v[:, :-1], history, np.isnan(errors[:, -1])

    return Prediction(*over_runs(work, rngs))
