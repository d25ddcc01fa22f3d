"""A few updates on fixed data, whose result is the same on any machine and moves if a rule does."""

from typing import NamedTuple

import numpy as np
import torch

from tdbook import envs
from tdbook.deep.agents import DeepAgent
from tdbook.deep.randomness import EVALUATION, WEIGHTS, Draws, streams_of
from tdbook.deep.settings import LossSettings, replaced
from tdbook.deep.tasks.copies import open_copies
from tdbook.deep.tasks.problems import Problem, describe
from tdbook.deep.training.loop import Training, TrainingJob

UPDATES = 20


class Probed(NamedTuple):
    losses: np.ndarray  # each run's mean over the updates
    values: np.ndarray  # (runs, actions): what each run would then act on, in a first state


def probe_stack(
    agent: DeepAgent, env: Problem | None, runs: int, dtype: torch.dtype, at_random: bool = True
) -> Probed:
    """Probe a whole stack. In single precision it takes the same fast paths as real training."""
    problem = envs.cartpole(time_limit=15) if env is None else env
    if at_random:  # so that the data ignores the network
        agent = replaced(agent, epsilon_start=1.0, epsilon_end=1.0)
    if isinstance(agent, LossSettings):  # whose range was not meant for this problem
        agent = replaced(agent, clip_returns=True)
    agent, steps = agent.shortened(UPDATES)
    space = describe(problem)
    training = Training(TrainingJob(problem, space, agent, steps, range(runs), 0, dtype=dtype))
    target = getattr(training.learner, "target", None)
    if target and target.every:
        # Until its one copy, an unrelated target network shows up any confusion of the two.
        target.network = agent.make_network(Draws(1, range(runs), WEIGHTS), space).to(dtype)
    losses = np.nanmean(training.run().history.loss, axis=1)
    starts = streams_of(0, range(runs), EVALUATION, agent.envs)
    with open_copies(problem, space, starts) as copies:
        by_run = copies.observation.reshape(runs, agent.envs, *space.stacked_shape)
    return Probed(losses, training.exploration.values(by_run).mean(axis=1))


def probe(agent: DeepAgent, env: Problem | None = None) -> float:
    """The agent's mean loss over 20 updates on fixed data, in double precision.

    Actions are random, so the data does not depend on the network, and the schedules are shortened
    so that all of them act. The result is the same on any machine, and moves if any rule changes.
    """
    return float(probe_stack(agent, env, 1, torch.float64).losses[0])
