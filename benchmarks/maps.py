"""Solving a large map with walls and cliffs. A run builds its own, and finds the start's value."""

import numpy as np


def random_map(side, seed, cliffs=0.02):
    shares = [0.82 - cliffs, 0.18, cliffs]
    cells = np.random.default_rng(seed).choice([".", "#", "C"], (side, side), p=shares)
    cells[0] = cells[:, -1] = "."  # so that there is a way through
    cells[0, 0] = "S"
    cells[-1, -1] = "G"
    return "\n".join(map("".join, cells))


def _on_each(solve, side, runs, cliffs=0.02):
    texts = [random_map(side, seed, cliffs) for seed in range(runs)]
    return lambda: np.mean([solve(text) for text in texts])


def ours(side, runs=1, slip=0.2, cliffs=0.02):
    """Falls are hard to avoid with slip=0.5 and cliffs=0.1."""
    from tdbook import envs, exact

    def solve(text):
        return exact.optimal_q(envs.gridworld(text, slip=slip), gamma=1.0)[0].max()

    solve(random_map(110, 0))  # to load and compile
    return _on_each(solve, side, runs, cliffs)


def value_iteration(side, runs=1):
    from tdbook import envs

    def solve(text):
        mdp = envs.gridworld(text, slip=0.2)
        can_end = np.flatnonzero(mdp.can_end(mdp.legal))
        pairs = (4 * can_end + np.arange(4)[:, None]).ravel()
        moves = mdp.transitions[pairs][:, can_end]
        reward = mdp.expected_reward.ravel()[pairs]
        v = np.zeros(len(can_end))
        change = np.inf
        while change > 1e-10:
            new = (reward + moves @ v).reshape(4, -1).max(axis=0)
            change = np.abs(new - v).max()
            v = new
        return v[0]

    return _on_each(solve, side, runs)
