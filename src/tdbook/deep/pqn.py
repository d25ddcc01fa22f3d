"""PQN (Gallici et al., 2025): Q(lambda) on the latest steps of many copies, with no replay."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from tdbook._core import checks
from tdbook._core.streams import uniforms
from tdbook.deep.agents import Experience, QAgent, TrainingContext, WithQNetwork
from tdbook.deep.learner import Learner, QLearner
from tdbook.deep.randomness import Noise
from tdbook.deep.replay import buffer_bytes
from tdbook.deep.settings import Needs, needing, replaced
from tdbook.deep.targets import is_greedy, lambda_returns, only_legal
from tdbook.deep.tasks.spaces import Space
from tdbook.envs.copies import Step


class Examples(NamedTuple):
    """A batch that comes with its targets. Each tensor is (runs, batch, ...)."""

    observations: Tensor
    actions: Tensor
    targets: Tensor
    weights: Tensor | None = None


class PQNLearner(QLearner):
    def targets(self, batch: Examples) -> Tensor:
        return batch.targets


class Rollouts(Experience):
    STATE = ("rngs", "rollout")

    def __init__(self, agent: PQN, learner: QLearner, rngs: np.ndarray) -> None:
        self.agent = agent
        self.learner = learner
        self.rngs = rngs
        self.rollout: list[dict[str, np.ndarray]] = []

    def add(
        self, before: np.ndarray, actions: np.ndarray, step: Step, upcoming: np.ndarray
    ) -> None:
        self.rollout.append({"before": before, "actions": actions, **step._asdict()})

    def batches(self, step: int) -> Iterator[Examples]:
        if len(self.rollout) < self.agent.rollout:
            return
        observations, actions, targets, _ = self._examples()
        self.rollout = []
        run = torch.arange(len(self.rngs), device=actions.device)[:, None]
        for _ in range(self.agent.epochs):
            order = self.learner.tensor(uniforms(self.rngs, actions.shape[1]).argsort(axis=1))
            for part in order.chunk(self.agent.minibatches, dim=1):
                yield Examples(observations[run, part], actions[run, part], targets[run, part])

    def interrupt(self, upcoming: np.ndarray) -> None:
        if self.rollout:
            self.rollout[-1]["truncated"] = ~self.rollout[-1]["terminated"]

    @torch.no_grad()
    def _examples(self) -> Examples:
        column = self._column
        actions = column("actions")
        next_values = self.learner.values(self._by_run(column("observation")))
        next_values = only_legal(next_values.view(*actions.shape, -1), column("legal"))
        cut = column("truncated")
        if self.agent.cut_traces:
            cut[:, :-1] |= ~is_greedy(next_values[:, :-1], actions[:, 1:])
        steps = column("reward").T, column("terminated").T, cut.T, next_values.amax(dim=2).T
        targets = lambda_returns(*steps, self.agent.gamma, self.agent.lam).T
        return Examples(*map(self._by_run, (column("before"), actions, targets)))

    def _column(self, name: str) -> Any:
        """(runs * envs, time, ...)."""
        if self.rollout[0][name] is None:
            return None
        return self.learner.tensor(np.stack([step[name] for step in self.rollout], axis=1))

    def _by_run(self, column: Tensor) -> Tensor:
        return column.reshape(len(self.rngs), -1, *column.shape[2:])


@dataclass(frozen=True, kw_only=True)
class PQN(QAgent, WithQNetwork):
    """Q(lambda) on parallel environments with layer norm, and no replay or target network.

    The paper's returns are Peng's, which include exploring steps: that is ``cut_traces=False``.
    """

    rollout: int = 16  # steps of each environment between rounds of updates
    lam: float = 0.65
    epochs: int = 4
    minibatches: int = 4

    envs: int = 8
    layer_norm: bool = True
    clip_norm: float | None = 10.0
    epsilon_end: float = 0.1  # it keeps no old steps, so it must go on trying the other actions

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.fraction("lam", self.lam)
        if self.envs * self.rollout % self.minibatches:
            raise ValueError(f"minibatches must divide envs * rollout = {self.envs * self.rollout}")
        if self.loss == "c51":
            raise ValueError(
                "PQN's targets are numbers, so its loss cannot be 'c51': try 'hl_gauss'"
            )

    def make_learner(self, network: Any, noise: Noise | None) -> Learner:
        return PQNLearner(network, self, noise)

    def make_experience(self, learner: Any, context: TrainingContext) -> Experience:
        return Rollouts(self, learner, context.streams(1))

    def unused(self) -> Needs:
        return {
            **super().unused(),
            **needing("lam above 0", self.lam, "cut_traces"),
            **needing("rollout above 1", self.rollout > 1, "lam", "cut_traces"),
        }

    def first_update(self) -> int:
        return self.envs * self.rollout

    def require_room(self, space: Space, steps: int, runs: int) -> None:
        size = 8 * space.frames * buffer_bytes(space, self.first_update())
        checks.fits_in_memory("the rollouts", runs * size, "lower envs, rollout or runs")

    def shortened(self, updates: int) -> tuple[Self, int]:
        quick = replaced(self, envs=4, rollout=16, epochs=2, minibatches=2)
        return quick, quick.first_update() * updates // (quick.epochs * quick.minibatches)
