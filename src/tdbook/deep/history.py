"""What happened during training."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields

import numpy as np
import torch

from tdbook.envs.copies import Step

POINTS = 40  # on each training curve
# What the progress bar looks at.
RECENT_STEPS = 10_000
RECENT_EPISODES = 5
RECENT_RUNS = 32


@dataclass
class History:
    """Finished episodes as flat arrays, and (runs, points) measures of the updates."""

    run: np.ndarray
    step: np.ndarray  # at which the episode ended
    total: np.ndarray  # its undiscounted return
    loss: np.ndarray  # the mean since the previous point; NaN before learning begins
    dormant: np.ndarray
    # As (runs, states), if observations are indices: the steps taken in each, and those trained on.
    visits: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    replays: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    # Each run's share of the core-seconds spent by each point. It alone differs between repeats.
    seconds: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))

    @classmethod
    def join(cls, parts: Sequence[History]) -> History:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))


def task_reward(step: Step) -> np.ndarray:
    return step.reward if step.task_reward is None else step.task_reward


def point_steps(steps: int) -> np.ndarray:
    """The step count at each point of a curve."""
    return np.arange(1, POINTS + 1) * steps / POINTS


def episodes_of(rewards: np.ndarray, ended: np.ndarray, runs: range) -> tuple[np.ndarray, ...]:
    """The run, last step and return of each episode in (time, copies) arrays, by run then step."""
    envs = rewards.shape[1] // len(runs)
    copy, end = np.nonzero(ended.T)
    running = np.cumsum(rewards, axis=0)[end, copy]
    totals = running - np.where(np.diff(copy, prepend=-1) == 0, np.roll(running, 1), 0)
    order = np.lexsort((end, copy // envs))
    return runs.start + copy[order] // envs, (end[order] + 1) * envs, totals[order]


def learning_curves(history: History, steps: int) -> np.ndarray:
    """Each run's mean return over the episodes that ended since the previous point.

    Where none ended, the previous value stands; before the first, the first does.
    """
    runs = len(history.loss)
    point = np.searchsorted(point_steps(steps), history.step).clip(max=POINTS - 1)
    counts, sums = (
        np.bincount(history.run * POINTS + point, weights, runs * POINTS).reshape(runs, POINTS)
        for weights in (None, history.total)
    )
    if not counts.any(axis=1).all():
        raise ValueError(
            f"a run finished no episode in {steps:,} steps, so it has no learning curve: train "
            "for longer or, if episodes never end, wrap them in gymnasium.wrappers.TimeLimit"
        )
    latest = np.maximum.accumulate(np.where(counts > 0, np.arange(POINTS), 0), axis=1)
    latest = np.maximum(latest, (counts > 0).argmax(axis=1)[:, None])
    return np.take_along_axis(sums / np.maximum(counts, 1), latest, axis=1)


def tally(counts: np.ndarray, states: np.ndarray) -> None:
    """Count each run's observations, which are (runs, batch, 1) indices."""
    np.add.at(counts, (np.arange(len(counts))[:, None], states[..., 0].astype(int)), 1)


class Stopwatch:
    """Core-seconds, which go on from a checkpoint's. Other programs' work does not count."""

    STATE = ("seconds",)

    def __init__(self) -> None:
        self.seconds = 0.0
        self.last = time.thread_time()

    def read(self) -> float:
        earlier = self.last
        self.last = time.thread_time()
        self.seconds += (self.last - earlier) * torch.get_num_threads()
        return self.seconds


class HistoryRecorder:
    """Keeps what a stack's history is made from."""

    STATE = (
        *("rewards", "ended", "time", "losses", "dormant", "updates"),
        *("visits", "replays", "stopwatch", "seconds"),
    )
    GROWING = ("rewards", "ended")

    def __init__(self, runs: range, envs: int, steps: int, n_states: int) -> None:
        self.runs = runs
        self.envs = envs
        self.time = 0
        self.rewards = np.zeros((steps // envs, len(runs) * envs))
        self.ended = np.zeros(self.rewards.shape, bool)
        self.losses = np.zeros((len(runs), POINTS))
        self.updates = np.zeros(POINTS)
        self.dormant = np.full_like(self.losses, np.nan)
        self.visits, self.replays = np.zeros((2, len(runs), n_states), np.int64)
        self.stopwatch = Stopwatch()
        self.seconds: list[float] = []

    def add_step(self, by_run: np.ndarray, step: Step) -> None:
        if self.visits.size:
            tally(self.visits, by_run)
        self.rewards[self.time] = task_reward(step)
        self.ended[self.time] = step.terminated | step.truncated
        self.time += 1

    def note_time(self) -> None:
        while len(self.seconds) < self.time * POINTS // len(self.rewards):
            self.seconds.append(self.stopwatch.read())

    def add_update(self, progress: float, losses: np.ndarray, dormant: Callable) -> None:
        point = int(progress * POINTS)
        if not self.updates[point]:
            self.dormant[:, point] = dormant()
        self.losses[:, point] += losses
        self.updates[point] += 1

    def squeeze(self, share: float) -> None:
        """Training has been lengthened, and the points so far now span only this share of it."""
        points = ((np.arange(POINTS) + 0.5) * share).astype(int)
        merged = points[:, None] == np.arange(POINTS)
        self.losses = self.losses @ merged
        dormant = np.full_like(self.dormant, np.nan)
        dormant[:, points[self.updates > 0]] = self.dormant[:, self.updates > 0]
        self.dormant = dormant
        self.updates = self.updates @ merged
        before = np.arange(len(self.seconds) + 1) * share
        passed = np.arange(1, self.time * POINTS // len(self.rewards) + 1)
        self.seconds = np.interp(passed, before, [0, *self.seconds]).tolist()

    def drop_unfinished(self) -> None:
        """Keep the rewards of abandoned episodes out of the next ones' returns."""
        self.rewards[self.ended[::-1].cumsum(axis=0)[::-1] == 0] = 0

    def recent_return(self) -> str:
        start = max(self.time - RECENT_STEPS, 0)
        window = np.s_[start : self.time, : RECENT_RUNS * self.envs]
        rewards = self.rewards[window]
        ended = self.ended[window]
        copy, _, totals = episodes_of(rewards, ended, range(rewards.shape[1]))
        whole = (np.diff(copy, prepend=-1) == 0) | (start == 0)  # the window may begin inside one
        latest = np.searchsorted(copy, copy, side="right") - np.arange(len(copy)) <= RECENT_EPISODES
        recent = totals[whole & latest]
        return f"return {recent.mean():.4g}" if len(recent) else ""

    def history(self) -> History:
        run, step, total = episodes_of(self.rewards, self.ended, self.runs)
        counts = np.where(self.updates > 0, self.updates, np.nan)
        loss = self.losses / counts
        seconds = np.tile(self.seconds, (len(self.runs), 1)) / len(self.runs)
        return History(run, step, total, loss, self.dormant, self.visits, self.replays, seconds)
