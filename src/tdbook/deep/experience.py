"""Where batches come from: a replay buffer for DQN, or the latest rollout for PQN."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from tdbook._core.streams import uniforms
from tdbook.deep.learner import Learner
from tdbook.deep.networks.base import Network
from tdbook.deep.replay import Replay, Sample
from tdbook.deep.settings import ReplaySettings, RolloutSettings
from tdbook.deep.targets import Examples, Transitions, lambda_returns, only_legal
from tdbook.envs.copies import Step

Update = Callable[[Any], Tensor | None]  # one gradient step, which may return surprises


class Experience(Protocol):
    def add(
        self, before: np.ndarray, actions: np.ndarray, step: Step, upcoming: np.ndarray
    ) -> None:
        """Take in one step of each copy. Where an episode ended, `upcoming` begins the next."""

    def interrupt(self, upcoming: np.ndarray) -> None:
        """Every episode has been cut short, and `upcoming` begins the next."""

    def teach(self, step: int, update: Update) -> None:
        """Make the updates that are due after so many steps."""


class FromReplay:
    STATE = ("replay",)

    def __init__(
        self,
        settings: ReplaySettings,
        learner: Learner,
        replay: Replay,
        steps: int,
        new_network: Callable[[], Network],
    ) -> None:
        self.settings, self.learner, self.replay = settings, learner, replay
        self.steps, self.new_network = steps, new_network

    def add(
        self, before: np.ndarray, actions: np.ndarray, step: Step, upcoming: np.ndarray
    ) -> None:
        self.replay.add(actions, step, upcoming)

    def interrupt(self, upcoming: np.ndarray) -> None:
        self.replay.interrupt(upcoming)

    def teach(self, step: int, update: Update) -> None:
        for _ in range(self.settings.updates_due(step)):
            self._reset_if_due(step)
            self._replay_once(step / self.steps, update)

    def _replay_once(self, progress: float, update: Update) -> None:
        settings = self.settings
        n, gamma = settings.horizon(self.learner.updates_since_reset)
        drawn = self.replay.sample(settings.batch, n, gamma)
        if (surprise := update(self.batch(drawn, progress))) is not None:
            self.replay.reprioritize(drawn.slots, surprise.cpu().numpy(), settings.priority_power)

    def batch(self, drawn: Sample, progress: float) -> Transitions:
        settings, tensor, device = self.settings, self.learner.tensor, self.learner.like.device
        legal, weights = drawn.next_legal, None
        if settings.prioritized:
            weights = tensor(self.replay.weights(drawn.slots, settings.correction(progress)))
        return Transitions(
            observations=tensor(drawn.observations),
            actions=torch.from_numpy(drawn.actions).to(device),
            rewards=tensor(drawn.rewards),
            discounts=tensor(drawn.discounts),
            terminated=torch.from_numpy(drawn.terminated).to(device),
            next_observations=tensor(drawn.next_observations),
            weights=weights,
            next_legal=None if legal is None else torch.from_numpy(legal).to(device),
        )

    def _reset_if_due(self, step: int) -> None:
        settings = self.settings
        if settings.reset_every and self.learner.updates_since_reset >= settings.reset_every:
            updates_left = (self.steps - step) // settings.update_every * settings.updates
            if updates_left >= settings.reset_every / 2:  # leave time to recover
                self.learner.reset(self.new_network(), settings.reset_keep)


class FromRollout:
    STATE = ("rngs", "rollout")

    def __init__(self, settings: RolloutSettings, learner: Learner, rngs: np.ndarray) -> None:
        self.settings, self.learner, self.rngs = settings, learner, rngs
        self.rollout: list[dict[str, np.ndarray]] = []

    def add(
        self, before: np.ndarray, actions: np.ndarray, step: Step, upcoming: np.ndarray
    ) -> None:
        self.rollout.append({"before": before, "actions": actions, **step._asdict()})

    def interrupt(self, upcoming: np.ndarray) -> None:
        if self.rollout:
            self.rollout[-1]["truncated"] = ~self.rollout[-1]["terminated"]

    def teach(self, step: int, update: Update) -> None:
        if len(self.rollout) == self.settings.rollout:
            observations, actions, targets, _ = self._finish_rollout()
            run = torch.arange(len(self.rngs), device=actions.device)[:, None]
            for _ in range(self.settings.epochs):
                order = torch.from_numpy(uniforms(self.rngs, actions.shape[1]).argsort(axis=1))
                for part in order.to(actions.device).chunk(self.settings.minibatches, dim=1):
                    update(
                        Examples(observations[run, part], actions[run, part], targets[run, part])
                    )

    def _column(self, name: str) -> Tensor:
        """(runs * envs, time, ...)."""
        stacked = np.stack([step[name] for step in self.rollout], axis=1)
        if stacked.dtype.kind in "fu":
            return self.learner.tensor(stacked)
        return torch.from_numpy(stacked).to(self.learner.like.device)

    def _by_run(self, column: Tensor) -> Tensor:
        return column.reshape(len(self.rngs), -1, *column.shape[2:])

    @torch.no_grad()
    def _finish_rollout(self) -> Examples:
        column, by_run = self._column, self._by_run
        rewards, values = column("reward"), self.learner.values(by_run(column("observation")))
        legal = None if self.rollout[0]["legal"] is None else by_run(column("legal"))
        best = only_legal(values, legal).amax(dim=2).view(rewards.shape)
        ends = column("terminated").T, column("truncated").T
        targets = lambda_returns(rewards.T, *ends, best.T, self.settings.gamma, self.settings.lam)
        examples = Examples(by_run(column("before")), by_run(column("actions")), by_run(targets.T))
        self.rollout = []
        return examples
