"""What an agent is: its settings, and a `make_` method for each part that the one loop runs.

To follow one step of DQN, read `Training._take_step` in training/loop.py, and then dqn.py.
A new agent overrides the methods of the parts that it changes.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from torch import Tensor

from tdbook.deep.exploration import EpsilonGreedy, Exploration
from tdbook.deep.learner import Learner
from tdbook.deep.losses import make_loss
from tdbook.deep.networks.base import Network
from tdbook.deep.networks.custom import CustomNetwork
from tdbook.deep.networks.standard import QNetwork
from tdbook.deep.policies import GreedyPolicy, Policy
from tdbook.deep.randomness import Draws, Noise
from tdbook.deep.rewards import RangeCheck, RewardScale
from tdbook.deep.settings import AgentSettings, LossSettings, NetworkSettings
from tdbook.deep.tasks.spaces import Space
from tdbook.envs.copies import Step


class TrainingContext(NamedTuple):
    """What is known as training begins."""

    steps: int
    observation: np.ndarray  # of each copy of the environment
    streams: Callable[[int], np.ndarray]  # so many for each run, to draw batches with
    new_network: Callable[[], Network]
    exploration: Any  # the part that acts


class Experience:
    """Where batches come from: a replay buffer, or the latest rollout."""

    def add(
        self, before: np.ndarray, actions: np.ndarray, step: Step, upcoming: np.ndarray
    ) -> None:
        """Take in one step of each copy. Where an episode ended, `upcoming` begins the next."""
        raise NotImplementedError

    def batches(self, step: int) -> Iterator[Any]:
        """A batch for each update that is due after so many steps."""
        raise NotImplementedError

    def reprioritize(self, errors: np.ndarray) -> None:
        """Hear the errors of the latest batch, (runs, batch), if the learner gives any."""

    def interrupt(self, upcoming: np.ndarray) -> None:
        """Every episode has been cut short, and `upcoming` begins the next."""
        raise NotImplementedError


class DeepAgent(AgentSettings):
    """The parts that each agent must supply."""

    def make_network(self, draws: Draws, space: Space) -> Network:
        raise NotImplementedError

    def make_noise(self, draws: Draws, like: Tensor) -> Noise | None:
        return None

    def make_learner(self, network: Any, noise: Noise | None) -> Learner:
        raise NotImplementedError

    def make_exploration(self, learner: Any, rngs: np.ndarray) -> Exploration:
        raise NotImplementedError

    def make_experience(self, learner: Any, context: TrainingContext) -> Experience:
        raise NotImplementedError

    def make_reward_scale(self, unit: Tensor) -> RewardScale:
        return RewardScale(unit, until=1.0)

    def make_range_check(self, copies: int) -> RangeCheck | None:
        return None

    def make_policy(self, network: Any) -> Policy:
        # For play after training.
        raise NotImplementedError

    def as_learned(self, step: Step) -> Step:
        # A step as the learner is told of it.
        if self.clip_rewards:
            step = step._replace(reward=step.reward.clip(-1, 1))
        if not self.bootstrap_time_limits:
            step = step._replace(terminated=step.terminated | step.truncated)
        return step

    def first_update(self) -> int:
        raise NotImplementedError

    def require_room(self, space: Space, steps: int, runs: int) -> None:
        raise NotImplementedError

    def shortened(self, updates: int) -> tuple[Self, int]:
        # For probes: schedules so short that all of them act, and the steps for so many updates.
        raise NotImplementedError


class QAgent(LossSettings, DeepAgent):
    """An agent with no memory, which is epsilon-greedy on one network's action values."""

    def make_exploration(self, learner: Any, rngs: np.ndarray) -> Exploration:
        return EpsilonGreedy(learner.acting_values(self.envs), self.epsilon, rngs)

    def make_reward_scale(self, unit: Tensor) -> RewardScale:
        return RewardScale(unit, until=0.5)

    def make_range_check(self, copies: int) -> RangeCheck | None:
        if not self.classifies or self.clip_returns:
            return None
        assert self.value_range
        return RangeCheck(self.value_range, self.gamma, copies)

    def make_policy(self, network: Any) -> Policy:
        return GreedyPolicy(network, make_loss(self, next(network.parameters())))


class WithQNetwork(NetworkSettings, DeepAgent):
    """An agent with the built-in Q-network, or the reader's own."""

    def make_network(self, draws: Draws, space: Space) -> Network:
        return (QNetwork if self.network is None else CustomNetwork)(draws, self, space)

    def make_noise(self, draws: Draws, like: Tensor) -> Noise | None:
        return Noise(draws, like) if self.noisy else None
