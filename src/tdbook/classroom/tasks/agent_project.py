"""Checks for the project that goes from value iteration to a Q-learning agent."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from tdbook.classroom.hints import Wrong
from tdbook.classroom.tasks.choices import check_epsilon_greedy
from tdbook.classroom.tasks.comparing import (
    Check,
    Pure,
    diagnose,
    discount,
    moved,
    numbers,
    rate,
    same,
    size,
)
from tdbook.classroom.tasks.recorder import Recorder

Slip = str | None
Array = np.ndarray


def _model(rng: Generator) -> tuple[Array, Array]:
    """Each step ends the episode with probability 0.2 or more."""
    states = size(rng, 2)
    actions = int(rng.integers(1, 4))
    chances = rng.dirichlet(np.ones(states + 1), (actions, states))[..., :states]
    return (0.8 * chances).round(2), numbers(rng, states, actions)


def _backup(slip: Slip, P: Array, R: Array, v: Array, gamma: float) -> Array:
    return R + discount(slip, gamma) * (v @ P if slip == "transposed" else P @ v).T


def _optimal(slip: Slip, P: Array, R: Array, gamma: float, tolerance: float) -> Array:
    q = R
    for _ in range(100):
        q = _backup(slip, P, R, q.max(axis=1), gamma)
    return q


def _policy_values(slip: Slip, P: Array, R: Array, policy: Array, gamma: float) -> Array:
    states = np.arange(len(R))
    moves = P[policy, states].T if slip == "transposed" else P[policy, states]
    return np.linalg.solve(np.eye(len(R)) - discount(slip, gamma) * moves, R[states, policy])


def _backup_inputs(rng: Generator) -> tuple[Any, ...]:
    P, R = _model(rng)
    return P, R, numbers(rng, len(R)), rate(rng)


def _policy_inputs(rng: Generator) -> tuple[Any, ...]:
    P, R = _model(rng)
    return P, R, rng.integers(len(P), size=len(R)), rate(rng)


def _decay(slip: Slip, start: float, end: float, duration: int, t: int) -> float:
    return start + (end - start) * (t / duration if slip else min(t / duration, 1))


def _mean_and_error(slip: Slip, scores: Array) -> tuple[Array, Array]:
    error = scores.std(axis=0, ddof=int(slip != "degrees")) / (
        1 if slip == "spread" else np.sqrt(len(scores))
    )
    return scores.mean(axis=0), error


def check_q_agent(agent_class: Callable[..., Any], rng: Generator) -> None:
    labels: list[Hashable] = [0, 7, "home", (1, 2, False), (2, 1, False)]
    steps = [
        (labels[s], int(a), numbers(rng), labels[following], bool(rng.random() < 0.3))
        for s, a, following in rng.integers([5, 3, 5], size=(60, 3))
    ]
    agent = agent_class(3, 0.3, 0.8, rng)
    if not same(agent.values("unseen"), np.zeros(3)):
        raise Wrong("`values` must give one 0 for each action in a state that is new.")
    for step in steps:
        agent.learn(*step)
    if not same(agent.values("unseen"), np.zeros(3)):
        raise Wrong(mistake="shared row")
    if not same(agent_class(3, 0.3, 0.8, rng).values(0), np.zeros(3)):
        raise Wrong("A new agent knows what an old one learned. Where is your table made?")

    def explains(slip: Slip) -> bool:
        q = {label: np.zeros(3) for label in labels}
        for state, action, reward, following, terminated in steps:
            best = q[following].argmax() if slip == "argmax" else q[following].max()
            target = reward + discount(slip, 0.8, terminated) * best
            q[state][action] = moved(slip, q[state][action], target, 0.3)
        return all(same(agent.values(label), q[label]) for label in labels)

    advice = "After some calls of `learn`, your values are not Q-learning's."
    diagnose(explains, ["terminal", "no gamma", "no estimate", "argmax"], advice)

    def chooser(values: Array, legal: Array, epsilon: float) -> Callable[[], Any]:
        taught = agent_class(len(values), 1.0, 0.8, rng)
        for action, value in enumerate(values.tolist()):
            taught.learn("here", action, value, "there", True)
        return lambda: taught.act("here", epsilon)

    check_epsilon_greedy(chooser, rng)


class Spy:
    """An agent that only keeps what it is told."""

    def __init__(self, env: Recorder, rng: Generator) -> None:
        self.env = env
        self.rng = rng
        self.asked: list[tuple[Any, float, int]] = []
        self.told: list[tuple[Any, ...]] = []

    def act(self, state: Any, epsilon: float) -> int:
        self.asked.append((state, epsilon, int(self.rng.integers(self.env.actions))))
        return self.asked[-1][2]

    def hear(
        self, state: Any, action: int, reward: float, next_state: Any, terminated: bool
    ) -> None:
        self.told.append((np.copy(state), action, reward, np.copy(next_state), terminated))

    def require_faithful_loop(self, epsilons: Sequence[float]) -> None:
        show = self.env.show
        moves = self.env.moves
        asked = [(show(m.state), e, m.action) for m, e in zip(moves, epsilons, strict=True)]
        if not same(self.asked, tuple(asked)):
            raise Wrong(
                "Ask the agent once a step, in the current state and at that time's epsilon."
            )

        def explains(slip: Slip) -> bool:
            ends = [m.terminated or m.truncated and bool(slip) for m in moves]
            steps = [(show(m.state), m.action, m.reward, show(m.next_state)) for m in moves]
            return same(self.told, tuple((*s, end) for s, end in zip(steps, ends, strict=True)))

        diagnose(explains, ["truncation"], "Pass on every step once, just as it happened.")


class _TableSpy(Spy):
    learn = Spy.hear


def check_train_agent(function: Callable[..., Any], rng: Generator) -> None:
    for episodes in (1, 4, 9, 20):
        spy = _TableSpy(env := Recorder(rng, episodes), rng)
        returns = function(env, spy, episodes, lambda episode: 1 / (1 + episode))
        ends = [move.terminated or move.truncated for move in env.finished()]
        spy.require_faithful_loop((1 / (1 + np.cumsum([0, *ends[:-1]]))).tolist())
        if not same(returns, np.array(env.returns())):
            raise Wrong("Return each episode's sum of rewards, with no discount.")


_PLANNING = ["no gamma", "transposed"]

CHECKS: dict[str, Check] = {
    "bellman_backup": Pure(_backup, _backup_inputs, _PLANNING),
    "value_iteration": Pure(_optimal, lambda r: (*_model(r), rate(r), 1e-8), _PLANNING),
    "policy_values": Pure(_policy_values, _policy_inputs, _PLANNING),
    "linear_decay": Pure(
        _decay, lambda r: (rate(r), rate(r), size(r), int(r.integers(10))), ["no floor"]
    ),
    "QAgent": check_q_agent,
    "train_agent": check_train_agent,
    "mean_and_error": Pure(
        _mean_and_error, lambda r: (numbers(r, size(r, 2), size(r)),), ["spread", "degrees"]
    ),
}
