"""`torch.optim.Adam`'s fused step, without the wrapper that takes a second to import."""

from collections.abc import Sequence

import torch
from torch import Tensor


class Adam:
    STATE = ("count", "means", "squares")

    def __init__(self, weights: list[Tensor]) -> None:
        self.weights, self.count = weights, torch.zeros((), device=weights[0].device)
        self.means = [torch.zeros_like(tensor) for tensor in weights]
        self.squares = [torch.zeros_like(tensor) for tensor in weights]

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], learning_rate: float) -> None:
        self.count += 1
        torch._fused_adam_(
            self.weights,
            [gradient.contiguous() for gradient in gradients],
            self.means,
            self.squares,
            [],
            [self.count] * len(self.weights),
            lr=learning_rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=0.0,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )
