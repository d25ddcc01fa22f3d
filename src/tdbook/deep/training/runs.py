"""The calls that train deep agents."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from tdbook import tuning
from tdbook._core import checks
from tdbook._core.fingerprints import content_digest
from tdbook._core.progress import announce
from tdbook.deep.agents import DeepAgent
from tdbook.deep.dqn import DQN
from tdbook.deep.networks.base import Weights
from tdbook.deep.presets import ATARI_DQN
from tdbook.deep.randomness import WEIGHTS, Draws
from tdbook.deep.settings import refuse_unused, replaced
from tdbook.deep.tasks.problems import Problem, describe, id_of, is_atari, name_of
from tdbook.deep.trained import Agents
from tdbook.deep.training.checkpoints import claimed
from tdbook.deep.training.loop import Trained, TrainingJob
from tdbook.deep.training.stacks import Plan, carry_out, plan, train_stack


def _digest(weights: Weights) -> str:
    return content_digest(b"".join(weights[name].tobytes() for name in sorted(weights)))[:8]


def _request(env: Problem, planned: Plan) -> dict[str, Any]:
    """All that a checkpoint's folder can be told of the call, less what cannot affect training."""
    agents = {}
    for number, (job, *_) in enumerate(planned):
        spare = {*job.agent.unused(), "clip_returns"}
        settings = {name: v for name, v in job.agent.to_json().items() if name not in spare}
        agents[f"agent {number}"] = {"the agent's class": type(job.agent).__name__, **settings}
    return {
        "steps": job.steps,
        "runs": planned[0][-1].runs.stop,
        "stack": len(job.runs),
        "seed": job.seed,
        "the digest of initial": _digest(planned[0][0].initial or {}),
        "snapshots": job.snapshots,
        "env": name_of(env),
        "the environment's id": id_of(env),
        "space": asdict(job.space),
        "agents": agents,
    }


def _saving(planned: Plan, folder: Path, every: int | None, request: dict[str, Any]) -> Plan:
    def saving(number: int, job: TrainingJob) -> TrainingJob:
        return replace(
            job,
            space=replace(job.space, real_pixels=request["space"]["real_pixels"]),  # as its buffer
            checkpoint=folder / f"runs-{number}-{job.runs.start}.npz",
            checkpoint_every=every,
            checkpoint_request=request,
        )

    return [[saving(number, job) for job in stacks] for number, stacks in enumerate(planned)]


def compare(
    env: Problem,
    agents: Mapping[Any, DeepAgent],
    *,
    steps: int,
    runs: int | None = None,
    seed: int = 0,
    initial: Agents | None = None,
    device: str = "cpu",
    snapshots: Sequence[int] = (),
    progress: bool = True,
    checkpoint: str | Path | None = None,
    checkpoint_every: int | None = None,
    resume: bool = False,
) -> dict[Any, Agents]:
    """`train` each of several named agents, side by side on the available cores."""
    if not isinstance(agents, Mapping) or not agents:
        raise TypeError(f'agents must be like {{"Plain": deep.DQN()}}, got {agents!r}')
    checks.choice("resume", resume, (True, False))
    if checkpoint_every is not None:
        checks.count("checkpoint_every", checkpoint_every)
    planned = plan(env, list(agents.values()), steps, runs, seed, initial, device, snapshots)
    if checkpoint is not None:
        folder = Path(checkpoint).resolve()
        with claimed(folder, _request(env, planned), resume) as request:
            if resume and not any(folder.glob("runs-*.npz")):
                announce(f"{folder} holds no checkpoint yet, so training begins.", progress)
            trained = carry_out(env, _saving(planned, folder, checkpoint_every, request), progress)
    elif resume or checkpoint_every:
        raise ValueError("resume and checkpoint_every need a folder: pass checkpoint=")
    else:
        trained = carry_out(env, planned, progress)
    return dict(zip(agents, trained, strict=True))


def train(
    env: Problem,
    agent: DeepAgent | None = None,
    *,
    steps: int,
    runs: int | None = None,
    seed: int = 0,
    initial: Agents | None = None,
    device: str = "cpu",
    snapshots: Sequence[int] = (),
    progress: bool = True,
    checkpoint: str | Path | None = None,
    checkpoint_every: int | None = None,
    resume: bool = False,
) -> Agents:
    """Train independent runs of an agent, one by default, each for `steps` steps.

    `env` is one of `tdbook.envs`' problems, a Gymnasium id or environment, or a function or class
    that makes one. It needs discrete actions, and a mask of the legal ones is honoured.
    Observations may be vectors, indices, tuples or images. `agent` defaults to `DQN()`, or
    `ATARI_DQN` for an Atari id. `snapshots` are steps at which to keep the weights, for `at`.

    `initial` is trained agents, whose weights the runs begin from, and whose settings and number
    of runs are then the defaults. The buffer and the schedules begin anew.

    `checkpoint` is a folder to save in, about every ten seconds or else every `checkpoint_every`
    steps. With `resume`, the call goes on from there, to the same `steps` or more.
    """
    if agent is None:
        agent = getattr(initial, "settings", None) or (ATARI_DQN if is_atari(env) else DQN())
    return compare(
        env,
        {0: agent},
        steps=steps,
        runs=runs,
        seed=seed,
        initial=initial,
        device=device,
        snapshots=snapshots,
        progress=progress,
        checkpoint=checkpoint,
        checkpoint_every=checkpoint_every,
        resume=resume,
    )[0]


def _unless_it_diverges(job: TrainingJob) -> Trained | None:
    try:
        return train_stack(job)
    except FloatingPointError:
        return None


def _distinct(agent: DeepAgent, trials: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each trial without the settings that are unused in it. One that no trial uses is refused."""
    unused = [replaced(agent, **trial).unused() for trial in trials]
    never = {name: need for name, need in unused[0].items() if all(name in u for u in unused)}
    distinct = []
    for trial, spare in zip(trials, unused, strict=True):
        refuse_unused(never, trial, agent)
        if (used := {name: v for name, v in trial.items() if name not in spare}) not in distinct:
            distinct.append(used)
    return distinct


def tune(
    env: Problem,
    agent: DeepAgent,
    grid: tuning.Grid,
    *,
    steps: int,
    runs: int = tuning.TUNING_RUNS,
    seed: int = tuning.TUNING_SEED,
    measure: tuning.Measure = tuning.score,
    initial: Agents | None = None,
    device: str = "cpu",
    progress: bool = True,
) -> tuning.Tuning:
    """Train the agent with each combination of the grid's settings, and score its runs.

    ``agent.but(**tuned.best)`` is then the best of them. `measure` takes the trained agents, and
    gives a number for each run, where more is better.
    """
    if not isinstance(agent, DeepAgent):
        raise TypeError(f"agent must be deep.DQN(...), deep.PQN(...) or the like, got {agent!r}")
    trials = _distinct(agent, tuning.combinations(grid))
    agents = [replaced(agent, **changes) for changes in trials]
    planned = plan(env, agents, steps, runs, seed, initial, device)
    results = carry_out(env, planned, progress, _unless_it_diverges)
    measured = [measure(found) if found else np.full(runs, np.nan) for found in results]
    return tuning.Tuning.of(trials, measured, runs)


def count_weights(env: Problem, agent: DeepAgent) -> int:
    """The number of trainable weights in one run's network."""
    network = agent.make_network(Draws(0, range(1), WEIGHTS), describe(env))
    return sum(weights.numel() for weights in network.parameters() if weights.requires_grad)
