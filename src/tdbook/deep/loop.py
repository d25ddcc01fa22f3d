"""The one training loop, for a stack of runs of any agent."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tdbook.acting import epsilon_greedy
from tdbook.deep.copies import open_copies
from tdbook.deep.experience import FromReplay, FromRollout
from tdbook.deep.history import POINTS, History, episodes_of
from tdbook.deep.learner import Learner
from tdbook.deep.losses import Batch
from tdbook.deep.network import dormant_units, shortcut
from tdbook.deep.randomness import ACTIONS, ENVIRONMENT, SAMPLES, streams_of
from tdbook.deep.settings import DQN, PQN
from tdbook.deep.tasks import Problem, Space
from tdbook.envs.simulator import Step
from tdbook.jit import compiled
from tdbook.runs import progress_bar

Weights = dict[str, np.ndarray]


@dataclass(frozen=True)
class Job:
    problem: Problem
    space: Space
    agent: DQN | PQN
    steps: int
    runs: range
    seed: int
    device: str = "cpu"
    snapshots: tuple[int, ...] = ()
    progress: bool = False
    dtype: torch.dtype = torch.float32


@compiled
def _choose(values: np.ndarray, epsilon: float, rngs: np.ndarray, actions: np.ndarray) -> bool:
    """Fill in an action for each of (runs, envs, actions), unless some value is not finite."""
    runs, envs, n_actions = values.shape
    for i in range(runs * envs):
        row = values[i // envs, i % envs]
        for action in range(n_actions):
            if not math.isfinite(row[action]):
                return False
        actions[i] = epsilon_greedy(row, epsilon, rngs[i])
    return True


@contextlib.contextmanager
def _tuned_for(space: Space) -> Iterator[None]:
    """Small networks run fastest on one thread, and with denormal numbers flushed to zero."""
    threads = torch.get_num_threads()
    torch.set_num_threads(threads if math.prod(space.shape) > 1000 else 1)
    torch.set_flush_denormal(True)
    np.empty(30 << 20, np.uint8)  # freeing this stops glibc giving each large temporary back
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


class Training:
    def __init__(self, job: Job) -> None:
        self.job, self.step = job, 0
        self.learner = Learner(job.agent, job.space, job.seed, job.runs, job.device, job.dtype)
        self.losses = np.zeros((len(job.runs), POINTS))
        self.dormant = np.full_like(self.losses, np.nan)
        self.updates = np.zeros(POINTS)
        self.weights: dict[int, Weights] = {}
        self.envs = job.agent.envs if isinstance(job.agent, PQN) else 1
        self.values = shortcut(self.learner.network, self.envs) or self.learner.array_values

    def run(self) -> History:
        job, agent, runs, envs = self.job, self.job.agent, self.job.runs, self.envs
        choices = streams_of(job.seed, runs, ACTIONS, envs)
        samples = streams_of(job.seed, runs, SAMPLES)
        starts = streams_of(job.seed, runs, ENVIRONMENT, envs)
        rewards = np.empty((job.steps // envs, len(choices)))
        ended, due = np.empty(rewards.shape, bool), sorted(job.snapshots)
        with (
            open_copies(job.problem, job.space, starts) as copies,
            _tuned_for(job.space),
            progress_bar(job.steps, "step", job.progress) as bar,
        ):
            experience = (
                FromRollout(agent, self.learner, samples)
                if isinstance(agent, PQN)
                else FromReplay(agent, self.learner, job.steps, copies.observation, samples)
            )
            for t in range(len(rewards)):
                while due and due[0] <= self.step:
                    self.keep_weights(due.pop(0))
                observation = copies.observation
                actions = self.act(observation, choices)
                outcome = copies.step(actions)
                rewards[t], ended[t] = outcome.reward, outcome.terminated | outcome.truncated
                self.step += envs
                experience.add(observation, actions, self.as_learned(outcome), copies.observation)
                experience.teach(self.step, self.update)
                bar.update(envs)
        for step in (*due, job.steps):
            self.keep_weights(step)
        run, step_ended, total = episodes_of(rewards, ended, runs)
        counts = np.where(self.updates > 0, self.updates, np.nan)
        return History(run, step_ended, total, self.losses / counts, self.dormant)

    def act(self, observation: np.ndarray, rngs: np.ndarray) -> np.ndarray:
        by_run = observation.reshape(len(self.job.runs), -1, *observation.shape[1:])
        values = self.values(by_run)
        epsilon = self.job.agent.epsilon(self.step / self.job.steps)
        actions = np.empty(len(rngs), np.int64)
        if not _choose(values, epsilon, rngs, actions):
            raise self.diverged("Q", values.sum(axis=(1, 2)))
        return actions

    def as_learned(self, outcome: Step) -> Step:
        if self.job.agent.clip_rewards:
            outcome = outcome._replace(reward=outcome.reward.clip(-1, 1))
        if not self.job.agent.bootstrap_time_limits:
            outcome = outcome._replace(terminated=outcome.terminated | outcome.truncated)
        return outcome

    def update(self, batch: Batch) -> Tensor | None:
        agent, progress = self.job.agent, (self.step - 1) / self.job.steps
        rate = agent.learning_rate * (1 - progress if agent.decay else 1)
        losses, surprise = self.learner.update(batch, rate)
        by_run = losses.cpu().numpy()
        if not math.isfinite(by_run.sum()):
            raise self.diverged("the loss", by_run)
        point = int(progress * POINTS)
        if not self.updates[point]:
            self.dormant[:, point] = dormant_units(self.learner.network, batch.observations)
        self.losses[:, point] += by_run
        self.updates[point] += 1
        return surprise

    def diverged(self, what: str, by_run: np.ndarray) -> FloatingPointError:
        run = self.job.runs[np.isfinite(by_run).argmin()]
        return FloatingPointError(
            f"{what} is NaN or infinite in run {run} at step "
            f"{self.step:,}: lower learning_rate, or scale down the rewards and observations"
        )

    def keep_weights(self, step: int) -> None:
        state = self.learner.network.state_dict()
        self.weights[step] = {name: tensor.cpu().numpy().copy() for name, tensor in state.items()}


def train_stack(job: Job) -> tuple[History, dict[int, Weights], int]:
    """The history, the weights at each snapshot and at the end, and the number of updates."""
    training = Training(job)
    return training.run(), training.weights, training.learner.updates
