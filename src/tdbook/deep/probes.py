"""A few updates on fixed data, whose result is the same on any machine and moves if a rule does."""

from typing import NamedTuple

import numpy as np
import torch

from tdbook import envs
from tdbook.deep.copies import open_copies
from tdbook.deep.learner import Learner
from tdbook.deep.loop import Job, Training
from tdbook.deep.randomness import EVALUATION, streams_of
from tdbook.deep.settings import DQN, PQN
from tdbook.deep.tasks import Problem, describe

UPDATES = 20


class Probed(NamedTuple):
    losses: np.ndarray  # each run's mean over the updates
    values: np.ndarray  # (runs, actions): what each run would then act on, in a first state


def _shortened(agent: DQN | PQN) -> tuple[DQN | PQN, int]:
    """The agent with schedules so short that all of them act, and the steps that it needs."""
    agent = agent.but(epsilon_start=1.0, epsilon_end=1.0)  # so the data ignores the network
    if isinstance(agent, PQN):
        return agent.but(envs=4, rollout=16, epochs=2, minibatches=2), 4 * 16 * UPDATES // 4
    agent = agent.but(
        warmup=200,
        update_every=4,
        updates=1,
        anneal=16,
        target_every=agent.target_every and 240,
        reset_every=agent.reset_every and 12,
    )
    return agent, 200 + 4 * UPDATES


def probe_stack(agent: DQN | PQN, env: Problem | None, runs: int, dtype: torch.dtype) -> Probed:
    """Probe a whole stack. In single precision it takes the same fast paths as real training."""
    problem = envs.cartpole(time_limit=15) if env is None else env
    (agent, steps), space = _shortened(agent), describe(problem)
    training = Training(Job(problem, space, agent, steps, range(runs), 0, dtype=dtype))
    if isinstance(agent, DQN) and agent.target_every:
        # Until its one copy, an unrelated target network shows up any confusion of the two.
        unrelated = Learner(agent, space, 1, range(runs), dtype=dtype)
        training.learner.target_network = unrelated.network
    losses = np.nanmean(training.run().loss, axis=1)
    starts = streams_of(0, range(runs), EVALUATION, training.envs)
    with open_copies(problem, space, starts) as copies:
        by_run = copies.observation.reshape(runs, training.envs, *space.stacked_shape)
    return Probed(losses, training.values(by_run).mean(axis=1))


def probe(agent: DQN | PQN, env: Problem | None = None) -> float:
    """The agent's mean loss over 20 updates on fixed data, in double precision.

    Actions are random, so the data does not depend on the network, and the schedules are shortened
    so that all of them act. The result is the same on any machine, and moves if any rule changes.
    """
    return float(probe_stack(agent, env, 1, torch.float64).losses[0])
