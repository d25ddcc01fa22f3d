"""Training for the book: each agent is trained once, however many sections use it."""

import contextlib
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock

from tdbook import deep
from tdbook._core.fingerprints import LIBRARY, digest, file_digest, platform
from tdbook.book.recording import ledger, slug, trained
from tdbook.book.sizes import SEED, run_count, step_count
from tdbook.deep.agents import DeepAgent
from tdbook.deep.settings import BufferSettings, replaced
from tdbook.deep.storage import AGENTS
from tdbook.deep.tasks.problems import Problem, describe, name_of
from tdbook.deep.training.probes import probe_stack
from tdbook.deep.training.stacks import stack_size
from tdbook.envs.featured import table_of
from tdbook.envs.simulator import Simulator
from tdbook.tuning import Measure, score

Named = Mapping[str, DeepAgent]
LEARNING_RATES = (0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3)


def training_sources() -> list[Path]:
    """The library files that can change what an agent learns. A test checks the list."""
    folders = (LIBRARY.glob(f"{folder}/**/*.py") for folder in ("_core", "deep", "envs"))
    files = (LIBRARY / f"{name}.py" for name in ("acting", "stats", "tuning"))
    return sorted([*files, *(path for folder in folders for path in folder)])


_CODE = digest([file_digest(path) for path in training_sources()], platform())


def _in_full(env: Problem) -> list[object] | None:
    """All that sets an environment apart, or None if it has code that `_CODE` does not cover."""
    if table_of(env):
        return [name_of(env)]
    if type(env) is not Simulator:
        return None
    parts = [getattr(env, field.name) for field in fields(env)]
    for function in filter(callable, parts):
        module = sys.modules.get(function.__module__)
        own = function.__module__.startswith("tdbook.envs.")
        if not own or getattr(module, function.__qualname__, None) is not function:
            return None
    return [f"{p.__module__}.{p.__qualname__}" if callable(p) else repr(p) for p in parts]


def _in_use(agent: DeepAgent) -> dict[str, object]:
    return {name: value for name, value in agent.to_json().items() if name not in agent.unused()}


def _all_ours(agent: DeepAgent) -> bool:
    return type(agent) in AGENTS.values() and not any(map(callable, agent.as_dict().values()))


def _train_or_load(
    env: Problem, agents: Named, steps: int, runs: int, seed: int, kept: list[int]
) -> dict[str, deep.Agents]:
    options: dict = {"steps": steps, "runs": runs, "seed": seed, "snapshots": kept}
    known = all(map(_all_ours, agents.values())) and (problem := _in_full(env))
    if "TDBOOK_CACHE" not in os.environ or not known:
        return deep.compare(env, agents, **options)
    folder = Path(os.environ["TDBOOK_CACHE"])
    folder.mkdir(parents=True, exist_ok=True)
    paths = {
        a: folder / f"{digest(_CODE, problem, type(a).__name__, _in_use(a), options)}.safetensors"
        for a in agents.values()
    }
    found = {}
    with contextlib.ExitStack() as locks:
        for path in sorted(paths.values()):  # in one order, so that two sections cannot deadlock
            locks.enter_context(FileLock(path.with_suffix(".lock")))
        for agent, path in paths.items():
            with contextlib.suppress(OSError, ValueError):  # absent or damaged
                found[agent] = deep.load(path, env)
        if missing := {agent: agent for agent in paths if agent not in found}:
            for agent, result in deep.compare(env, missing, **options).items():
                result.save(paths[agent])
                found[agent] = result
    return {name: found[agent] for name, agent in agents.items()}


def _tune(name: str, env: Problem, agents: Named, steps: int, measure: Measure) -> dict[str, float]:
    """Each agent's best learning rate on the same grid, on seeds that the book never reports."""
    best = {}
    for label, agent in agents.items():
        grid = {"learning_rate": LEARNING_RATES}
        tuned = deep.tune(env, agent, grid, steps=steps, measure=measure)
        best[label] = tuned.best["learning_rate"]
        print(f"  {label}: {tuned.scores.mean(axis=1).round(4)}", flush=True)
    print(f"{name}: rates={list(best.values())}", flush=True)
    return best


def _enter_probes(name: str, env: Problem, agent: DeepAgent, runs: int) -> None:
    """One run in double precision, and a whole stack just as it will be trained."""
    own = env if table_of(env) or isinstance(env, Simulator) and env.image else None
    ledger.probe(name, deep.probe(agent, own))
    size = min(runs, stack_size(describe(env), "cpu"))
    if isinstance(agent, BufferSettings):  # in single precision, rounding can change the draws
        agent = replaced(agent, priority_power=0.0)
    for part, found in probe_stack(agent, own, size, torch.float32)._asdict().items():
        weights = np.linspace(1, 2, found.size)  # unequal, so that swapping two runs shows
        ledger.exact(f"{name}.{part}", np.average(found.ravel(), weights=weights), "stack")


def study(
    name: str,
    env: Problem,
    agents: Named,
    *,
    steps: int,
    runs: int,
    rates: Sequence[float] | None = None,
    snapshots: Sequence[int] = (),
    measure: Measure = score,
) -> dict[str, deep.Agents]:
    """Train the named agents, and enter each one's probes and its runs' scores in the ledger.

    `rates` are their tuned learning rates, in order, as `make tune` prints them. `measure` takes
    the place of the score, in tuning and in the ledger.
    """
    if rates is not None:
        if len(rates) != len(agents):
            raise ValueError(f"rates must have one for each of {list(agents)}, got {list(rates)}")
        tuning = "TDBOOK_TUNE" in os.environ
        tuned = _tune(name, env, agents, steps, measure).values() if tuning else rates
        agents = {
            k: a.but(learning_rate=r) for (k, a), r in zip(agents.items(), tuned, strict=True)
        }
    for label, agent in agents.items():
        _enter_probes(f"probe.{name}.{slug(label)}", env, agent, runs)
    kept = [step_count(step) for step in snapshots]
    results = _train_or_load(env, agents, step_count(steps), run_count(runs), SEED, kept)
    for label, result in results.items():
        trained.mean(f"study.{name}.{slug(label)}.score", measure(result))
    return results
