"""Checks of DQN's targets and gradients on fixed batches. Only these need torch."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.random import Generator

from tdbook.classroom.hints import Wrong
from tdbook.classroom.tasks.comparing import (
    Check,
    Pure,
    diagnose,
    discount,
    numbers,
    rate,
    same,
    size,
)

BATCH = 6


def tensor(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    return torch.tensor(value, dtype=torch.float32 if value.dtype == float else None)


def _targets(slip: str | None, step: tuple[Any, ...], value: np.ndarray) -> Any:
    rewards, terminated, truncated, gamma = step
    weight = discount(slip, gamma, terminated, truncated)
    return rewards + weight * (value[:, None] if slip == "broadcast" else value)


def _dqn(slip: str | None, next_q: np.ndarray, *step: Any) -> Any:
    return _targets(slip, step, next_q.argmax(axis=1) if slip == "argmax" else next_q.max(axis=1))


def _cautious(slip: str | None, online: np.ndarray, lagged: np.ndarray, *step: Any) -> Any:
    rows = np.arange(len(online))
    best = (lagged if slip == "one table" else online).argmax(axis=1)
    return _targets(slip, step, np.minimum(online, lagged)[rows, best])


def _batch(rng: Generator, tables: int) -> tuple[Any, ...]:
    n = size(rng, 2)
    flags = rng.random((2, n)) < 0.3
    return *rng.normal(size=(tables, n, size(rng, 2))), numbers(rng, n), *flags, rate(rng)


def _values(rng: Generator) -> np.ndarray:
    return rng.normal(size=(BATCH, 3))


def outcome(
    network: torch.nn.Module, loss_of: Callable[[torch.nn.Module], Any]
) -> tuple[np.ndarray, ...]:
    """A loss and its gradients, on a copy of the network."""
    net = copy.deepcopy(network)
    loss = loss_of(net)
    if not isinstance(loss, torch.Tensor) or loss.numel() != 1 or not loss.requires_grad:
        raise Wrong("Return the loss as a tensor of one number, through which gradients flow.")
    gradients = torch.autograd.grad(loss.sum(), list(net.parameters()), materialize_grads=True)
    return tuple(part.detach().numpy() for part in (loss.sum(), *gradients))


def small_network(rng: Generator) -> torch.nn.Module:
    """Three inputs and three actions."""
    network = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.ReLU(), torch.nn.Linear(8, 3))
    for weights in network.parameters():
        weights.data = tensor(rng.normal(size=weights.shape) / 2)
    return network


def fixed_batch(rng: Generator) -> tuple[np.ndarray, ...]:
    """States, actions, rewards, next states, and whether each step terminated."""
    actions = rng.integers(3, size=BATCH)
    terminated = np.arange(BATCH) % 3 == 0
    return _values(rng), actions, numbers(rng, BATCH), _values(rng), terminated


def check_dqn_loss(function: Callable[..., Any], rng: Generator) -> None:
    network = small_network(rng)
    arrays = fixed_batch(rng)
    batch = tuple(map(tensor, arrays))
    terminated = arrays[-1]

    def model(slip: str | None, net: torch.nn.Module) -> torch.Tensor:
        states, actions, rewards, next_states, _ = batch
        following = net(next_states).argmax(1) if slip == "argmax" else net(next_states).amax(1)
        target = rewards + tensor(discount(slip, 0.8, terminated)) * following
        predicted = net(states).gather(1, actions[:, None])
        predicted = predicted if slip == "broadcast" else predicted[:, 0]
        return ((predicted - (target if slip == "attached" else target.detach())) ** 2).mean()

    got = outcome(network, lambda net: function(net, *(part.clone() for part in batch), 0.8))
    diagnose(
        lambda slip: same(got, outcome(network, lambda net: model(slip, net))),
        ["attached", "broadcast", "terminal", "no gamma", "argmax"],
        "Your loss, or its gradient, is wrong on a fixed batch.",
    )


_COMMON = ["terminal", "truncation", "no gamma", "broadcast"]

CHECKS: dict[str, Check] = {
    "dqn_targets": Pure(_dqn, lambda r: _batch(r, 1), [*_COMMON, "argmax"], tensor),
    "cautious_targets": Pure(_cautious, lambda r: _batch(r, 2), [*_COMMON, "one table"], tensor),
    "dqn_loss": check_dqn_loss,
}
