"""The book's small finite problems."""

import numpy as np

from tdbook._core import checks
from tdbook.envs.mdp import FiniteMDP
from tdbook.envs.outcomes import Outcome, require_room

LEFT = 0
RIGHT = 1


def corridor(noise: float = 0.0) -> FiniteMDP:
    """Cells A, B, C and the goal G, with actions left and right. Entering G pays 10 on average."""
    outcomes = [Outcome(cell, LEFT, 1, max(cell - 1, 0), 0) for cell in range(3)]
    outcomes += [Outcome(cell, RIGHT, 1, cell + 1, 0) for cell in range(2)]
    outcomes += [Outcome(2, RIGHT, 1, 3, 10, True, checks.number("noise", noise, low=0))]
    return FiniteMDP(outcomes, start=0)


def machine() -> FiniteMDP:
    """A machine that is good (0) or worn (1), and may be run (0) or, if worn, mended (1).

    Running a good one pays 10, and wears it half the time. Running a worn one pays 1, and mending
    it costs 4. Nothing ends the task.
    """
    good, worn = range(2)
    run, mend = range(2)
    outcomes = [Outcome(good, run, 0.5, good, 10), Outcome(good, run, 0.5, worn, 10)]
    outcomes += [Outcome(worn, run, 1, worn, 1), Outcome(worn, mend, 1, good, -4)]
    return FiniteMDP(outcomes, start=good)


def random_walk(states: int = 5, left_reward: float = 0.0, reach: int = 1) -> FiniteMDP:
    """A line of states with one action: jump up to `reach` places, either way alike.

    Episodes begin in the middle. Leaving by the right pays 1, and by the left `left_reward`.
    """
    states = checks.count("states", states)
    reach = checks.count("reach", reach)
    require_room(2 * states * reach, "use fewer states or a shorter reach")
    jumps = np.concatenate([np.arange(-reach, 0), np.arange(1, reach + 1)])
    here = np.repeat(np.arange(states), len(jumps))
    there = here + np.tile(jumps, states)
    reward = (there >= states) + checks.number("left_reward", left_reward) * (there < 0)
    inside = there.clip(0, states - 1)
    columns = np.broadcast_arrays(here, 0, 1 / len(jumps), inside, reward, inside != there, 0)
    return FiniteMDP(np.column_stack(columns), start=states // 2)


def loop(exit_probability: float = 0.1, time_limit: int | None = None) -> FiniteMDP:
    """One state that pays 1 a step, and ends with the given probability."""
    leave = checks.fraction("exit_probability", exit_probability)
    outcomes = [Outcome(0, 0, 1 - leave, 0, 1), Outcome(0, 0, leave, 0, 1, True)]
    return FiniteMDP(outcomes, start=0, time_limit=time_limit)


def maximization_bias(actions: int = 10, mean: float = -0.1) -> FiniteMDP:
    """In A, right ends with 0 and left leads to B, whose actions all end with N(mean, 1)."""
    actions = checks.count("actions", actions)
    mean = checks.number("mean", mean)
    require_room(actions + 2, "use fewer actions")
    outcomes = [Outcome(0, LEFT, 1, 1, 0), Outcome(0, RIGHT, 1, 2, 0, True)]
    outcomes += [Outcome(1, action, 1, 2, mean, True, 1) for action in range(actions)]
    return FiniteMDP(outcomes, start=0)


def chain(length: int) -> FiniteMDP:
    """A hard-exploration chain, after Osband and others' "deep sea".

    An episode is `length` moves, left or right, from the left end. Each move right costs
    0.01 / length, and only an episode of nothing else earns the prize of 1. The state is
    moves made * length + position.
    """
    length = checks.count("length", length)
    require_room(length * (length + 1), "use a shorter length")
    last = length - 1
    outcomes = []
    for time in range(length):
        for place in range(time + 1):
            state = time * length + place
            row = min(time + 1, last) * length
            over = time == last
            reward = (place == last) - 0.01 / length
            outcomes.append(Outcome(state, LEFT, 1, row + max(place - 1, 0), 0, over))
            outcomes.append(Outcome(state, RIGHT, 1, row + min(place + 1, last), reward, over))
    return FiniteMDP(outcomes, start=0)


def random_mdp(states: int, actions: int, seed: int, end: float = 0.1) -> FiniteMDP:
    """Random sparse transitions and normal rewards. A step is the last with chance `end`."""
    states = checks.count("states", states)
    actions = checks.count("actions", actions)
    end = checks.fraction("end", end)
    require_room(4 * states * actions, "use fewer states or actions")
    rng = np.random.default_rng(checks.count("seed", seed, least=0))
    outcomes = []
    for state, action in np.ndindex(states, actions):
        outcomes.append(Outcome(state, action, end, state, rng.normal(), True))
        for chance in rng.dirichlet(np.ones(3)) * (1 - end):
            outcomes.append(Outcome(state, action, chance, int(rng.integers(states)), rng.normal()))
    return FiniteMDP(outcomes, start=np.full(states, 1 / states))
