"""What a network is trained toward. Tensors are (runs, batch) unless a docstring says otherwise."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tdbook._core.jit import compiled
from tdbook.deep.networks.base import Network


def only_legal(values: Tensor, legal: Tensor | None) -> Tensor:
    return values if legal is None else values.masked_fill(~legal, -torch.inf)


def of_action(outputs: Tensor, actions: Tensor) -> Tensor:
    """From (runs, batch, actions, atoms), each sample's outputs for one action."""
    index = actions[..., None, None].expand(-1, -1, 1, outputs.shape[3])
    return outputs.gather(2, index).squeeze(2)


def is_greedy(values: Tensor, actions: Tensor) -> Tensor:
    """Whether each action is among the best of its values, which have actions on a last axis."""
    return values.gather(-1, actions[..., None]).squeeze(-1) >= values.amax(dim=-1)


def n_step_return(
    rewards: np.ndarray, counted: np.ndarray, terminated: np.ndarray, gamma: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The first part of r[0] + gamma r[1] + ... + gamma^m Q(s[m]), from (n, runs, batch) arrays.

    m is the number of steps before the first that is not `counted`. Gives the discounted sum of
    their rewards, gamma^m, whether the last of them terminated, and m.
    """
    shape = rewards.shape[1:]
    totals = np.empty(shape, np.float32)
    discounts = np.empty(shape, np.float32)
    ended = np.empty(shape, bool)
    lengths = np.empty(shape, np.int64)
    _sum_rewards(rewards, counted, terminated, float(gamma), totals, discounts, ended, lengths)
    return totals, discounts, ended, lengths


@compiled
def _sum_rewards(
    rewards: np.ndarray,
    counted: np.ndarray,
    terminated: np.ndarray,
    gamma: float,
    totals: np.ndarray,
    discounts: np.ndarray,
    ended: np.ndarray,
    lengths: np.ndarray,
) -> None:
    n, runs, batch = rewards.shape
    for run in range(runs):
        for b in range(batch):
            total = 0.0
            discount = 1.0
            m = 0
            while m < n and counted[m, run, b]:
                total += discount * rewards[m, run, b]
                discount *= gamma
                m += 1
            totals[run, b] = total
            discounts[run, b] = discount
            ended[run, b] = terminated[m - 1, run, b]
            lengths[run, b] = m


def lambda_returns(
    rewards: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    next_values: Tensor,
    gamma: float,
    lam: float,
) -> Tensor:
    """Peng's Q(lambda) targets. Each tensor is (time, ...): next_values[t] is max Q after step t.

    To cut a trace as Watkins does, mark the step before an exploring action as `truncated`.
    """
    returns, following = torch.empty_like(rewards), next_values[-1]
    for t in reversed(range(len(rewards))):
        blend = (1 - lam) * next_values[t] + lam * following
        tail = torch.where(truncated[t], next_values[t], blend)
        returns[t] = following = rewards[t] + gamma * torch.where(terminated[t], 0.0, tail)
    return returns


class TargetNetwork:
    """A copy of the online network, made every so many steps. With None, that network itself."""

    STATE = ("network", "copies")

    def __init__(self, online: Network, every: int | None) -> None:
        self.online = online
        self.every = every
        self.copies = 0
        self.network: Any = copy.deepcopy(online) if every else online

    def after_step(self, step: int) -> None:
        if self.every and step // self.every > self.copies:
            self.copies = step // self.every
            self.refresh()

    def refresh(self) -> None:
        self.network.load_state_dict(self.online.state_dict())
