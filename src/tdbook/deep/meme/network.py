"""MEME's network: one torso and memory, with a value and a policy for every arm."""

import torch
from torch import Tensor

from tdbook.deep.agent57.networks import PolicyFamily
from tdbook.deep.agent57.recurrent import Core, Head, Inputs
from tdbook.deep.agent57.returns import unscale
from tdbook.deep.agent57.settings import SequenceSettings
from tdbook.deep.randomness import Draws
from tdbook.deep.tasks.spaces import Space


class MEMENetwork(PolicyFamily):
    def __init__(self, draws: Draws, settings: SequenceSettings, space: Space) -> None:
        super().__init__(draws, settings, space)
        self.core = Core(draws, settings, self, arms=0)
        self.memory_size = self.core.memory_size
        sizes = self.core.width, settings.hidden[-1], len(settings.betas), space.n_actions
        self.values = Head(draws, *sizes, settings.dueling)
        self.policies = Head(draws, *sizes, False)

    def unroll(self, inputs: Inputs, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Outputs are (runs, time, batch, 2, arms, actions): rescaled values, then logits."""
        features, memory = self.core.forward(inputs, memory, self)
        # The policy only copies the values' choices, so it has no say in the features.
        outputs = self.values.forward(features), self.policies.forward(features.detach())
        return torch.stack(outputs, dim=2).unflatten(1, inputs.arms.shape[1:]), memory

    def read(self, outputs: Tensor, arms: Tensor) -> tuple[Tensor, Tensor]:
        values, logits = (
            outputs.take_along_dim(arms[..., None, None, None], -2).squeeze(-2).unbind(-2)
        )
        return unscale(values), logits
