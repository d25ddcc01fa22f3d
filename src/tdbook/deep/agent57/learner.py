"""Learning from sequences, and Agent57's loss. Inside a loss, tensors are (time, runs, batch)."""

from typing import Any

import torch
from torch import Tensor

from tdbook.deep.agent57.networks import Agent57Network, PolicyFamily
from tdbook.deep.agent57.recurrent import Inputs
from tdbook.deep.agent57.returns import nearly_greedy, rescale, retrace, taken, unscale
from tdbook.deep.agent57.sequences import SequenceBatch, Sequences
from tdbook.deep.agent57.settings import SequenceSettings
from tdbook.deep.learner import Learner
from tdbook.deep.targets import TargetNetwork, only_legal

WORST_STEP = 0.9  # its share of a sequence's priority; the rest is the mean step's
NOVELTY_STEPS = 5  # of each sequence, that train the networks for novelty


def sequence_error(errors: Tensor, real: Tensor) -> Tensor:
    """From each step's error and whether it is real, (time, runs, batch), to (runs, batch)."""
    sizes = errors.abs() * real
    mean = sizes.sum(dim=0) / real.sum(dim=0).clamp(min=1)
    return WORST_STEP * sizes.amax(dim=0) + (1 - WORST_STEP) * mean


def _mapped(function: Any, sequences: Sequences) -> Sequences:
    return Sequences._make(None if part is None else function(part) for part in sequences)


class SequenceLearner(Learner):
    STATE: tuple[str, ...] = (*Learner.STATE, "target")
    network: Any
    settings: SequenceSettings

    def __init__(self, network: PolicyFamily, settings: SequenceSettings) -> None:
        super().__init__(network, settings)
        self.target = TargetNetwork(network, settings.target_every)

    def after_step(self, step: int) -> None:
        self.target.after_step(step)

    def step_losses(self, online: Tensor, older: Tensor, steps: Sequences) -> tuple[Tensor, Tensor]:
        """Each step's loss and error, from the outputs of the online and target networks."""
        raise NotImplementedError

    def losses(self, batch: SequenceBatch) -> tuple[Tensor, Tensor]:
        online = self._unroll(self.network, batch)
        with torch.no_grad():
            older = self._unroll(self.target.network, batch)
        burn_in = self.settings.burn_in
        steps = _mapped(lambda part: part[:, burn_in:].movedim(1, 0), batch.sequences)
        losses, errors = self.step_losses(online, older, steps)
        real = steps.real[:-1]
        total = (batch.weights * (losses * real).mean(dim=0)).mean(dim=1)
        if self.network.novelty:
            total = total + self._novelty_losses(batch.sequences)
        return total, sequence_error(errors, real)

    def _unroll(self, network: PolicyFamily, batch: SequenceBatch) -> Tensor:
        inputs = batch.sequences.seen, batch.sequences.previous, batch.sequences.arms
        memory = batch.memory
        burn_in = self.settings.burn_in
        if burn_in:
            with torch.no_grad():
                memory = network.unroll(Inputs(*(part[:, :burn_in] for part in inputs)), memory)[1]
        outputs = network.unroll(Inputs(*(part[:, burn_in:] for part in inputs)), memory)[0]
        return outputs.movedim(1, 0)

    def _novelty_losses(self, sequences: Sequences) -> Tensor:
        last = _mapped(lambda part: part[:, -NOVELTY_STEPS - 1 :], sequences)
        before = last.seen[:, :-1].flatten(1, 2)
        after = last.seen[:, 1:].flatten(1, 2)
        actions = last.actions[:, :-1].flatten(1)
        real = last.real[:, :-1].flatten(1)
        losses = self.network.novelty.losses(before, actions, after, self.network)
        return (losses * real).mean(dim=1)


class RetraceLearner(SequenceLearner):
    network: Agent57Network
    settings: Any

    def step_losses(self, online: Tensor, older: Tensor, steps: Sequences) -> tuple[Tensor, Tensor]:
        """Both kinds of value are trained for one policy, which is greedy for their mixture."""
        family = self.network
        now = _mapped(lambda part: part[:-1, ..., None], steps)
        with torch.no_grad():
            mixed = family.read(online, steps.arms)[1]
            epsilon = self.settings.target_epsilon
            policy = nearly_greedy(only_legal(mixed, steps.legal), epsilon)[..., None, :]
            rewards = torch.cat([now.rewards, now.bonuses][: len(family.cores)], dim=-1)
            discounts = family.gammas[now.arms] * now.alive
            lam = self.settings.lam * now.real
            q = unscale(older)
            returns = retrace(q, policy, now.actions, now.chances, rewards, discounts, lam)
        errors = rescale(returns) - taken(online[:-1], now.actions)
        mixed_errors = (family.mixture(steps.arms[:-1]) * errors.detach()).sum(dim=-1)
        return errors.square().sum(dim=-1), mixed_errors
