"""The settings that Agent57 and MEME share."""

import math
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from tdbook._core import checks
from tdbook.deep.agent57.returns import nearly_greedy
from tdbook.deep.settings import BufferSettings, Needs, TorsoSettings, needing

SPARE_STARTS = 8  # beyond those that one sequence covers, in each copy's row of the buffer


@dataclass(frozen=True, kw_only=True)
class SequenceSettings(BufferSettings, TorsoSettings):
    """What an agent with a memory and a family of policies adds. A batch counts sequences."""

    memory: int | None = 16  # the LSTM's width; None for an agent without one
    length: int = 16  # steps of a sequence that are learned from
    burn_in: int = 4  # steps before those, which only bring the stored memory up to date
    lam: float = 0.95
    betas: tuple[float, ...] = (0.0, 0.5, 2.0)  # each arm's weight on the intrinsic reward
    gamma_curious: float = 0.7  # the last arm's gamma, if that is lower; the first has `gamma`
    target_every: int | None = 200  # steps between copies; None for no target network
    window: int = 100  # episodes that the bandit looks back on
    arm_epsilon: float = 0.5  # how often it chooses at random

    hidden: tuple[int, ...] = (32,)
    dueling: bool = True
    layer_norm: bool = True
    learning_rate: float = 0.003
    envs: int = 16
    buffer: int = 20_000
    batch: int = 8
    warmup: int = 500
    update_every: int = 16
    priority_power: float = 0.9
    correction_start: float = 0.6
    clip_norm: float | None = 40.0
    epsilon_start: float = 0.4  # of the first copy; the others have less
    epsilon_end: float = 0.4

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("lam", "gamma_curious", "arm_epsilon"):
            checks.fraction(name, getattr(self, name))
        if not isinstance(self.betas, tuple | list) or not self.betas:
            raise TypeError(f"betas must be a tuple like (0.0, 0.3), got {self.betas!r}")
        betas = tuple(checks.number("betas", beta, low=0) for beta in self.betas)
        if list(betas) != sorted(betas):
            raise ValueError(f"betas must rise, as the arms' discounts fall; got {betas}")
        object.__setattr__(self, "betas", betas)
        if self.warmup < (least := self.envs * (self.span + 1)):
            raise ValueError(
                f"warmup must be at least envs * (burn_in + length + 1) = {least}, so that there "
                f"is a whole sequence to learn from; got {self.warmup}"
            )

    def unused(self) -> Needs:
        of_the_bandit = "gamma_curious", "window", "arm_epsilon"
        return {
            **super().unused(),
            **needing("a higher gamma", self.gamma_curious <= self.gamma, "gamma_curious"),
            **needing("several betas", len(self.betas) > 1, *of_the_bandit),
            **needing("length above 1", self.length > 1, "lam"),
        }

    @property
    def gammas(self) -> tuple[float, ...]:
        """Each arm's discount. The horizon, 1 / (1 - gamma), shrinks by one factor an arm."""
        share = np.linspace(0, 1, len(self.betas))
        last = min(self.gamma_curious, self.gamma)
        return tuple((1 - (1 - self.gamma) ** (1 - share) * (1 - last) ** share).tolist())

    @property
    def span(self) -> int:
        return self.burn_in + self.length

    @property
    def stride(self) -> int:
        """Sequences overlap by half."""
        return math.ceil(self.length / 2)

    def starts(self, steps: int) -> int:
        # How many sequences each copy's row of the buffer holds.
        slots = min(self.buffer, 2 * steps) // self.envs
        return max(slots, self.span) // self.stride + SPARE_STARTS

    def policy(self, preferences: Tensor, epsilon: float | Tensor) -> Tensor:
        """The probabilities with which an actor takes each action."""
        return nearly_greedy(preferences, epsilon)
