"""On-policy TD diverging with a nonlinear approximator (Tsitsiklis and Van Roy, 1997)."""

import numpy as np

from tdbook._core import checks

TRANSITIONS = np.array([[1, 0, 1], [1, 1, 0], [0, 1, 1]]) / 2
TURN = np.array([[2, 1, 3], [3, 2, 1], [1, 3, 2]]) / 2


def spiral(*, alpha: float, sweeps: int, gamma: float = 0.9, growth: float = 0.05) -> np.ndarray:
    """The three states' estimates at the start and after each expected sweep. The truth is 0.

    There is one weight. As it grows, the vector of estimates turns about the origin and lengthens.
    """
    from scipy.linalg import expm  # here, so that the rest of `linear` runs in a browser

    alpha = checks.positive("alpha", alpha, high=1)
    gamma = checks.fraction("gamma", gamma)
    # The estimates sum to 0. Removing the mean keeps rounding errors from growing along (1, 1, 1).
    slope = TURN - TURN.mean() + checks.number("growth", growth) * np.eye(3)
    w = 0.0
    history = list[np.ndarray]()
    for _ in range(checks.count("sweeps", sweeps) + 1):
        values = expm(slope * w) @ np.array([1.0, -1.0, 0.0])
        if not np.abs(values).max() < 1e100:
            raise OverflowError(f"TD diverged: the estimates overflow at sweep {len(history)}")
        history.append(values)
        delta = gamma * TRANSITIONS @ values - values
        w += alpha * np.mean(delta * (slope @ values))
    return np.array(history)
