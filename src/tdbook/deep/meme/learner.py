"""MEME's loss. Tensors are (time, runs, batch, arms), with actions after that if there are any."""

from typing import Any

import torch
from torch import Tensor

from tdbook.deep.agent57.learner import SequenceLearner
from tdbook.deep.agent57.returns import nearly_greedy, rescale, taken, unscale
from tdbook.deep.agent57.sequences import Sequences
from tdbook.deep.meme.network import MEMENetwork
from tdbook.deep.meme.rules import across_arms, distillation, error_scale, soft_watkins, trusted
from tdbook.deep.targets import only_legal

OWN_SHARE = 0.5
GREEDY_EPSILON = 0.0001
POLICY_LIMIT = 0.5
VARIANCE_RATE = 0.01
NEVER = -1e4  # an illegal action's logit: finite, so that 0 times its logarithm is 0


class MEMELearner(SequenceLearner):
    STATE = (*SequenceLearner.STATE, "variance")
    settings: Any

    def __init__(self, network: MEMENetwork, settings: Any) -> None:
        super().__init__(network, settings)
        self.variance = self.like.new_zeros(())  # of each run's and arm's errors

    def step_losses(self, online: Tensor, older: Tensor, steps: Sequences) -> tuple[Tensor, Tensor]:
        values, logits = online.unbind(3)
        older_values, older_logits = older.unbind(3)
        legal = None if steps.legal is None else steps.legal[..., None, :]
        actions = steps.actions[:-1, ..., None]
        real = steps.real[:-1, ..., None]
        with torch.no_grad():
            policy = self.settings.policy(only_legal(logits, legal), 0.0)
            targets = self._targets(values, policy, steps)
            greedy = nearly_greedy(only_legal(values, legal), GREEDY_EPSILON)
        chosen = taken(values[:-1], actions)
        scale = self._scale((targets - chosen).detach(), real)
        radius = self.settings.trust * scale
        kept = trusted(chosen.detach(), taken(older_values[:-1], actions), targets, radius)
        errors = (targets - chosen) / (scale if self.settings.normalize else 1)

        if legal is not None:
            logits, older_logits = (x.masked_fill(~legal, NEVER) for x in (logits, older_logits))
        logs = logits.log_softmax(dim=-1), older_logits.log_softmax(dim=-1)
        losses = kept * errors.square() + distillation(*logs, greedy, POLICY_LIMIT)[:-1]
        arms = steps.arms[:-1]
        sizes = errors.detach().abs()
        return across_arms(losses, arms, OWN_SHARE), across_arms(sizes, arms, OWN_SHARE)

    def _targets(self, values: Tensor, policy: Tensor, steps: Sequences) -> Tensor:
        """Every arm learns from every step, and bootstraps from the online network."""
        family = self.network
        settings = self.settings
        actions, rewards, bonuses, alive, real = (
            part[:-1, ..., None]
            for part in (steps.actions, steps.rewards, steps.bonuses, steps.alive, steps.real)
        )
        rewards = rewards + family.betas * bonuses
        discounts = family.gammas * alive
        q = unscale(values)
        lam = settings.lam * real
        return rescale(soft_watkins(q, policy, actions, rewards, discounts, lam, settings.kappa))

    def _scale(self, errors: Tensor, real: Tensor) -> Tensor:
        count = real.sum(dim=(0, 2), keepdim=True).clamp(min=1)
        mean = (errors * real).sum(dim=(0, 2), keepdim=True) / count
        in_batch = ((errors - mean).square() * real).sum(dim=(0, 2), keepdim=True) / count
        self.variance = self.variance + VARIANCE_RATE * (in_batch - self.variance)
        return error_scale(self.variance, in_batch, self.settings.least_scale)
