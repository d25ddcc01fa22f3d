"""Watching the rewards as they come: how large they are, and whether their returns fit a range."""

import numpy as np
import torch
from torch import Tensor

from tdbook._core.jit import compiled
from tdbook.envs.copies import Step


class RewardScale:
    """Keeps a network's `unit` at the mean size of each run's rewards, zeros aside.

    A new unit moves every value, so once `until` of training has passed, only a run's first reward
    can change it.
    """

    STATE = ("sizes",)

    def __init__(self, unit: Tensor, until: float) -> None:
        self.unit = unit
        self.until = until
        self.sizes = np.zeros((2, len(unit)))  # how many rewards were not 0, and their total size

    def hold(self) -> None:
        """Keep the unit that the network came with. One of 1 may never have been measured."""
        self.until = 0.0
        self.sizes[0] = self.unit.view(-1).cpu().numpy() != 1
        self.sizes[1] = self.sizes[0] * self.unit.view(-1).cpu().numpy()

    def observe(self, step: Step, progress: float) -> None:
        if _measure(step.reward, self.sizes, progress > self.until):
            count, total = self.sizes
            unit = self.unit.view(-1).cpu().numpy()
            np.divide(total, count, out=unit, where=count > 0, casting="same_kind")
            self.unit.view(-1).copy_(torch.from_numpy(unit))


@compiled
def _measure(rewards: np.ndarray, sizes: np.ndarray, settled: bool) -> bool:
    """Count in each copy's reward, and say whether any run's mean has changed."""
    counts = sizes[0]
    totals = sizes[1]
    envs = len(rewards) // len(counts)
    changed = False
    for run in range(len(counts)):
        if settled and counts[run]:
            continue
        mean = totals[run] / max(counts[run], 1)
        for reward in rewards[run * envs : (run + 1) * envs]:
            counts[run] += reward != 0
            totals[run] += abs(reward)
        changed |= mean != totals[run] / max(counts[run], 1)
    return changed


class RangeCheck:
    """Stops training once the rewards show a discounted return outside the value range.

    A time limit does not end a return, so one that is cut short runs on into the next episode.
    """

    def __init__(self, value_range: tuple[float, float], gamma: float, copies: int) -> None:
        self.low, self.high = value_range
        self.gamma = float(gamma)
        self.slack = 1e-5 * (self.high - self.low)  # for rounding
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
                f"has come (counting on past any time limit), outside "
                f"value_range=({self.low:g}, {self.high:g}), so the values would "
                "be cut off. Widen it to hold every return, those of random play too: the lowest "
                "and highest reward, each over 1 - gamma and with 0 between, always do. Or pass "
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
