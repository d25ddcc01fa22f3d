"""Gridworlds, typed as text."""

import numpy as np

from tdbook._core import checks
from tdbook.envs.mdp import FiniteMDP
from tdbook.envs.outcomes import Outcome

MOVES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])  # up, right, down, left
MAX_CELLS = 1_000_000

CLIFF = """
............
............
............
SCCCCCCCCCCG
"""


class Gridworld(FiniteMDP):
    """An MDP that remembers its map: `cells` is an array of (rows, columns) characters."""

    def __init__(self, cells: np.ndarray, outcomes: Outcome, time_limit: int | None) -> None:
        self.cells = cells
        starts = (cells == "S").ravel()
        super().__init__(
            outcomes, starts / starts.sum(), n_states=cells.size, time_limit=time_limit
        )

    def describe(self, state: int) -> str:
        row, column = divmod(state, self.cells.shape[1])
        return f"row {row + 1}, column {column + 1}"


def _read_map(text: str) -> np.ndarray:
    if not isinstance(text, str):
        raise TypeError(f"a map must be text (for a file, pass path.read_text()), got {text!r}")
    rows = [line.strip() for line in text.removeprefix("\ufeff").strip().splitlines()]
    if sum(map(len, rows)) > MAX_CELLS:
        raise ValueError(f"the map has more than {MAX_CELLS:,} cells")
    for number, row in enumerate(rows, 1):
        for column, character in enumerate(row, 1):
            if character not in "SG.#Csgc":
                raise ValueError(
                    f"row {number}, column {column} of the map: unknown character {character!r} "
                    "(use S start, G goal, . floor, # wall, C cliff)"
                )
        if len(row) != len(rows[0]):
            raise ValueError(
                f"row {number}, column {min(len(row), len(rows[0])) + 1} of the map: the map is "
                f"ragged, with {len(row)} cells in this row and {len(rows[0])} in row 1"
            )
    cells = np.array([list(row.upper()) for row in rows], dtype="U1")
    for letter, meaning in (("S", "start"), ("G", "goal")):
        if not (cells == letter).any():
            raise ValueError(f"the map has no {meaning}: mark a cell with {letter}")
    return cells


def _neighbours(cells: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Where each of the four moves leads from each state."""
    positions = np.column_stack(np.unravel_index(states, cells.shape))
    moved = [np.ravel_multi_index((*(positions + m).T,), cells.shape, mode="clip") for m in MOVES]
    there = np.column_stack(moved)
    return np.where((cells == "#").ravel()[there], states[:, None], there)


def gridworld(
    text: str,
    *,
    slip: float = 0.0,
    step_reward: float = -1.0,
    goal_reward: float | None = None,
    cliff_reward: float = -100.0,
    time_limit: int | None = None,
) -> Gridworld:
    """A gridworld from a map of S start, G goal, . floor, # wall and C cliff.

    State = row * width + column, and the actions are up, right, down and left. Walls and edges
    hold the agent in place. A step pays `step_reward`; one into a goal pays `goal_reward` instead,
    if given, and ends the episode; one into a cliff pays `cliff_reward` instead, and returns to
    the start. With probability `slip` a move goes sideways, to either side alike. Episodes begin
    at any S with equal chance. Errors count rows and columns from 1.
    """
    cells = _read_map(text)
    slip = checks.fraction("slip", slip)
    step_reward = checks.number("step_reward", step_reward)
    cliff_reward = checks.number("cliff_reward", cliff_reward)
    goal_reward = step_reward if goal_reward is None else checks.number("goal_reward", goal_reward)

    kind = cells.ravel()
    states = np.flatnonzero((kind == ".") | (kind == "S"))
    starts = np.flatnonzero(kind == "S")
    checks.fits_in_memory("this map", 3e3 * len(starts) * (kind == "C").sum(), "use fewer starts")
    turns = np.array([0, 1, 3])
    chances = np.array([1 - slip, slip / 2, slip / 2])
    turns = turns[chances > 0]
    chances = chances[chances > 0]
    # Each array has an entry for each state, action and turn, in that order.
    there = _neighbours(cells, states)[:, (np.arange(4)[:, None] + turns) % 4]
    state, action, chance = (
        np.broadcast_to(column, there.shape).ravel()
        for column in (
            states[:, None, None].astype(np.int32),
            np.arange(4, dtype="i1")[:, None],
            chances,
        )
    )
    there = there.ravel()
    if len(starts) > 1:  # a fall has an outcome for each start
        copies = np.where((kind == "C")[there], len(starts), 1)
        columns = (state, action, chance / copies, there)
        state, action, chance, there = (np.repeat(column, copies) for column in columns)
    fell = (kind == "C")[there]
    goal = (kind == "G")[there]
    reward = np.select([kind == "C", kind == "G"], [cliff_reward, goal_reward], step_reward)[there]
    there[fell] = np.resize(starts, fell.sum())
    outcomes = Outcome(state, action, chance, there, reward, goal, np.zeros(len(there)))
    return Gridworld(cells, outcomes, time_limit)


def cliff(time_limit: int | None = None) -> Gridworld:
    """Cliff walking on a 4 by 12 grid (Sutton and Barto, example 6.6)."""
    return gridworld(CLIFF, time_limit=time_limit)
