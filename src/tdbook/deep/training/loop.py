"""The one training loop, for a stack of runs of any agent."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tdbook._core.progress import announce, progress
from tdbook.deep import randomness
from tdbook.deep.agents import Outset, Recipe
from tdbook.deep.exploration import NotFinite
from tdbook.deep.fast.processor import tuned
from tdbook.deep.history import History, Recorder, tally
from tdbook.deep.randomness import Draws, Noise, streams_of
from tdbook.deep.tasks.copies import open_copies
from tdbook.deep.tasks.making import Problem
from tdbook.deep.tasks.spaces import Space
from tdbook.deep.training.checkpoints import Checkpoint, capture, restore
from tdbook.envs.copies import Step

Weights = dict[str, np.ndarray]


@dataclass(frozen=True)
class Job:
    problem: Problem
    space: Space
    agent: Recipe
    steps: int
    runs: range
    seed: int
    device: str = "cpu"
    snapshots: tuple[int, ...] = ()
    progress: bool = False
    dtype: torch.dtype = torch.float32
    checkpoint: Path | None = None
    checkpoint_every: int | None = None


class Trained(NamedTuple):
    history: History
    weights: dict[int, Weights]  # at each snapshot, and at the end
    updates: int


class Training:
    STATE = (
        *("step", "kept", "draws", "torch_rng"),
        *("copies", "learner", "exploration", "experience", "recorder"),
    )

    def __init__(self, job: Job) -> None:
        agent, like = job.agent, torch.empty(0, device=job.device, dtype=job.dtype)
        self.job, self.step = job, 0
        self.kept: list[Weights] = []  # at each of `due` that has passed
        self.due = sorted({*job.snapshots, job.steps})
        self.draws = Draws(job.seed, job.runs, randomness.WEIGHTS)
        self.new_network = partial(agent.make_network, self.draws, job.space)
        noise = Noise(Draws(job.seed, job.runs, randomness.NOISE), like) if agent.noisy else None
        self.learner = agent.make_learner(self.new_network().to(like), noise)
        choices = streams_of(job.seed, job.runs, randomness.ACTIONS, agent.envs)
        self.exploration = agent.make_exploration(self.learner, choices)
        self.recorder = Recorder(job.runs, agent.envs, job.steps, job.space.n_states)
        self.checkpoint = job.checkpoint and Checkpoint(job.checkpoint, job.checkpoint_every)

    def run(self) -> Trained:
        job, envs = self.job, self.job.agent.envs
        note = self.recorder.recent_return
        with self._set_up(), progress(job.steps, "step", lambda: self.step, note, job.progress):
            while self.step + envs <= job.steps:
                self._keep_weights(self.step)
                self._take_step()
                if self.checkpoint and self.checkpoint.due(self.step):
                    self._save()
            self._keep_weights(job.steps)
            if self.checkpoint and self.checkpoint.last_step < self.step:
                self._save()
        weights = dict(zip(self.due, self.kept, strict=True))
        return Trained(self.recorder.history(), weights, self.learner.updates)

    def _take_step(self) -> None:
        copies, observation = self.copies, self.copies.observation
        by_run = observation.reshape(len(self.job.runs), -1, *observation.shape[1:])
        actions = self.exploration.act(by_run, copies.legal, self.step / self.job.steps)
        outcome = copies.step(actions)
        self.step += self.job.agent.envs
        self.recorder.add_step(outcome)
        if self.job.space.n_states:
            tally(self.recorder.visits, by_run)
        self.exploration.observe(outcome)
        self.experience.add(observation, actions, self._as_learned(outcome), copies.observation)
        self.experience.teach(self.step, self._update)
        self.learner.target.after_step(self.step)
        self.recorder.note_time()

    def _as_learned(self, outcome: Step) -> Step:
        if self.job.agent.clip_rewards:
            outcome = outcome._replace(reward=outcome.reward.clip(-1, 1))
        if not self.job.agent.bootstrap_time_limits:
            outcome = outcome._replace(terminated=outcome.terminated | outcome.truncated)
        return outcome

    def _update(self, batch: Any) -> Tensor | None:
        agent, done = self.job.agent, (self.step - 1) / self.job.steps
        rate = agent.learning_rate * (1 - done if agent.decay else 1)
        losses, surprise = self.learner.update(batch, rate)
        by_run = losses.cpu().numpy()
        if not math.isfinite(by_run.sum()):
            raise NotFinite("the loss", by_run)
        dormant = partial(self.learner.network.dormant_units, batch.observations)
        self.recorder.add_update(done, by_run, dormant)
        if self.job.space.n_states:
            tally(self.recorder.replays, batch.observations.cpu().numpy())
        return surprise

    def _keep_weights(self, step: int) -> None:
        while len(self.kept) < len(self.due) and self.due[len(self.kept)] <= step:
            statistics, envs = self.copies.statistics(), self.job.agent.envs
            arrays = capture(self.learner.acting) | {k: a[::envs] for k, a in statistics.items()}
            self.kept.append({name: array.copy() for name, array in arrays.items()})

    @contextlib.contextmanager
    def _set_up(self) -> Iterator[None]:
        """Open the environments, and take up where a checkpoint left off."""
        job = self.job
        saved = self.checkpoint and self.checkpoint.read()
        starts = streams_of(job.seed, job.runs, randomness.ENVIRONMENT, job.agent.envs)
        if saved:  # an environment that must begin anew should not repeat its first episodes
            starts += np.uint64((saved["step"] << 33) % 2**64)
        statistics = saved["statistics"] if saved else None
        with (
            open_copies(job.problem, job.space, starts, statistics) as self.copies,
            tuned(job.space.large),
            torch.random.fork_rng(devices=[]),
        ):
            samples = partial(streams_of, job.seed, job.runs, randomness.SAMPLES)
            torch.default_generator.manual_seed(int(samples()[0, 0]))  # for a network's own dropout
            first = self.copies.observation
            outset = Outset(job.steps, first, samples, self.new_network, self.exploration)
            self.experience = job.agent.make_experience(self.learner, outset)
            if saved:
                restore(self, saved)
                announce(f"Resuming from step {self.step:,} of {job.steps:,}.", job.progress)
            if saved and not self.copies.resumable:
                self.exploration.interrupt()
                self.experience.interrupt(self.copies.observation)
                self.recorder.drop_unfinished()
            try:
                yield
            except NotFinite as error:
                raise FloatingPointError(
                    f"{error.what} is NaN or infinite in run {job.runs[error.row]} at step "
                    f"{self.step:,}: lower learning_rate, or scale down rewards and observations"
                ) from None

    def _save(self) -> None:
        assert self.checkpoint
        self.recorder.stopwatch.read()
        self.checkpoint.write(capture(self) | {"statistics": self.copies.statistics()})

    @property
    def torch_rng(self) -> Tensor:
        return torch.get_rng_state()

    @torch_rng.setter
    def torch_rng(self, state: Tensor) -> None:
        torch.set_rng_state(state)


def train_stack(job: Job) -> Trained:
    return Training(job).run()
