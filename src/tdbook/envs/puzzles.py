"""Small tasks for networks, each of which needs one thing that DQN lacks."""

import itertools

import numpy as np

from tdbook._core import checks
from tdbook.envs.featured import Featured, with_features
from tdbook.envs.grid import MOVES
from tdbook.envs.mdp import FiniteMDP
from tdbook.envs.outcomes import Outcome, require_room

MAZE = ("c.S#...#...", "##.#.#.#.#.", "##.#.#.#.#.", "##...#...#P")
PAYS = {"c": 1.0, "P": 4.0}  # a crumb, and the prize
MOST_LAMPS = 6


def cue(delay: int = 10) -> Featured:
    """A task for memory. The agent sees -1 or +1, and `delay` steps later must say which.

    An observation is (the cue or 0, whether it is time to answer). The answer is action 0 for -1
    and action 1 for +1, and pays 1 if it is right. Earlier actions do nothing.
    """
    last = 2 * checks.count("delay", delay)
    require_room(2 * last + 4, "use a shorter delay")
    waits = [Outcome(s, a, 1, s + 2, 0) for s in range(last) for a in (0, 1)]
    answers = [Outcome(last + c, a, 1, last + c, a == c, True) for c in (0, 1) for a in (0, 1)]
    features = np.zeros((last + 2, 2))
    features[:2, 0] = (-1, 1)
    features[last:, 1] = 1
    return with_features(FiniteMDP(waits + answers, np.abs(features[:, 0]) / 2), features)


def flickering_maze(lamps: int = 4, scale: float = 1.0) -> Featured:
    """A task for curiosity. A crumb lies 2 steps from the start, and a prize 23 steps away.

    They pay 1 and 4, times `scale`. Either ends the episode, as do 36 steps. The agent sees its
    cell as one-hot, and `lamps` bits that are drawn anew at every step.
    """
    if checks.count("lamps", lamps, least=0) > MOST_LAMPS:
        raise ValueError(f"lamps must be at most {MOST_LAMPS}, got {lamps}")
    scale = checks.positive("scale", scale)
    marks = {(r, c): x for r, row in enumerate(MAZE) for c, x in enumerate(row) if x != "#"}
    states = list(itertools.product(marks, itertools.product((0, 1), repeat=lamps)))
    first = {cell: number * 2**lamps for number, cell in enumerate(marks)}
    outcomes = []
    for state, (cell, _) in enumerate(states):
        for action, move in enumerate(MOVES if marks[cell] not in PAYS else ()):
            there = moved if (moved := tuple(cell + move)) in marks else cell
            pay = scale * PAYS.get(marks[there], 0)
            outcomes += [
                Outcome(state, action, 0.5**lamps, first[there] + lit, pay, pay > 0)
                for lit in range(2**lamps)
            ]
    start = np.array([marks[cell] == "S" for cell, _ in states]) / 2**lamps
    features = [[*(cell == other for other in marks), *lit] for cell, lit in states]
    return with_features(FiniteMDP(outcomes, start, n_states=len(states), time_limit=36), features)
