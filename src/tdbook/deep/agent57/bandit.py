"""The meta-controller, which chooses an arm for each episode."""

import numpy as np

from tdbook._core.jit import compiled
from tdbook._core.streams import integer, uniform
from tdbook.acting import choose_arm


@compiled
def next_arm(
    arms: np.ndarray, scores: np.ndarray, n_arms: int, epsilon: float, rng: np.ndarray
) -> int:
    """Now and then any arm. Otherwise the best bound, in units of the recent scores' spread."""
    if uniform(rng) < epsilon:
        return integer(rng, n_arms)
    return choose_arm(arms, scores, n_arms, scores.std() + 1e-9)


@compiled
def _renew(
    ended: np.ndarray,
    arms: np.ndarray,
    totals: np.ndarray,
    recent_arms: np.ndarray,
    recent_scores: np.ndarray,
    played: np.ndarray,
    n_arms: int,
    epsilon: float,
    rngs: np.ndarray,
) -> None:
    envs = len(arms) // len(played)
    window = recent_arms.shape[1]
    for copy in range(len(arms)):
        if ended[copy]:
            run = copy // envs
            oldest = played[run] % window
            recent_arms[run, oldest] = arms[copy]
            recent_scores[run, oldest] = totals[copy]
            played[run] = played[run] + 1
            totals[copy] = 0.0
            recent = recent_arms[run, : played[run]], recent_scores[run, : played[run]]
            arms[copy] = next_arm(*recent, n_arms, epsilon, rngs[copy])


class Bandit:
    """One for each run. It scores an arm by the real returns of the latest episodes."""

    STATE = ("arms", "totals", "recent_arms", "recent_scores", "played")

    def __init__(self, runs: int, envs: int, n_arms: int, window: int, epsilon: float) -> None:
        self.n_arms = n_arms
        self.epsilon = float(epsilon)
        self.arms = np.tile(np.arange(envs) % n_arms, runs)
        self.totals = np.zeros(runs * envs)
        self.recent_arms, self.recent_scores = np.zeros((2, runs, window))
        self.played = np.zeros(runs, np.int64)

    def standings(self) -> tuple[np.ndarray, np.ndarray]:
        """Each arm's share of a run's recent episodes, and the first of its best arms."""
        filled = np.arange(self.recent_arms.shape[1]) < self.played[:, None]
        chosen = (self.recent_arms == np.arange(self.n_arms)[:, None, None]) & filled
        pulls = chosen.sum(axis=2)
        totals = (chosen * self.recent_scores).sum(axis=2)
        means = np.divide(totals, pulls, out=np.full(pulls.shape, -np.inf), where=pulls > 0)
        best = means.astype(np.float32).argmax(axis=0)  # so that rounding does not break a tie
        return (pulls / np.maximum(pulls.sum(axis=0), 1)).T, best

    def observe(self, rewards: np.ndarray, ended: np.ndarray, rngs: np.ndarray) -> None:
        self.totals += rewards
        recent = self.recent_arms, self.recent_scores, self.played
        _renew(ended, self.arms, self.totals, *recent, self.n_arms, self.epsilon, rngs)
