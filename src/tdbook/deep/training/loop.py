"""The one training loop, for a stack of runs of any agent. `_take_step` is its heart."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tdbook._core.progress import announce, progress
from tdbook.deep import randomness
from tdbook.deep.agents import DeepAgent, TrainingContext
from tdbook.deep.exploration import NotFinite
from tdbook.deep.fast.processor import tuned
from tdbook.deep.history import History, HistoryRecorder, tally
from tdbook.deep.networks.base import Weights, load_weights
from tdbook.deep.randomness import Draws, streams_of
from tdbook.deep.tasks import normalizers
from tdbook.deep.tasks.copies import open_copies
from tdbook.deep.tasks.problems import Problem
from tdbook.deep.tasks.spaces import Space
from tdbook.deep.training.checkpoints import Checkpoint
from tdbook.deep.training.state import capture, restore


@dataclass(frozen=True)
class TrainingJob:
    problem: Problem
    space: Space
    agent: DeepAgent
    steps: int
    runs: range
    seed: int
    device: str = "cpu"
    snapshots: tuple[int, ...] = ()
    progress: bool = False
    dtype: torch.dtype = torch.float32
    initial: Weights | None = None  # of these runs, if they go on from trained agents
    earlier_steps: int = 0  # that those agents trained for
    same_task: bool = False  # as theirs
    checkpoint: Path | None = None
    checkpoint_every: int | None = None
    checkpoint_request: dict[str, Any] = field(default_factory=dict)

    @property
    def stream_seed(self) -> int:
        """Training that goes on from earlier training must not repeat its random numbers."""
        return self.seed + (self.earlier_steps << 64)


class Trained(NamedTuple):
    history: History
    weights: dict[int, Weights]  # at each snapshot, and at the end
    updates: int


class Training:
    STATE = (
        *("step", "snapshots", "draws", "torch_rng", "copies", "learner"),
        *("exploration", "experience", "reward_scale", "recorder"),
    )

    def __init__(self, job: TrainingJob) -> None:
        agent = job.agent
        like = torch.empty(0, device=job.device, dtype=job.dtype)
        self.job = job
        self.step = 0
        self.snapshots: dict[str, Weights] = {}  # by their steps, as text for JSON's sake
        self.due = sorted({*job.snapshots, job.steps})
        self.draws = Draws(job.stream_seed, job.runs, randomness.WEIGHTS)
        self.new_network = partial(agent.make_network, self.draws, job.space)
        network = self.new_network().to(like)
        if job.initial:
            load_weights(network, job.initial)
        noise = agent.make_noise(Draws(job.stream_seed, job.runs, randomness.NOISE), like)
        self.learner = agent.make_learner(network, noise)
        choices = streams_of(job.stream_seed, job.runs, randomness.ACTIONS, agent.envs)
        self.exploration = agent.make_exploration(self.learner, choices)
        self.reward_scale = None
        if agent.scale_rewards and network.unit is not None:
            self.reward_scale = agent.make_reward_scale(network.unit)
            if job.same_task:
                self.reward_scale.hold()
        self.range_check = agent.make_range_check(len(choices))
        self.recorder = HistoryRecorder(job.runs, agent.envs, job.steps, job.space.n_states)
        self.checkpoint = job.checkpoint and Checkpoint(job.checkpoint, job.checkpoint_every)

    def run(self) -> Trained:
        job = self.job
        note = self.recorder.recent_return
        with self._set_up(), progress(job.steps, "step", lambda: self.step, note, job.progress):
            while self.step + job.agent.envs <= job.steps:
                self._keep_weights(self.step)
                self._take_step()
                if self.checkpoint and self.checkpoint.due(self.step):
                    self._save()
            self._keep_weights(job.steps)
            if self.checkpoint and self.checkpoint.last_step < self.step:
                self._save()
        weights = {step: self.snapshots[str(step)] for step in self.due}
        return Trained(self.recorder.history(), weights, self.learner.updates)

    def _take_step(self) -> None:
        job = self.job
        copies = self.copies
        before = copies.observation
        by_run = before.reshape(len(job.runs), -1, *before.shape[1:])

        actions = self.exploration.act(by_run, copies.legal, self.step / job.steps)
        outcome = copies.step(actions)
        self.step += job.agent.envs
        self.recorder.add_step(by_run, outcome)
        self.exploration.observe(outcome)

        learned = job.agent.as_learned(outcome)
        if self.reward_scale:
            self.reward_scale.observe(learned, self.step / job.steps)
        if self.range_check:
            self.range_check.observe(learned)
        self.experience.add(before, actions, learned, copies.observation)

        for batch in self.experience.batches(self.step):
            self._update(batch)
        self.learner.after_step(self.step)
        self.recorder.note_time()

    def _update(self, batch: Any) -> None:
        agent = self.job.agent
        done = (self.step - 1) / self.job.steps
        rate = agent.learning_rate * (1 - done if agent.decay else 1)
        losses, errors = self.learner.update(batch, rate)
        by_run = losses.cpu().numpy()
        if not math.isfinite(by_run.sum()):
            raise NotFinite("the loss", by_run)
        if errors is not None:
            self.experience.reprioritize(errors.cpu().numpy())
        dormant = partial(self.learner.network.dormant_units, batch.observations)
        self.recorder.add_update(done, by_run, dormant)
        if self.job.space.n_states:
            tally(self.recorder.replays, batch.observations.cpu().numpy())

    def _keep_weights(self, step: int) -> None:
        while (kept := len(self.snapshots)) < len(self.due) and self.due[kept] <= step:
            envs = self.job.agent.envs
            statistics = {name: rows[::envs] for name, rows in self.copies.statistics().items()}
            arrays = capture(self.learner.acting) | statistics
            self.snapshots[str(self.due[kept])] = {name: a.copy() for name, a in arrays.items()}

    @contextlib.contextmanager
    def _set_up(self) -> Iterator[None]:
        """Open the environments, and take up where a checkpoint left off."""
        job = self.job
        saved = self.checkpoint and self.checkpoint.read(job.checkpoint_request)
        starts = streams_of(job.stream_seed, job.runs, randomness.ENVIRONMENT, job.agent.envs)
        statistics = None
        if saved:
            # An environment that must begin anew should not repeat its first episodes.
            starts += np.uint64((saved["step"] << 33) % 2**64)
            statistics = saved["statistics"]
        elif job.initial:
            by_run = normalizers.statistics_in(job.initial)
            statistics = {name: rows.repeat(job.agent.envs, 0) for name, rows in by_run.items()}
        with (
            open_copies(job.problem, job.space, starts, statistics) as self.copies,
            tuned(job.space.large),
            torch.random.fork_rng(devices=[]),
        ):
            samples = partial(streams_of, job.stream_seed, job.runs, randomness.SAMPLES)
            torch.default_generator.manual_seed(int(samples()[0, 0]))  # for a network's own dropout
            first = self.copies.observation
            context = TrainingContext(job.steps, first, samples, self.new_network, self.exploration)
            self.experience = job.agent.make_experience(self.learner, context)
            if saved:
                self._resume(saved)
            try:
                yield
            except NotFinite as error:
                raise FloatingPointError(
                    f"{error.what} is NaN or infinite in run {job.runs[error.row]} at step "
                    f"{self.step:,}: lower learning_rate, or scale down rewards and observations"
                ) from None

    def _resume(self, saved: dict[str, Any]) -> None:
        job = self.job
        try:
            if saved["steps"] > job.steps:
                raise ValueError(f"steps was {saved['steps']}, and can only be raised")
            restore(self, saved)
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise ValueError(
                f"the checkpoint {job.checkpoint} does not fit this training ({error}): "
                "make the call that began it, or name another folder"
            ) from None
        passed = [str(step) for step in self.due if step <= self.step - job.agent.envs]
        if missed := [step for step in passed if step not in self.snapshots]:
            raise ValueError(f"training has passed step {missed[0]}, and kept no snapshot there")
        self.snapshots = {step: self.snapshots[step] for step in passed}
        if saved["steps"] < job.steps:
            self.recorder.squeeze(saved["steps"] / job.steps)
        announce(f"Resuming from step {self.step:,} of {job.steps:,}.", job.progress)
        if not self.copies.resumable:
            self.exploration.interrupt()
            self.experience.interrupt(self.copies.observation)
            self.recorder.drop_unfinished()

    def _save(self) -> None:
        assert self.checkpoint
        self.recorder.stopwatch.read()
        others = {"steps": self.job.steps, "statistics": self.copies.statistics()}
        self.checkpoint.write(capture(self) | others | {"request": self.job.checkpoint_request})

    @property
    def torch_rng(self) -> Tensor:
        return torch.get_rng_state()

    @torch_rng.setter
    def torch_rng(self, state: Tensor) -> None:
        torch.set_rng_state(state)
