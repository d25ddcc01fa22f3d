"""Targets for sequences. Time is the first axis, and actions, where there are any, the last."""

import torch
from torch import Tensor

SLOPE = 0.001  # keeps the rescaling's inverse from growing too steeply


def rescale(x: Tensor) -> Tensor:
    """Shrinks large values to about their square root (Pohlen et al., 2018)."""
    return x / (torch.sqrt(x.abs() + 1) + 1) + SLOPE * x  # sign(x) (sqrt(|x| + 1) - 1) + slope x


def unscale(y: Tensor) -> Tensor:
    """The inverse of `rescale`, in a form that loses no digits near 0."""
    b = 1 + 2 * SLOPE
    root = 2 * y / (b + torch.sqrt(b**2 + 4 * SLOPE * y.abs()))  # sign(x) (sqrt(|x| + 1) - 1)
    return root * (root.abs() + 2)


def taken(values: Tensor, actions: Tensor) -> Tensor:
    """The values of these actions. `actions` has one axis fewer, and may be shared along others."""
    return values.gather(-1, actions.expand(values.shape[:-1])[..., None]).squeeze(-1)


def nearly_greedy(values: Tensor, epsilon: float | Tensor) -> Tensor:
    """The epsilon-greedy policy's probabilities, where -inf marks an illegal action."""
    legal = values > -torch.inf
    best = values == values.amax(dim=-1, keepdim=True)
    spread = legal.to(values) / legal.sum(dim=-1, keepdim=True)
    return epsilon * spread + (1 - epsilon) * best.to(values) / best.sum(dim=-1, keepdim=True)


def traced_returns(
    rewards: Tensor, discounts: Tensor, values: Tensor, baselines: Tensor, traces: Tensor
) -> Tensor:
    """G[t] = r[t] + discount[t] * (value[t + 1] + trace[t + 1] * (G[t + 1] - baseline[t + 1]))."""
    returns, surplus = [], torch.zeros_like(values[0])
    for t in reversed(range(len(rewards))):
        returns.append(rewards[t] + discounts[t] * (values[t + 1] + surplus))
        surplus = traces[t] * (returns[-1] - baselines[t])
    return torch.stack(returns[::-1])


def retrace(
    q: Tensor,
    policy: Tensor,
    actions: Tensor,
    chances: Tensor,
    rewards: Tensor,
    discounts: Tensor,
    lam: Tensor,
) -> Tensor:
    """Targets for `policy` from actions that were taken with these chances (Munos et al., 2016)."""
    traces = lam * (taken(policy[:-1], actions) / chances).clamp(max=1)
    values = (policy * q).sum(dim=-1)
    return traced_returns(rewards, discounts, values, taken(q[:-1], actions), traces)
