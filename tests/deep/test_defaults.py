"""Each general learner's defaults reach the exact optimum of random small MDPs, at any scale."""

import numpy as np
import pytest

from tdbook import deep, envs, exact

GAMMA = deep.DQN().gamma
RUNS = 10
STEPS = {deep.DQN: 8000, deep.PQN: 40_000}  # about the same time, since PQN uses a step less often


def random_mdp(seed, scale, pits):
    """Its best actions lead by 0.3 of a typical reward, which so few steps can tell from luck."""
    rng = np.random.default_rng(seed)
    while True:
        states, actions, rows = rng.integers(3, 7), rng.integers(2, 4), []
        for s, a in np.ndindex(states, actions):
            pay, (first, second) = scale * rng.normal(), rng.integers(states, size=2)
            if pits and s % 2 and a == s % actions:
                rows.append((s, a, 1, s, -100 * scale, True))
            else:
                rows += [(s, a, 0.5, first, pay), (s, a, 0.25, second, pay)]
                rows.append((s, a, 0.25, s, pay, True))
        mdp = envs.FiniteMDP(rows, np.full(states, 1 / states))
        ranked = np.sort(exact.optimal_q(mdp, GAMMA), axis=1)
        if (ranked[:, -1] - ranked[:, -2]).min() > 0.3 * scale:
            return mdp


@pytest.mark.parametrize("kind", STEPS, ids=lambda kind: kind.__name__)
def test_nine_runs_in_ten_find_the_optimal_policy(kind):
    found = []
    for seed, (scale, pits) in enumerate([(1, True), (1000, False), (1000, True), (0.001, True)]):
        mdp = random_mdp(seed, scale, pits)
        q = deep.train(mdp, kind(), steps=STEPS[kind], runs=RUNS).q(range(mdp.n_states))
        found.append((q.argmax(axis=2) == exact.optimal_q(mdp, GAMMA).argmax(axis=1)).all(axis=1))
    assert np.mean(found) >= 0.9


def beside_a_pit(scale):
    """Stop for 1, or pass two states for 2, where a wrong action costs 100."""
    rows = [(0, 0, 1, 0, 1, True), (0, 1, 1, 1, 0), (1, 0, 1, 2, 0), (1, 1, 1, 1, -100, True)]
    rows += [(2, 0, 1, 2, -100, True), (2, 1, 1, 2, 2, True)]
    return envs.FiniteMDP([(*row[:4], scale * row[4], *row[5:]) for row in rows], start=0)


@pytest.mark.parametrize(
    ("agent", "scale"),
    [(deep.DQN(), 1), (deep.DQN(n_step=3), 1000), (deep.PQN(), 0.001)],
    ids=["dqn", "three steps", "pqn"],
)
def test_exploring_beside_a_pit_does_not_bias_the_values(agent, scale):
    q = deep.train(beside_a_pit(scale), agent, steps=8000, runs=4).q(0)[:, 0] / scale
    assert q == pytest.approx(np.tile([1, 2 * GAMMA**2], (4, 1)), abs=0.05)


def test_uncorrected_returns_are_biased_there():
    agent = deep.DQN(n_step=3, cut_traces=False)
    assert deep.train(beside_a_pit(1), agent, steps=4000).q(0)[0, 0, 1] < -10


def test_a_first_reward_that_comes_late_still_sets_the_unit(counter):
    class Late(counter):
        def step(self, action):
            seen, _, *rest = super().step(action)
            return seen, 5000.0 * (self.count > 150), *rest

    agents = deep.train(Late(length=999), deep.DQN(warmup=50), steps=200)
    assert agents.weights[200]["unit"].item() == 5000
