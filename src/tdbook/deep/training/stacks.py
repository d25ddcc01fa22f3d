"""Many runs as stacks: checking the request, splitting it, and joining the results."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from tdbook._core import checks
from tdbook._core.settings import workers
from tdbook._core.workers import spread
from tdbook.deep.agents import DeepAgent
from tdbook.deep.history import History
from tdbook.deep.settings import LossSettings, refuse_unused
from tdbook.deep.tasks.problems import BuiltIn, Problem, describe, name_of
from tdbook.deep.tasks.spaces import Space
from tdbook.deep.trained import Agents
from tdbook.deep.training.loop import Trained, Training, TrainingJob
from tdbook.envs.gym import factory

Plan = list[list[TrainingJob]]  # for each agent, a job for each stack of its runs


def stack_size(space: Space, device: str) -> int:
    """Never set by the number of workers: a stack's size can change its rounding."""
    return 1 if space.large else 32 if device == "cpu" else 1024


def _check(agent: DeepAgent, space: Space, steps: int, at_once: int) -> None:
    if not isinstance(agent, DeepAgent):
        raise TypeError(f"agent must be deep.DQN(...), deep.PQN(...) or the like, got {agent!r}")
    refuse_unused(agent.unused_on(space), agent.as_dict(), type(agent))
    agent.require_room(space, steps, at_once)
    checks.fits_in_memory("the record of rewards", at_once * 17 * steps, "lower steps or runs")
    if steps < (first := agent.first_update()):
        raise ValueError(
            f"steps must be at least {first}, or this agent never updates; got {steps}"
        )


def _require_device(device: str) -> None:
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"device {device!r} is not available: {reason}") from None


def _runs(runs: int | None, initial: Agents | None) -> int:
    if initial is None:
        return 1 if runs is None else checks.count("runs", runs)
    if not isinstance(initial, Agents):
        raise TypeError(f"initial must be agents from deep.train or deep.load, got {initial!r}")
    runs = len(initial) if runs is None else checks.count("runs", runs)
    if len(initial) not in (1, runs):
        raise ValueError(f"initial has {len(initial)} runs, so runs must be that too, not {runs}")
    return runs


def _require_same_bins(earlier: DeepAgent, agent: DeepAgent) -> None:
    """Trained outputs stand for the returns that they did, so others would be wrong values."""
    before, now = (
        f"loss={a.loss!r}, value_range={a.value_range}"
        if isinstance(a, LossSettings) and a.classifies
        else "no value_range"
        for a in (earlier, agent)
    )
    if before != now:
        raise ValueError(
            f"initial was trained with {before}, so its outputs mean nothing under {now}: keep "
            "those, with clip_returns=True if need be, or train new agents"
        )


def plan(
    env: Problem,
    agents: Sequence[DeepAgent],
    steps: int,
    runs: int | None,
    seed: int,
    initial: Agents | None,
    device: str,
    snapshots: Sequence[int] = (),
) -> Plan:
    steps = checks.count("steps", steps)
    runs = _runs(runs, initial)
    seed = checks.count("seed", seed, 0)
    kept = tuple(checks.count("snapshots", step, 0) for step in snapshots)
    if max(kept, default=0) > steps:
        raise ValueError(f"snapshots must not pass steps = {steps}, got {max(kept)}")
    _require_device(device)
    problem = factory.copier_of(env) if isinstance(env, gym.Env) else env
    space = initial.space_of(problem) if initial else describe(problem)
    size = stack_size(space, str(device))
    for agent in agents:
        _check(agent, space, steps, min(runs * len(agents), min(size, runs) * workers()))

    same_task = False
    if initial:
        name = name_of(env)
        same_task = env is initial.env or name is not None and name == name_of(initial.env)
        for agent in agents:
            _require_same_bins(initial.settings, agent)

    def job(agent: DeepAgent, stack: range) -> TrainingJob:
        return TrainingJob(
            problem=problem,
            space=space,
            agent=agent,
            steps=steps,
            runs=stack,
            seed=seed,
            device=device,
            snapshots=kept,
            initial=initial.weights_of(stack) if initial else None,
            earlier_steps=initial.earlier_steps + max(initial.weights) if initial else 0,
            same_task=same_task,
        )

    stacks = [range(first, min(first + size, runs)) for first in range(0, runs, size)]
    return [[job(agent, stack) for stack in stacks] for agent in agents]


def train_stack(job: TrainingJob) -> Trained:
    return Training(job).run()


def _in_worker(work: Callable, specs: list[bytes], home: int, job: TrainingJob) -> Trained | None:
    if os.getpid() != home:
        factory.register(specs)
    return work(job)


def carry_out(
    env: Problem, planned: Plan, progress: bool, work: Callable = train_stack
) -> list[Any]:
    """Each agent's runs, trained side by side, or None where `work` gave that for a stack."""
    jobs = [job for stacks in planned for job in stacks]
    jobs[0] = replace(jobs[0], progress=progress)
    specs = [] if isinstance(env, BuiltIn) else factory.readers_specs()
    work = partial(_in_worker, work, specs, os.getpid())
    results = iter(list(spread(work, jobs, progress and len(jobs) > 1)))
    return [_joined(env, stacks[0], [next(results) for _ in stacks]) for stacks in planned]


def _joined(env: Problem, job: TrainingJob, parts: Sequence[Trained]) -> Agents | None:
    if any(part is None for part in parts):
        return None
    weights = {
        step: {key: np.concatenate([part.weights[step][key] for part in parts]) for key in first}
        for step, first in parts[0].weights.items()
    }
    return Agents(
        env=env,
        space=job.space,
        settings=job.agent,
        steps=job.steps,
        seed=job.seed,
        updates=parts[0].updates,
        history=History.join([part.history for part in parts]),
        weights=weights,
        earlier_steps=job.earlier_steps,
    )
