"""A stack of networks with their target networks and optimizer, and the update that trains them."""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from tdbook.deep.losses import Batch, head_for, weighted_mean
from tdbook.deep.network import Network, shrink_and_perturb
from tdbook.deep.randomness import NOISE, WEIGHTS, Draws, Noise
from tdbook.deep.settings import DQN, Agent
from tdbook.deep.tasks import Space

RESCALE_EVERY = 25  # updates


def of_action(outputs: Tensor, actions: Tensor) -> Tensor:
    """From (runs, batch, actions, atoms), each sample's outputs for one action."""
    index = actions[..., None, None].expand(-1, -1, 1, outputs.shape[3])
    return outputs.gather(2, index).squeeze(2)


def clip_each_run(gradients: Sequence[Tensor], limit: float) -> None:
    norms = torch.cat([gradient.flatten(1) for gradient in gradients], dim=1).norm(dim=1)
    factors = (limit / (norms + 1e-6)).clamp(max=1)
    for gradient in gradients:
        gradient *= factors.view(-1, *[1] * (gradient.ndim - 1))


class Adam:
    """`torch.optim.Adam`'s fused step, without the wrapper that takes a second to import."""

    def __init__(self, weights: list[Tensor]) -> None:
        self.weights, self.count = weights, torch.zeros((), device=weights[0].device)
        self.means, self.squares = ([torch.zeros_like(w) for w in weights] for _ in range(2))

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


class Learner:
    def __init__(
        self,
        agent: Agent,
        space: Space,
        seed: int,
        runs: range,
        device: str = "cpu",
        dtype: torch.dtype = torch.float32,
    ) -> None:
        self.agent, self.space, self.draws = agent, space, Draws(seed, runs, WEIGHTS)
        self.like = torch.empty(0, device=device, dtype=dtype)
        self.network = Network(self.draws, agent, space).to(device)
        if dtype == torch.float64:
            self.network.double()
        lagged = isinstance(agent, DQN) and agent.target_every is not None
        self.target_network = copy.deepcopy(self.network) if lagged else self.network
        self.double = isinstance(agent, DQN) and agent.double and lagged
        self.noise = Noise(Draws(seed, runs, NOISE), self.like) if agent.noisy else None
        self.head = head_for(agent, self.like)
        self.optimizer = Adam(list(self.network.parameters()))
        self.updates = self.updates_since_reset = 0

    def tensor(self, array: np.ndarray) -> Tensor:
        """Observations or rewards, in the network's precision and place."""
        return torch.from_numpy(array).to(self.like)

    def values(self, observations: Tensor) -> Tensor:
        """Q for each action, (runs, batch, actions)."""
        return self.head.values(self.network.forward(observations, self.noise))

    @torch.no_grad()
    def array_values(self, observations: np.ndarray) -> np.ndarray:
        return self.values(self.tensor(observations)).cpu().numpy()

    @torch.no_grad()
    def target(self, batch: Batch) -> Tensor:
        if batch.next_observations is None:
            return batch.rewards
        assert batch.discounts is not None and batch.terminated is not None
        following = self.target_network.forward(batch.next_observations, self.noise)
        if self.double:
            ranking = self.values(batch.next_observations)  # by the current network
        else:
            ranking = self.head.values(following)
        best = of_action(following, ranking.max(dim=2).indices)
        return self.head.target(batch.rewards, batch.discounts, batch.terminated, best)

    def update(self, batch: Batch, learning_rate: float) -> tuple[Tensor, Tensor | None]:
        """One step. Returns each run's loss and, if prioritized, each sample's surprise."""
        if self.network.standardize is not None and self.updates % RESCALE_EVERY == 0:
            self.network.standardize.track(batch.observations)
        target = self.target(batch)
        outputs = of_action(self.network.forward(batch.observations, self.noise), batch.actions)
        losses = weighted_mean(self.head.loss(outputs, target), batch.weights)
        # Runs share no weights, so the gradient of the sum is each run's own gradient.
        gradients = torch.autograd.grad(losses.sum(), self.optimizer.weights)
        if self.agent.clip_norm is not None:
            clip_each_run(gradients, self.agent.clip_norm)
        self.optimizer.step(gradients, learning_rate)
        self.updates += 1
        self.updates_since_reset += 1
        surprise = None if batch.weights is None else self.head.surprise(outputs.detach(), target)
        return losses.detach(), surprise

    def copy_to_target(self) -> None:
        self.target_network.load_state_dict(self.network.state_dict())

    def reset(self, keep: float) -> None:
        shrink_and_perturb(self.network, Network(self.draws, self.agent, self.space), keep)
        self.copy_to_target()
        self.optimizer, self.updates_since_reset = Adam(self.optimizer.weights), 0
