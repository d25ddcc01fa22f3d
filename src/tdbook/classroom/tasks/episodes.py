"""Checks of code that draws random numbers. None depends on how, or in what order, it draws."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from tdbook.classroom.hints import Wrong
from tdbook.classroom.tasks.choices import check_epsilon_greedy, require_exploration
from tdbook.classroom.tasks.comparing import Check, diagnose, discount, margin, moved, numbers, same
from tdbook.classroom.tasks.recorder import Move, Recorder

TRIALS = 150
TOSSES = 400
LOOP_MISTAKES = ["terminal", "truncation", "no gamma", "no estimate"]
REPLAY_ADVICE = "Replaying your own steps gives other values. Check each update against the rule."


def check_choose(function: Callable[..., Any], rng: Generator) -> None:
    def chooser(values: np.ndarray, legal: np.ndarray, epsilon: float) -> Callable[[], Any]:
        given = values.copy(), legal.copy()
        function(*given, epsilon, rng)
        if not all(map(np.array_equal, given, (values, legal), strict=True)):
            raise Wrong(mistake="changed argument")
        return lambda: function(values.copy(), legal.copy(), epsilon, rng)

    check_epsilon_greedy(chooser, rng, masks=True)


class Trial(NamedTuple):
    first: np.ndarray  # the table before the episode
    moves: list[Move]
    last: np.ndarray
    alpha: float
    gamma: float


def _trials(play: Callable[..., Any], rng: Generator, by_action: bool) -> list[Trial]:
    """`play(env, table, alpha, gamma)` may change the table in place, or return a new one."""
    trials = []
    for _ in range(TRIALS):
        env = Recorder(rng)
        alpha, gamma = rng.integers(2, 9, size=2).tolist()
        first = rng.normal(size=(env.states, env.actions) if by_action else env.states)
        table = first.copy()
        returned = play(env, table, alpha / 10, gamma / 10)
        last = returned if getattr(returned, "shape", None) == first.shape else table
        trials.append(Trial(first, env.finished(), last, alpha / 10, gamma / 10))
    return trials


def check_td_episode(function: Callable[..., Any], rng: Generator) -> None:
    trials = _trials(lambda env, v, *rates: function(env, v, lambda s: s % 2, *rates), rng, False)
    if any(move.action != move.state % 2 for trial in trials for move in trial.moves):
        raise Wrong("You do not take the actions that the policy gives.")

    def replay(slip: str | None, trial: Trial) -> np.ndarray:
        v = trial.first.copy()
        for s, _, reward, following, *ended in trial.moves:
            target = reward + discount(slip, trial.gamma, *ended) * v[following]
            v[s] = moved(slip, v[s], target, trial.alpha)
        return v

    def explains(slip: str | None) -> bool:
        return all(same(trial.last, replay(slip, trial)) for trial in trials)

    diagnose(explains, LOOP_MISTAKES, REPLAY_ADVICE)


def _replay_control(
    slip: str | None, trial: Trial, on_policy: bool, unseen: int = 0
) -> tuple[np.ndarray, list[tuple[bool, int]]]:
    """The table after these steps, and whether each was exploring, among so many actions."""
    q = trial.first.copy()
    choices = []
    moves = trial.moves
    for (s, a, reward, following, *ended), chosen in zip(
        moves, [m.action for m in moves[1:]] + [unseen], strict=True
    ):
        choices.append((a != q[s].argmax(), q.shape[1]))
        value = q[following, chosen] if on_policy else q[following].max()
        target = reward + discount(slip, trial.gamma, *ended) * value
        q[s, a] = moved(slip, q[s, a], target, trial.alpha)
    return q, choices


def _check_control_at(
    epsilon: float, function: Callable[..., Any], rng: Generator, on_policy: bool
) -> None:
    trials = _trials(lambda env, q, a, gamma: function(env, q, a, epsilon, gamma, rng), rng, True)

    def explains(slip: str | None, on_policy: bool = on_policy) -> bool:
        # The action chosen after a time limit is never taken, so any may have been the one.
        return all(
            any(
                same(trial.last, _replay_control(slip, trial, on_policy, unseen)[0])
                for unseen in range(trial.first.shape[1])
            )
            for trial in trials
        )

    if not explains(None) and explains(None, not on_policy):
        raise Wrong(mistake="sarsa max" if on_policy else "taken action")
    if on_policy and epsilon and not explains(None):  # all was well while actions were certain
        raise Wrong(mistake="drawn twice")
    diagnose(explains, LOOP_MISTAKES, REPLAY_ADVICE)
    choices = [step for trial in trials for step in _replay_control(None, trial, on_policy)[1]]
    require_exploration(choices, epsilon)


def check_control(function: Callable[..., Any], rng: Generator, on_policy: bool = True) -> None:
    for epsilon in (0.0, 0.75):
        _check_control_at(epsilon, function, rng, on_policy)


def check_mended(function: Callable[..., Any], rng: Generator, on_policy: bool = False) -> None:
    """For the debugging lab, whose agents must also break ties at random."""
    check_control(function, rng, on_policy)
    firsts = set()
    for _ in range(TRIALS):
        env = Recorder(rng)
        function(env, np.zeros((env.states, env.actions)), 0.5, 0.0, 0.9, rng)
        firsts.add((env.actions, env.finished()[0].action))
    if not {(2, 0), (2, 1)} <= firsts:
        raise Wrong(mistake="first tie")


def check_double_update(function: Callable[..., Any], rng: Generator) -> None:
    trials = []
    for _ in range(TOSSES):
        tables = rng.normal(size=(2, 2, rng.integers(2, 6)))
        reward = numbers(rng)
        terminated = rng.random() < 0.3
        action = int(rng.integers(tables.shape[2]))
        after = tables.copy()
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
            chooser = tables[own, 1]
            judge = tables[1 - own, 1]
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
    "sarsa_episode": check_control,
    "double_update": check_double_update,
    **dict.fromkeys(["episode_a", "episode_b", "episode_d", "episode_e"], check_mended),
    "episode_c": partial(check_mended, on_policy=True),
}
