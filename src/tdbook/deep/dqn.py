"""DQN: steps go into a buffer, batches come out of it, and each is fitted to its targets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from tdbook._core import checks
from tdbook.deep.agents import Experience, QAgent, TrainingContext, WithQNetwork
from tdbook.deep.learner import Learner, QLearner
from tdbook.deep.networks.base import Network, shrink_and_perturb
from tdbook.deep.randomness import Noise
from tdbook.deep.replay import Priorities, ReplayBuffer, Window, buffer_bytes, spare_slots
from tdbook.deep.settings import Needs, NStepSettings, needing, replaced
from tdbook.deep.targets import TargetNetwork, is_greedy, n_step_return, of_action, only_legal
from tdbook.deep.tasks.spaces import Space
from tdbook.envs.copies import Step


class Transitions(NamedTuple):
    """A batch. Each tensor is (runs, batch, ...)."""

    observations: Tensor
    actions: Tensor
    rewards: Tensor  # summed and discounted over up to n steps
    discounts: Tensor  # gamma to the power of those steps
    terminated: Tensor
    next_observations: Tensor  # after those steps
    weights: Tensor | None = None  # to correct for prioritized sampling
    next_legal: Tensor | None = None
    future: Any = None  # for an agent that also learns to predict the steps that follow


class DQNLearner(QLearner):
    STATE = (*QLearner.STATE, "target", "updates_since_reset")

    def __init__(
        self, network: Network, settings: NStepSettings, noise: Noise | None, every: int | None
    ) -> None:
        super().__init__(network, settings, noise)
        self.target = TargetNetwork(network, every)
        self.double = settings.double and every is not None
        self.updates_since_reset = 0

    @torch.no_grad()
    def targets(self, batch: Transitions) -> Tensor:
        """The reward, plus the best next action's value by the target network."""
        following = self.target.network.forward(batch.next_observations, self.noise)
        chooser = following
        if self.double:
            chooser = self.network.forward(batch.next_observations, self.noise)
        choice = only_legal(self.loss.values(chooser), batch.next_legal).max(dim=2).indices
        best = of_action(following, choice)
        return self.loss.target(batch.rewards, batch.discounts, batch.terminated, best)

    def update(self, batch: Transitions, learning_rate: float) -> tuple[Tensor, Tensor | None]:
        self.updates_since_reset += 1
        return super().update(batch, learning_rate)

    def after_step(self, step: int) -> None:
        self.target.after_step(step)

    def reset(self, fresh: Network, keep: float) -> None:
        shrink_and_perturb(self.network, fresh.to(self.like), keep)
        self.target.refresh()
        self.optimizer = self.settings.optimizer.start(self.weights)
        self.updates_since_reset = 0


class TransitionReplay(Experience):
    """Each copy of the environment gives an equal share of its run's batch."""

    STATE = ("buffer", "priorities", "rngs")

    def __init__(self, agent: ReplayAgent, learner: DQNLearner, context: TrainingContext) -> None:
        self.agent = agent
        self.learner = learner
        self.context = context
        space = learner.network.space
        capacity = agent.steps_kept(context.steps) // agent.envs + spare_slots(space)
        self.buffer = ReplayBuffer(space, capacity, context.observation)
        self.priorities = Priorities(self.buffer, space.frames - 1) if agent.prioritized else None
        self.rngs = context.streams(agent.envs)
        self.share = agent.batch // agent.envs
        self.rows = self.buffer.rows.repeat(self.share).reshape(-1, agent.batch)

    def add(
        self, before: np.ndarray, actions: np.ndarray, step: Step, upcoming: np.ndarray
    ) -> None:
        self.buffer.add(actions, step, upcoming)
        if self.priorities:
            self.priorities.follow()

    def batches(self, step: int) -> Iterator[Transitions]:
        for _ in range(self.agent.updates_due(step)):
            self._reset_if_due(step)
            self.drawn = (self.priorities or self.buffer).draw(self.rngs, self.share)
            yield self.batch(self.drawn.reshape(self.rows.shape), step / self.context.steps)

    def batch(self, starts: np.ndarray, progress: float) -> Transitions:
        """The transitions that begin at these slots, which are (runs, batch)."""
        agent = self.agent
        tensor = self.learner.tensor
        n, gamma = agent.horizon(self.learner.updates_since_reset)
        window = self.buffer.window(self.rows, starts, n)
        if agent.cut_traces and n > 1:
            window.real[1:] &= self._still_greedy(starts, window)
        rewards, discounts, terminated, lengths = n_step_return(
            window.rewards, window.real, window.terminated, gamma
        )
        ends = starts + lengths
        weights = None
        if self.priorities:
            items = starts.reshape(-1, self.share)
            weights = self.priorities.weights(items, len(starts), agent.correction(progress))
        return Transitions(
            observations=tensor(self.observations(starts)),
            actions=tensor(window.actions[0]),
            rewards=tensor(rewards),
            discounts=tensor(discounts),
            terminated=tensor(terminated),
            next_observations=tensor(self.observations(ends)),
            weights=tensor(weights),
            next_legal=tensor(self.buffer.legal_actions(self.rows, ends)),
        )

    def observations(self, slots: np.ndarray) -> np.ndarray:
        return self.buffer.observations(self.rows, slots)

    def reprioritize(self, errors: np.ndarray) -> None:
        assert self.priorities
        self.priorities.update(self.drawn, errors, self.agent.priority_power)

    def interrupt(self, upcoming: np.ndarray) -> None:
        self.buffer.interrupt(upcoming)
        if self.priorities:
            self.priorities.follow()

    @torch.no_grad()
    def _still_greedy(self, starts: np.ndarray, window: Window) -> np.ndarray:
        """For each step after the first, whether today's network would take its action."""
        learner = self.learner
        slots = starts[:, None] + np.arange(1, len(window.actions))[:, None]
        seen = learner.tensor(self.buffer.observations(self.rows, slots)).flatten(1, 2)
        values = learner.loss.values(learner.network.forward(seen)).view(*slots.shape, -1)
        legal = learner.tensor(self.buffer.legal_actions(self.rows[:, None], slots))
        actions = learner.tensor(window.actions[1:])
        return is_greedy(only_legal(values, legal).movedim(1, 0), actions).cpu().numpy()

    def _reset_if_due(self, step: int) -> None:
        agent = self.agent
        if agent.reset_every and self.learner.updates_since_reset >= agent.reset_every:
            updates_left = (self.context.steps - step) // agent.update_every * agent.updates
            if updates_left >= agent.reset_every / 2:  # leave time to recover
                self.learner.reset(self.context.new_network(), agent.reset_keep)


class ReplayAgent(NStepSettings, QAgent):
    """What DQN and BBF share."""

    def make_experience(self, learner: Any, context: TrainingContext) -> Experience:
        return TransitionReplay(self, learner, context)

    def steps_kept(self, steps: int) -> int:
        # A step fills at most two slots, so a short run needs less than the whole buffer.
        return min(self.buffer, 2 * steps)

    def require_room(self, space: Space, steps: int, runs: int) -> None:
        slots = self.steps_kept(steps)
        size = buffer_bytes(space, slots) + 32 * slots * self.prioritized
        checks.fits_in_memory("the replay buffers", runs * size, "lower buffer or runs")

    def shortened(self, updates: int) -> tuple[Self, int]:
        schedules = dict(warmup=200, update_every=4, updates=1, anneal=16)
        quick = replaced(self, **schedules, reset_every=self.reset_every and 12)
        return quick, quick.warmup + quick.update_every * updates


@dataclass(frozen=True, kw_only=True)
class DQN(ReplayAgent, WithQNetwork):
    """Deep Q-learning from a replay buffer. The defaults suit small tasks.

    The book's API reference explains each setting. Counts are of the environment's steps, except
    `reset_every` and `anneal`, which count updates.
    """

    target_every: int | None = 50  # steps between copies; None for no target network
    replay: bool = True  # False keeps only the latest batch's worth of steps
    learning_rate: float = 0.005

    def make_learner(self, network: Any, noise: Noise | None) -> Learner:
        return DQNLearner(network, self, noise, self.target_every)

    def steps_kept(self, steps: int) -> int:
        return super().steps_kept(steps) if self.replay else self.batch

    def unused(self) -> Needs:
        return {
            **super().unused(),
            **needing("a target network", self.target_every, "double"),
            **needing("replay=True", self.replay, "buffer"),
            **needing("another n_step", self.n_step_start != self.n_step, "n_step_start"),
            **needing("a higher gamma", (self.gamma_start or -1) < self.gamma, "gamma_start"),
        }

    def unused_on(self, space: Space) -> Needs:
        deep = len(self.hidden) > 1 or self.experts or self.network or space.kind == "image"
        return {**super().unused_on(space), **needing("a second hidden layer", deep, "reset_keep")}

    def shortened(self, updates: int) -> tuple[Self, int]:
        quick, steps = super().shortened(updates)
        return replaced(quick, target_every=self.target_every and 240), steps
