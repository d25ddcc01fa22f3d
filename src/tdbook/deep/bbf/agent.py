"""BBF's settings and parts, put together."""

from dataclasses import dataclass
from typing import Any

from tdbook._core import checks
from tdbook.deep.agents import Experience, TrainingContext
from tdbook.deep.bbf.learner import BBFLearner
from tdbook.deep.bbf.network import BBFNetwork
from tdbook.deep.bbf.replay import ReplayWithFutures
from tdbook.deep.dqn import ReplayAgent
from tdbook.deep.learner import Learner
from tdbook.deep.networks.convolutions import is_large_screen
from tdbook.deep.randomness import Draws, Noise
from tdbook.deep.settings import Needs, needing
from tdbook.deep.tasks.spaces import Space


@dataclass(frozen=True, kw_only=True)
class BBF(ReplayAgent):
    """DQN for very few steps: many updates for each, resets, schedules and self-prediction.

    The defaults suit small tasks. The paper has uncorrected returns and C51: that is
    ``cut_traces=False, loss="c51", value_range=(lowest, highest)``.
    """

    width: int = 1  # multiplies the encoder's channels
    prediction: float = 5.0  # the weight of the self-prediction loss
    jumps: int = 5  # how many steps ahead it predicts
    target_rate: float = 0.005  # the share of the way that the target network moves in an update
    weight_decay: float = 0.1
    shift: int = 4  # the most pixels by which a large screen is moved, at random

    dueling: bool = True
    prioritized: bool = True
    learning_rate: float = 0.001
    decay: bool = False
    batch: int = 32
    warmup: int = 500
    update_every: int = 1
    updates: int = 2
    n_step: int = 3
    reset_every: int | None = 4000
    n_step_start: int | None = 10
    gamma_start: float | None = 0.97
    epsilon_end: float = 0.01
    exploration: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("prediction", "weight_decay"):
            checks.number(name, getattr(self, name), low=0)
        checks.fraction("target_rate", checks.positive("target_rate", self.target_rate))
        if len(self.hidden) != 1:
            raise ValueError(f"BBF has one hidden layer, as in hidden=(128,); got {self.hidden}")

    def make_network(self, draws: Draws, space: Space) -> BBFNetwork:
        return BBFNetwork(draws, self, space)

    def make_learner(self, network: Any, noise: Noise | None) -> Learner:
        return BBFLearner(network, self)

    def make_experience(self, learner: Any, context: TrainingContext) -> Experience:
        return ReplayWithFutures(self, learner, context)

    def unused(self) -> Needs:
        return {**super().unused(), **needing("prediction above 0", self.prediction, "jumps")}

    def unused_on(self, space: Space) -> Needs:
        large = is_large_screen(space)
        return {
            **super().unused_on(space),
            **needing("screens of 36 pixels a side", large, "shift"),
        }
