"""Watching the rewards as they come: how large they are, and whether their returns fit a range."""

import numpy as np
import torch
from torch import Tensor

from tdbook._core.jit import compiled
from tdbook.envs.copies import Step


class RewardScale:
    """Keeps a network's `unit` at the mean size of each run's rewards, zeros aside.

    A new unit moves every value, so it stands still once `until` of training has passed.
    """

    STATE = ("sizes",)

    def __init__(self, unit: Tensor, until: float) -> None:
        self.unit = unit
        self.until = until
        self.sizes = np.zeros((2, len(unit)))  # how many rewards were not 0, and their total size
        self.means = np.empty(len(unit), np.float32)

    def observe(self, step: Step, progress: float) -> None:
        if progress > self.until:
            return
        if not self.sizes[0].any():  # the network may have come with a unit of its own
            self.means[:] = self.unit.view(-1).cpu().numpy()
        if _measure(step.reward, self.sizes, self.means):
            self.unit.view(-1).copy_(torch.from_numpy(self.means))


@compiled
def _measure(rewards: np.ndarray, sizes: np.ndarray, means: np.ndarray) -> bool:
    """Count in each copy's reward, and say whether any run's mean has changed."""
    changed = False
    envs = len(rewards) // len(means)
    for run in range(len(means)):
        for reward in rewards[run * envs : (run + 1) * envs]:
            sizes[0, run] += reward != 0
            sizes[1, run] += abs(reward)
        if sizes[0, run]:
            mean = np.float32(sizes[1, run] / sizes[0, run])
            changed |= mean != means[run]
            means[run] = mean
    return changed


class RangeCheck:
    """Stops training once the rewards show a discounted return outside the value range.

    A time limit does not end a return, so one that is cut short runs on into the next episode.
    """

    def __init__(
        self, value_range: tuple[float, float], atoms: int, gamma: float, copies: int
    ) -> None:
        self.low, self.high = value_range
        self.gamma = float(gamma)
        self.slack = (self.high - self.low) / atoms / 2  # which the atoms could not show anyway
        # For each end of the range, the return in progress that is nearest to passing it.
        self.totals = np.zeros((2, copies))
        self.discounts = np.ones((2, copies))

    def observe(self, step: Step) -> None:
        in_progress = self.totals, self.discounts
        bounds = self.low, self.high, self.slack
        found = _return_outside(step.reward, step.terminated, self.gamma, *bounds, *in_progress)
        if not np.isnan(found):
            raise ValueError(
                f"a discounted return of {found:.4g} or {'more' if found > self.high else 'less'} "
                f"has come, outside value_range=({self.low:g}, {self.high:g}), so the values would "
                "be cut off. Widen it to hold every return, those of random play too, or pass "
                "clip_returns=True to cut them off on purpose"
            )


@compiled
def _return_outside(
    rewards: np.ndarray,
    terminated: np.ndarray,
    gamma: float,
    low: float,
    high: float,
    slack: float,
    totals: np.ndarray,
    discounts: np.ndarray,
) -> float:
    """A return that is outside the range whatever value in it comes next, or else NaN."""
    for side in range(2):
        sign, edge, other_edge = (1, high, low) if side else (-1, low, high)
        for i in range(len(rewards)):
            total = totals[side, i] + discounts[side, i] * rewards[i]
            discount = 0.0 if terminated[i] else discounts[side, i] * gamma
            mildest = total + discount * other_edge
            if sign * (mildest - edge) > slack:
                return mildest
            if terminated[i] or sign * (total + discount * edge - edge) <= 0:
                total = 0.0  # a return that begins now would pass the edge sooner
                discount = 1.0
            totals[side, i] = total
            discounts[side, i] = discount
    return np.nan
