from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdbook import acting, envs, exact, plot, stats, tabular
from tdbook._core.streams import streams
from tdbook.tabular import by_hand, double, plain
from tdbook.tabular.agent import Agent
from tdbook.tabular.schedules import Rate

mdps = st.builds(envs.random_mdp, st.integers(1, 6), st.integers(1, 3), st.integers(0, 999))
SHORT = {"alpha": 0.3, "epsilon": 0.2, "gamma": 0.9, "episodes": 15, "runs": 2, "max_steps": 9}


def shares(values, epsilon):
    chosen = [acting.epsilon_greedy(np.array(values), epsilon, rng) for rng in streams(0, 6000)]
    return np.bincount(chosen, minlength=len(values)) / 6000


@pytest.mark.parametrize(
    ("values", "epsilon", "wanted"),
    [
        ([0.0, 0.0], 0.0, [0.5, 0.5]),
        ([1.0, 3.0, 2.0], 0.3, [0.1, 0.8, 0.1]),
        ([-np.inf, 1.0, 0.0, 1.0], 0.6, [0, 0.4, 0.2, 0.4]),
    ],
)
def test_epsilon_greedy_has_the_stated_probabilities(values, epsilon, wanted):
    assert shares(values, epsilon) == pytest.approx(wanted, abs=0.025)
    assert exact.epsilon_greedy(values, epsilon) == pytest.approx(wanted)
    assert acting.chance(np.array(values), 1, epsilon) == pytest.approx(wanted[1])


def test_the_targets_on_a_table_with_decoys():
    q = np.array([[99.0, 99, 99, 99], [-2, -4, -6, -100]])
    targets = [
        rule(q, -1.0, 1, 3, 0.1, 0.5)
        for rule in (tabular.sarsa, tabular.q_learning, tabular.expected_sarsa)
    ]
    assert targets == pytest.approx([-51, -2, -3.3])


def test_the_corridor_by_hand():
    q, found = np.zeros((4, 2)), []
    for cell in (2, 1, 2, 0):
        step = (cell, 1, 10.0 * (cell == 2), cell + 1, cell == 2)
        by_hand.update(q, tabular.q_learning, step, 0, alpha=0.5, gamma=0.9)
        found.append(q[cell, 1])
    assert found == pytest.approx([5, 2.25, 7.5, 1.0125])
    assert by_hand.expected_maximum(2) == pytest.approx(np.pi**-0.5)
    assert by_hand.double_estimator(np.array([[1, 5]]), np.array([[4, 2]])) == 2


@given(mdps)
def test_greedy_expected_sarsa_is_q_learning(mdp):
    tables = [
        tabular.control(mdp, rule, **SHORT | {"epsilon": 0}).q
        for rule in (tabular.expected_sarsa, tabular.q_learning)
    ]
    assert np.allclose(*tables)


@given(mdps)
def test_one_step_and_lambda_zero_are_sarsa(mdp):
    sarsa = tabular.control(mdp, tabular.sarsa, **SHORT).q
    assert np.allclose(sarsa, tabular.n_step_sarsa(mdp, n=1, **SHORT).q)
    for trace in ("replacing", "accumulating"):
        assert np.allclose(sarsa, tabular.sarsa_lambda(mdp, lam=0, trace=trace, **SHORT).q)


def test_multi_step_credit_on_a_straight_road():
    road = envs.FiniteMDP([(0, 0, 1, 1, 0), (1, 0, 1, 2, 0), (2, 0, 1, 2, 8, True)], start=0)
    once = {"alpha": 1, "epsilon": 0, "gamma": 0.5, "episodes": 1}
    assert tabular.n_step_sarsa(road, n=2, **once).q.ravel().tolist() == [0, 4, 8]
    assert tabular.sarsa_lambda(road, lam=0.5, **once).q.ravel().tolist() == [0.5, 2, 8]
    assert tabular.mc_control(road, **once).q.ravel().tolist() == [2, 4, 8]


def learn(mdp, method, alpha, **settings):
    steps = {} if method is tabular.off_policy_mc_control else {"alpha": alpha}
    return tabular.control(mdp, method, **steps, **settings)


METHODS = {
    name: partial(learn, method=method, **options)
    for name, method, options in [
        ("q_learning", tabular.q_learning, {}),
        ("sarsa", tabular.sarsa, {}),
        ("expected", tabular.expected_sarsa, {}),
        ("double", tabular.double_q_learning, {}),
        ("n_step", tabular.n_step_sarsa, {"n": 3}),
        ("traces", tabular.sarsa_lambda, {"lam": 0.7}),
        ("mc", tabular.mc_control, {}),
        ("off_policy_mc", tabular.off_policy_mc_control, {}),
        ("curious", tabular.curious_q_learning, {}),
    ]
}


@pytest.mark.parametrize("name", METHODS)
def test_each_method_converges_to_its_own_limit(name):
    mdp = envs.random_mdp(3, 2, seed=1, end=0.3)
    # At the larger epsilon, the ratios of off-policy MC have infinite variance.
    epsilon, episodes = (0.3, 1_000_000) if name == "off_policy_mc" else (0.6, 20_000)
    optimal, soft = (exact.best_soft_q(mdp, e, gamma=0.9) for e in (0, epsilon))
    settings = {"epsilon": epsilon, "gamma": 0.9, "episodes": episodes, "runs": 8}
    learned = METHODS[name](mdp, alpha=tabular.per_visit(0.7), **settings).q.mean(axis=0)
    off_policy = name in ("q_learning", "double", "off_policy_mc", "curious")
    assert np.abs(optimal - soft).min() > 0.1  # so that the wrong limit would show
    assert np.allclose(learned, optimal if off_policy else soft, atol=0.04)


@pytest.mark.parametrize("name", METHODS)
def test_each_method_bootstraps_at_a_time_limit_and_not_at_a_terminal(name):
    once = {"alpha": 1, "epsilon": 0, "gamma": 0.9, "episodes": 1, "initial": 10}
    assert METHODS[name](envs.loop(0, time_limit=1), **once).q.item() == 10
    assert METHODS[name](envs.loop(1), **once).q.item() == (5.5 if name == "double" else 1)


def test_the_table_that_learns_chooses_and_the_other_judges():
    outcomes = [(0, 0, 1, 1, 0), (1, 0, 1, 1, 0, True), (1, 1, 1, 1, 0, True)]
    mdp, found = envs.FiniteMDP(outcomes, start=0), set()
    for rng in streams(0, 20):
        q, tables = np.array([[0, -np.inf], [0, 0]]), np.zeros((4, 2, 2))
        tables[:2, 1] = [1, 5], [4, 2]
        agent = Agent(q, Rate(1.0, 0.0, q.copy()), Rate(0.0, 0.0, np.zeros(2)), 1.0, rng)
        with mdp.open(rng, max_steps=1) as world:
            double.double_episode(
                world, agent, tuple(map(double.Half, tables[:2], tables[2:], strict=True))
            )
        found.add(tuple(tables[:2, 0, 0]))
    assert found == {(2, 0), (0, 1)}


def test_double_q_learning_resists_the_trap():
    settings = {"alpha": 0.1, "epsilon": 0.1, "gamma": 1, "episodes": 100, "runs": 2000}
    left = [
        100 * (METHODS[name](envs.maximization_bias(), **settings).lengths == 2).mean()
        for name in ("q_learning", "double")
    ]
    assert left == pytest.approx([74.88, 19.52], abs=1.8)  # 4 SD of the long-run values


def test_a_bonus_finds_what_epsilon_greedy_does_not():
    settings = {"alpha": 0.5, "epsilon": 0.01, "gamma": 0.99, "episodes": 2000, "runs": 10}
    aimless, curious = (
        tabular.curious_q_learning(envs.chain(10), betas=b, **settings) for b in ([0], [0, 1])
    )
    assert aimless.returns.max() < 0.5 < curious.returns[:, -100:].mean()


@pytest.mark.parametrize("name", ["FrozenLake-v1", "Taxi-v4"])
def test_q_learning_comes_within_two_percent_on_gymnasiums_tables(name):
    mdp = envs.from_gymnasium(name)
    runs = tabular.control(
        mdp,
        tabular.q_learning,
        alpha=tabular.per_visit(0.6),
        epsilon=0.5,
        gamma=0.99,
        episodes=20_000,
        runs=20,
    )
    best = exact.start_value(mdp, exact.greedy(exact.optimal_q(mdp, gamma=0.99)), gamma=0.99)
    assert (
        stats.mean([exact.start_value(mdp, exact.greedy(q), gamma=0.99) for q in runs.q]).low
        > 0.98 * best
    )


def test_a_run_depends_only_on_its_seed_and_index(monkeypatch):
    def returns(runs, workers, seed=0):
        monkeypatch.setenv("TDBOOK_WORKERS", workers)
        return tabular.control(
            envs.cliff(), tabular.sarsa, **SHORT | {"runs": runs, "seed": seed}
        ).returns

    assert np.array_equal(returns(3, "1"), returns(40, "3")[:3])
    assert not np.array_equal(returns(3, "1"), returns(3, "1", seed=1))


def test_a_plain_function_is_a_rule_and_sees_its_current_variables():
    def scaled(q, reward, next_state, next_action, epsilon, gamma):
        return scale * (reward + gamma * q[next_state].max())

    scale = 1.0
    ours = tabular.control(envs.cliff(), tabular.q_learning, **SHORT).q
    assert np.array_equal(tabular.control(envs.cliff(), scaled, **SHORT).q, ours)
    scale = -1e200
    with pytest.warns(tabular.DivergenceWarning):
        runs = tabular.control(envs.cliff(), scaled, **SHORT)
    assert "2 of 2 runs diverged" in plot.curves({"mine": runs}).get_legend_handles_labels()[1][0]


def test_a_bad_rule_gets_a_readable_error():
    def opens_a_file(q, reward, next_state, next_action, epsilon, gamma):
        return open("x")  # noqa: PTH123, SIM115

    for rule, message in [
        (opens_a_file, r'(?s)opens_a_file cannot be compiled.*open\("x"\)'),
        (lambda q, reward: 0.0, "must take"),
        (lambda q, r, s, a, e, g: q[s], "must return one number"),
        ("sarsa", "must be a function"),
    ]:
        with pytest.raises(TypeError, match=message):
            tabular.control(envs.cliff(), rule, **SHORT)
    with pytest.raises(IndexError):
        tabular.control(envs.cliff(), lambda q, r, s, a, e, g: q[a, s + 9], **SHORT)


@pytest.mark.parametrize(
    "bad",
    [
        {"alpha": 0},
        {"alpha": 1.1},
        {"alpha": np.nan},
        {"alpha": tabular.linear(1, 0, 5)},
        {"epsilon": -0.1},
        {"epsilon": 2},
        {"gamma": 1.01},
        {"gamma": np.nan},
        {"runs": 0},
        {"episodes": 0},
        {"seed": -1},
        {"initial": np.inf},
        {"snapshots": [99]},
        {"runs": 10**12},
    ],
    ids=str,
)
def test_a_bad_argument_is_named(bad):
    with pytest.raises((ValueError, MemoryError), match=next(iter(bad))):
        tabular.control(envs.cliff(), tabular.sarsa, **SHORT | bad)


def test_an_unreachable_goal_is_an_error_and_not_a_hang():
    with pytest.raises(ValueError, match="row 1, column 1"):
        tabular.control(
            envs.gridworld("S#G"), tabular.sarsa, alpha=1, epsilon=0, gamma=1, episodes=1
        )


def test_results_come_tidy_and_draw_in_one_call():
    runs = tabular.control(envs.cliff(), tabular.sarsa, snapshots=[0, 15], **SHORT)
    assert np.array_equal(
        runs.to_frame().pivot(index="run", columns="episode", values="return"), runs.returns
    )
    assert np.array_equal(runs.history[:, 1], runs.q) and not runs.history[:, 0].any()
    assert np.allclose(plot.curves(runs).lines[0].get_ydata(), runs.returns.mean(axis=0))
    arrows = plot.grid(
        envs.gridworld("S.G"), exact.optimal_q(envs.gridworld("S.G"), 1)
    ).collections[-1]
    assert (arrows.U > 0).tolist() == [True, True]


@pytest.mark.parametrize(
    ("q", "step", "message"),
    [
        (np.zeros((4, 2), int), (0, 1, 1.0, 1, False), "array of floats"),
        (np.zeros((4, 2)), (0, 1, 1.0, 10**9, False), "next_state must be below 4"),
        (np.zeros((4, 2)), (-1, 1, 1.0, 1, False), "state must be at least 0"),
        (np.array([[0, -np.inf]]), (0, 1, 1.0, 0, True), "action 1 is illegal"),
    ],
)
def test_an_update_by_hand_refuses_what_it_cannot_do(q, step, message):
    with pytest.raises((TypeError, ValueError), match=message):
        by_hand.update(q, tabular.q_learning, step, 0, alpha=0.5, gamma=0.9)
    with pytest.raises(IndexError):
        tabular.q_learning(q, 0.0, 10**9, 0, 0.0, 1.0)


@pytest.mark.parametrize("mdp", [envs.corridor(), envs.loop(exit_probability=0, time_limit=5)])
def test_plain_q_learning_reaches_q_star_and_bootstraps_at_a_time_limit(mdp):
    q = plain.q_learning(envs.to_gymnasium(mdp), 0.5, 1.0, 0.5, 200, np.random.default_rng(0))
    assert q == pytest.approx(exact.optimal_q(mdp, 0.5))
