"""The copies of an agent that play, each with its own memory, arm and epsilon."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tdbook.deep.agent57.bandit import Bandit
from tdbook.deep.agent57.novelty import Curiosity
from tdbook.deep.agent57.settings import SequenceSettings
from tdbook.deep.exploration import Exploration, NotFinite
from tdbook.deep.randomness import draw_actions
from tdbook.deep.targets import only_legal
from tdbook.envs.copies import Step


class ActorOutput(NamedTuple):
    """What replay must know of the latest step, for each copy."""

    memory: np.ndarray  # before it
    legal: np.ndarray | None
    arm: np.ndarray
    chance: np.ndarray  # of the action that was taken
    bonus: np.ndarray  # the intrinsic reward


def ladder(epsilon: float, envs: int) -> np.ndarray:
    """Each copy's epsilon, from this one down to its eighth power (Horgan et al., 2018)."""
    return epsilon ** np.linspace(1, 8, envs)


class Actors(Exploration):
    STATE = ("rngs", "memory", "previous", "bandit", "curiosity")

    def __init__(self, settings: SequenceSettings, learner: Any, rngs: np.ndarray) -> None:
        runs = len(rngs) // settings.envs
        envs = settings.envs
        self.settings = settings
        self.learner = learner
        self.family = family = learner.network
        self.rngs = rngs
        self.shape = runs, envs
        self.memory = family.blank_memory(runs, envs)
        self.previous = np.full(len(rngs), -1)
        self.curiosity = family.novelty and Curiosity(family.novelty, family, runs, envs)
        self.bandit = Bandit(runs, envs, len(settings.betas), settings.window, settings.arm_epsilon)
        self.values = lambda by_run: self._forward(by_run)[0].cpu().numpy()

    def _forward(self, by_run: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        seen = self.learner.tensor(by_run)
        return self.family.step(seen, self.previous, self.bandit.arms, self.memory)

    def act(self, by_run: np.ndarray, legal: np.ndarray | None, progress: float) -> np.ndarray:
        earlier = self.memory.flatten(0, 1).cpu().numpy()
        _, preferences, self.memory = self._forward(by_run)
        if not np.isfinite(totals := preferences.sum(dim=(1, 2)).cpu().numpy()).all():
            raise NotFinite("Q", totals)
        allowed = None if legal is None else torch.from_numpy(legal).view(preferences.shape)
        epsilons = torch.from_numpy(ladder(self.settings.epsilon(progress), self.settings.envs))
        policy = self.settings.policy(
            only_legal(preferences.cpu().double(), allowed), epsilons[:, None]
        )
        chances = policy.flatten(0, 1).numpy()
        actions = draw_actions(chances, self.rngs)
        chance = chances[np.arange(len(actions)), actions]
        bonus = np.zeros(len(actions))  # until the step has been seen
        self.latest = ActorOutput(earlier, legal, self.bandit.arms.copy(), chance, bonus)
        self.previous = actions
        return actions

    def observe(self, step: Step) -> None:
        if self.curiosity:
            seen = step.observation.reshape(*self.shape, *step.observation.shape[1:])
            self.latest.bonus[:] = self.curiosity.rewards(self.learner.tensor(seen)).ravel()
        ended = step.terminated | step.truncated
        self.bandit.observe(step.reward, ended, self.rngs)
        if ended.any():
            shares, best = map(torch.from_numpy, self.bandit.standings())
            self.family.shares.copy_(shares.float())
            self.family.favourite.copy_(best)
            self._forget(ended)

    def interrupt(self) -> None:
        self.bandit.totals[:] = 0
        self._forget(np.ones(len(self.rngs), bool))

    def _forget(self, ended: np.ndarray) -> None:
        self.previous = np.where(ended, -1, self.previous)  # which clears the LSTM
        if self.curiosity:
            self.curiosity.forget(ended)
