"""Checks of code that draws random numbers. None depends on how, or in what order, it draws."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from tdbook.classroom.hints import Wrong
from tdbook.classroom.pure import Check, diagnose, discount, margin, moved, numbers, same

DRAWS, TRIALS, TOSSES = 3000, 150, 400
STATES, ACTIONS, TIME_LIMIT = 5, 3, 6


def _shares(slip: str | None, values: np.ndarray, legal: np.ndarray, epsilon: float) -> np.ndarray:
    best = legal & (values == values[legal].max())
    explored = legal & ~best if slip == "non-greedy only" else legal
    epsilon = 1 - epsilon if slip == "epsilon reversed" else epsilon
    return epsilon * explored / explored.sum() + (1 - epsilon) * best / best.sum()


def check_choose(function: Callable[..., Any], rng: Generator) -> None:
    order, everything = rng.permutation(4), np.ones(4, bool)
    distinct, tied = np.array([-1.0, -3, -2, -4])[order], np.array([1.0, 1, 0, 1])[order]
    cases = [(distinct, everything, 0.8), (tied, everything, 0.0), (distinct, distinct < -1, 0.3)]
    seen = []
    for values, legal, epsilon in cases:
        chosen = [function(values.copy(), legal.copy(), epsilon, rng) for _ in range(DRAWS)]
        if not all(isinstance(a, int | np.integer) and 0 <= a < 4 for a in chosen):
            raise Wrong("Your function must return one action, as a whole number.")
        seen.append(np.bincount(chosen, minlength=4) / DRAWS)
    if seen[0].max() == 1:
        raise Wrong(mistake="reseeded")
    if seen[2][~cases[2][1]].any():
        raise Wrong(mistake="illegal")
    if seen[1].max() == 1:
        raise Wrong(mistake="first tie")

    def explains(slip: str | None) -> bool:
        pairs = zip(seen, cases, strict=True)
        return all(np.abs(got - _shares(slip, *case)).max() < margin(DRAWS) for got, case in pairs)

    diagnose(
        explains, ["epsilon reversed", "non-greedy only"], "You choose actions at the wrong rates."
    )


class Move(NamedTuple):
    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool
    truncated: bool


class Recorder:
    """A small random environment, with Gymnasium's interface, that keeps the steps taken in it."""

    def __init__(self, rng: Generator) -> None:
        self._rng = np.random.default_rng(rng.integers(2**32))
        self._state: int | None = None
        self.moves: list[Move] = []

    def reset(self, **_: Any) -> tuple[int, dict]:
        if self.moves:
            raise Wrong("Play one episode only: you reset the environment again.")
        self._state = int(self._rng.integers(STATES))
        return self._state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict]:
        if self._state is None:
            raise Wrong("You step before a reset, or after the episode has ended either way.")
        if action not in range(ACTIONS):
            raise Wrong(f"There is no action {action!r}.")
        # Never the same state twice running, so choosing before or after an update is the same.
        following = (self._state + int(self._rng.integers(1, STATES))) % STATES
        ended = bool(self._rng.random() < 0.12), len(self.moves) + 1 == TIME_LIMIT
        self.moves.append(Move(self._state, int(action), numbers(self._rng), following, *ended))
        self._state = None if any(ended) else following
        return following, self.moves[-1].reward, *ended, {}

    def finished(self) -> list[Move]:
        if not self.moves or self._state is not None:
            raise Wrong("Play the episode to its end.")
        return self.moves


def _episodes(
    play: Callable[[Recorder, np.ndarray], Any], rng: Generator, *shape: int
) -> list[tuple[np.ndarray, list[Move], Any]]:
    """For each trial, the first table, the steps that the student took, and their last table."""
    trials = []
    for _ in range(TRIALS):
        env, first = Recorder(rng), rng.normal(size=shape)
        table = first.copy()
        returned = play(env, table)
        trials.append((first, env.finished(), returned if np.shape(returned) == shape else table))
    return trials


_LOOP_MISTAKES = ["terminal", "truncation", "no gamma", "no estimate"]
_REPLAY_ADVICE = "Replaying your own steps gives another table. Check each update against the rule."


def check_td_episode(function: Callable[..., Any], rng: Generator) -> None:
    trials = _episodes(
        lambda env, v: function(env, v, lambda s: s % ACTIONS, 0.3, 0.8), rng, STATES
    )
    if any(move.action != move.state % ACTIONS for _, moves, _ in trials for move in moves):
        raise Wrong("You do not take the actions that the policy gives.")

    def replay(slip: str | None, v: np.ndarray, moves: list[Move]) -> np.ndarray:
        for s, _, reward, following, *ended in moves:
            v[s] = moved(slip, v[s], reward + discount(slip, 0.8, *ended) * v[following], 0.3)
        return v

    def explains(slip: str | None) -> bool:
        return all(same(last, replay(slip, first.copy(), moves)) for first, moves, last in trials)

    diagnose(explains, _LOOP_MISTAKES, _REPLAY_ADVICE)


def _replay_sarsa(
    slip: str | None, q: np.ndarray, moves: list[Move], unseen: int
) -> tuple[np.ndarray, int]:
    """The table after these steps, and how many of them were not greedy."""
    explored = 0
    for (s, a, reward, following, *ended), chosen in zip(
        moves, [m.action for m in moves[1:]] + [unseen], strict=True
    ):
        explored += a != q[s].argmax()
        value = q[following].max() if slip == "sarsa max" else q[following, chosen]
        q[s, a] = moved(slip, q[s, a], reward + discount(slip, 0.8, *ended) * value, 0.3)
    return q, explored


def check_sarsa_episode(function: Callable[..., Any], rng: Generator) -> None:
    for epsilon in (0.0, 0.75):
        _check_sarsa_at(epsilon, function, rng)


def _check_sarsa_at(epsilon: float, function: Callable[..., Any], rng: Generator) -> None:
    trials = _episodes(
        lambda env, q: function(env, q, 0.3, epsilon, 0.8, rng), rng, STATES, ACTIONS
    )

    def explains(slip: str | None) -> bool:
        # The action chosen after a time limit is never taken, so any may have been the one.
        return all(
            any(same(last, _replay_sarsa(slip, first.copy(), moves, a)[0]) for a in range(ACTIONS))
            for first, moves, last in trials
        )

    if epsilon and not explains(None):  # all was well while the next action was certain
        raise Wrong(mistake="sarsa max" if explains("sarsa max") else "drawn twice")
    diagnose(explains, _LOOP_MISTAKES, _REPLAY_ADVICE)
    explored = sum(_replay_sarsa(None, first.copy(), moves, 0)[1] for first, moves, _ in trials)
    steps = sum(len(moves) for _, moves, _ in trials)
    # The number of steps is the environment's doing alone, so Hoeffding's bound holds.
    if abs(explored / steps - epsilon * (1 - 1 / ACTIONS)) > (margin(steps) if epsilon else 0):
        raise Wrong("Your updates are right, but your actions are not epsilon-greedy.")


def check_double_update(function: Callable[..., Any], rng: Generator) -> None:
    trials = []
    for _ in range(TOSSES):
        tables = rng.normal(size=(2, 2, ACTIONS))
        reward, terminated = numbers(rng), rng.random() < 0.3
        action, after = int(rng.integers(ACTIONS)), tables.copy()
        function(after[0], after[1], 0, action, reward, 1, terminated, 0.3, 0.8, rng)
        trials.append((tables, action, reward, terminated, after))
    changed = np.array([(after != tables).any(axis=(1, 2)) for tables, *_, after in trials])
    if (changed.sum(axis=1) != 1).any():
        raise Wrong("Each call must change exactly one of the two tables, in place.")

    def explains(slip: str | None) -> bool:
        for (tables, action, reward, terminated, after), own in zip(
            trials, changed.argmax(axis=1), strict=True
        ):
            wanted = tables.copy()
            chooser, judge = tables[own, 1], tables[1 - own, 1]
            value = {
                "one table": chooser.max(),
                "other table": judge.max(),
                "argmax": chooser.argmax(),
            }
            target = reward + discount(slip, 0.8, terminated) * value.get(
                slip or "", judge[chooser.argmax()]
            )
            wanted[own, 0, action] = moved(slip, tables[own, 0, action], target, 0.3)
            if not same(after, wanted):
                return False
        return True

    if explains("other table"):
        raise Wrong(mistake="one table")
    diagnose(
        explains,
        ["one table", "argmax", "terminal", "no gamma", "no estimate"],
        "Your update is wrong.",
    )
    if abs(changed[:, 0].mean() - 0.5) > margin(TOSSES):
        raise Wrong("Your coin is not fair.", "reseeded" if changed[:, 0].std() == 0 else None)


CHECKS: dict[str, Check] = {
    "choose": check_choose,
    "td_episode": check_td_episode,
    "sarsa_episode": check_sarsa_episode,
    "double_update": check_double_update,
}
