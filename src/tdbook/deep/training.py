"""Training many runs: checking the request, splitting it into stacks, and joining the results."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from tdbook import checks
from tdbook.deep.copies import open_copies
from tdbook.deep.experience import replay_slots
from tdbook.deep.history import History
from tdbook.deep.loop import Job, train_stack
from tdbook.deep.network import Network
from tdbook.deep.randomness import WEIGHTS, Draws
from tdbook.deep.replay import replay_bytes
from tdbook.deep.settings import ATARI_DQN, DQN, PQN
from tdbook.deep.tasks import Problem, Space, describe, is_atari, portable
from tdbook.deep.trained import Agents
from tdbook.runs import spread
from tdbook.settings import workers
from tdbook.streams import streams, uniforms


def stack_size(space: Space, device: str) -> int:
    """Never set by the number of workers: a stack's size can change its rounding."""
    large = math.prod(space.shape) > 1000
    return 1 if large else 32 if device == "cpu" else 1024


def _check(agent: DQN | PQN, space: Space, steps: int, at_once: int) -> None:
    if not isinstance(agent, DQN | PQN):
        raise TypeError(f"agent must be deep.DQN(...) or deep.PQN(...), got {agent!r}")
    if isinstance(agent, DQN):
        first = (agent.warmup // agent.update_every + 1) * agent.update_every
        size = replay_bytes(space, replay_slots(agent, steps), agent.prioritized)
        what, advice = "the replay buffers", "lower buffer or runs"
    else:
        first = agent.envs * agent.rollout
        size = 8 * space.frames * replay_bytes(space, first, False)
        what, advice = "the rollouts", "lower envs, rollout or runs"
    checks.fits_in_memory(what, at_once * size, advice)
    checks.fits_in_memory("the record of rewards", at_once * 17 * steps, "lower steps or runs")
    if steps < first:
        raise ValueError(
            f"steps must be at least {first}, or this agent never updates; got {steps}"
        )


def compare(
    env: Problem,
    agents: Mapping[Any, DQN | PQN],
    *,
    steps: int,
    runs: int = 1,
    seed: int = 0,
    device: str = "cpu",
    snapshots: Sequence[int] = (),
    progress: bool = True,
) -> dict[Any, Agents]:
    """`train` each of several named agents, side by side on the available cores."""
    steps, runs = checks.count("steps", steps), checks.count("runs", runs)
    seed = checks.count("seed", seed, 0)
    kept = tuple(checks.count("snapshots", step, 0) for step in snapshots)
    if max(kept, default=0) > steps:
        raise ValueError(f"snapshots must not pass steps = {steps}, got {max(kept)}")
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(
            f"device {device!r} is not available: {str(error).splitlines()[0]}"
        ) from None
    space, task = describe(env), portable(env)
    size = stack_size(space, str(device))
    for agent in agents.values():
        _check(agent, space, steps, min(runs * len(agents), min(size, runs) * workers()))
    stacks = [range(first, min(first + size, runs)) for first in range(0, runs, size)]
    jobs = [
        Job(
            task, space, agent, steps, stack, seed, device, kept, progress and i == stack.start == 0
        )
        for i, agent in enumerate(agents.values())
        for stack in stacks
    ]
    results = iter([*spread(train_stack, jobs, threads=False, progress=progress and len(jobs) > 1)])
    trained = {}
    for name, agent in agents.items():
        histories, weights, updates = zip(*(next(results) for _ in stacks), strict=True)
        joined = {
            step: {key: np.concatenate([part[step][key] for part in weights]) for key in first}
            for step, first in weights[0].items()
        }
        trained[name] = Agents(
            env, space, agent, steps, seed, updates[0], History.join(histories), joined
        )
    return trained


def train(
    env: Problem,
    agent: DQN | PQN | None = None,
    *,
    steps: int,
    runs: int = 1,
    seed: int = 0,
    device: str = "cpu",
    snapshots: Sequence[int] = (),
    progress: bool = True,
) -> Agents:
    """Train independent runs of an agent, each for `steps` steps of its environment.

    `env` is one of `tdbook.envs`' problems, a Gymnasium id, or a function that makes a Gymnasium
    environment. It needs discrete actions; observations may be vectors, indices or images. One
    with no time limit gets 10,000 steps. `agent` defaults to `DQN()`, or `ATARI_DQN` for an
    ``ALE/`` id. `snapshots` are steps at which to keep the weights, for `Agents.at`.
    """
    agents = {0: agent if agent is not None else ATARI_DQN if is_atari(env) else DQN()}
    options: dict[str, Any] = {"device": device, "snapshots": snapshots, "progress": progress}
    return compare(env, agents, steps=steps, runs=runs, seed=seed, **options)[0]


def count_weights(env: Problem, agent: DQN | PQN) -> int:
    """The number of trainable weights in one run's network."""
    network = Network(Draws(0, range(1), WEIGHTS), agent, describe(env))
    return sum(weights.numel() for weights in network.parameters())


def random_returns(env: Problem, *, episodes: int, seed: int = 0) -> np.ndarray:
    """The returns of a policy that picks every action uniformly at random."""
    space, episodes = describe(env), checks.count("episodes", episodes)
    rngs, choices = streams(seed, episodes, purpose=0), streams(seed, episodes, purpose=1)
    totals, going = np.zeros(episodes), np.ones(episodes, bool)
    with open_copies(env, space, rngs) as copies:
        while going.any():
            step = copies.step((uniforms(choices, 1)[:, 0] * space.n_actions).astype(np.int64))
            totals += going * step.reward
            going &= ~(step.terminated | step.truncated)
    return totals
