"""`torch.optim.Adam`'s fused step, without the wrapper that takes a second to import."""

from collections.abc import Sequence

import torch
from torch import Tensor


class FusedAdam:
    STATE = ("count", "means", "squares")

    def __init__(
        self, weights: list[Tensor], betas: tuple[float, float] = (0.9, 0.999), eps: float = 1e-8
    ) -> None:
        self.weights = weights
        self.betas = betas
        self.eps = eps
        self.count = torch.zeros((), device=weights[0].device)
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
            beta1=self.betas[0],
            beta2=self.betas[1],
            weight_decay=0.0,
            eps=self.eps,
            amsgrad=False,
            maximize=False,
        )
