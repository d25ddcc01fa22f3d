"""Judging random choices by their frequencies."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from tdbook.classroom.hints import Wrong
from tdbook.classroom.tasks.comparing import diagnose, margin

DRAWS = 2000


def _shares(slip: str | None, values: np.ndarray, legal: np.ndarray, epsilon: float) -> np.ndarray:
    best = legal & (values == values[legal].max())
    explored = legal & ~best if slip == "non-greedy only" and (legal & ~best).any() else legal
    epsilon = 1 - epsilon if slip == "epsilon reversed" else epsilon
    return epsilon * explored / explored.sum() + (1 - epsilon) * best / best.sum()


def check_epsilon_greedy(
    chooser: Callable[[np.ndarray, np.ndarray, float], Callable[[], Any]],
    rng: Generator,
    masks: bool = False,
    ties: bool = True,
) -> None:
    """`chooser(values, legal, epsilon)` gives a function that makes one choice."""
    distinct = rng.permutation([-1.0, -3, -2])
    tied = rng.permutation([1.0, 1, 0, 1, -2])
    greedy = tied if ties else -distinct
    cases = [(distinct, np.ones(3, bool), 0.8), (greedy, np.ones(len(greedy), bool), 0.0)]
    if masks:  # the best action is illegal, and then one that ties for the best is
        cases += [(distinct, distinct < -1, 0.3), (tied, np.arange(5) != tied.argmax(), 0.1)]
    seen = []
    for values, legal, epsilon in cases:
        choose = chooser(values, legal, epsilon)
        chosen = [choose() for _ in range(DRAWS)]
        if not all(isinstance(a, int | np.integer) and 0 <= a < len(values) for a in chosen):
            raise Wrong(f"You must return one of {len(values)} actions, as a whole number.")
        seen.append(np.bincount(chosen, minlength=len(values)) / DRAWS)
        if seen[-1][~legal].any():
            raise Wrong(mistake="illegal")
    if seen[0].max() == 1:
        raise Wrong(mistake="reseeded")
    if ties and seen[1].max() == 1:
        raise Wrong(mistake="first tie")

    def explains(slip: str | None) -> bool:
        pairs = zip(seen, cases, strict=True)
        return all(np.abs(got - _shares(slip, *case)).max() < margin(DRAWS) for got, case in pairs)

    diagnose(
        explains, ["epsilon reversed", "non-greedy only"], "You choose actions at the wrong rates."
    )


def require_exploration(steps: Sequence[tuple[bool, int]], epsilon: float) -> None:
    """Each step says whether its action was not the greedy one, and how many there were."""
    explored, actions = np.transpose(steps)
    # The number of steps is the environment's doing alone, so Hoeffding's bound holds.
    allowed = margin(len(steps)) if epsilon else 0

    def explains(slip: str | None) -> bool:
        rate = 1 - epsilon if slip else epsilon
        gap = abs(explored.mean() - rate * (1 - 1 / actions).mean())
        return gap <= (margin(len(steps)) if slip else allowed)

    advice = "Your updates are right, but your actions are not epsilon-greedy."
    diagnose(explains, ["epsilon reversed"], advice)
