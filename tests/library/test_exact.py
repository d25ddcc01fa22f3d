from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdbook import envs, exact
from tdbook.envs import sweeps
from tdbook.tabular import planning

mdps = st.builds(envs.random_mdp, st.integers(1, 8), st.integers(1, 4), st.integers(0, 999))
gammas = st.sampled_from([0.0, 0.5, 0.99, 1.0])


def one_step_lookahead(mdp, v, gamma):
    q = np.zeros(mdp.legal.size)
    outcomes = (mdp.pair, mdp.probability, mdp.reward, mdp.next_state, mdp.terminated)
    for pair, p, reward, following, ended in zip(*outcomes, strict=True):
        q[pair] += p * (reward + (0 if ended else gamma * v[following]))
    return q.reshape(mdp.legal.shape)


@given(mdps, gammas, st.integers(0, 99))
def test_a_policys_values_satisfy_the_bellman_equation(mdp, gamma, seed):
    policy = np.random.default_rng(seed).dirichlet(np.ones(mdp.n_actions), mdp.n_states)
    v, q = exact.policy_v(mdp, policy, gamma=gamma), exact.policy_q(mdp, policy, gamma=gamma)
    assert np.allclose(q, one_step_lookahead(mdp, v, gamma))
    assert np.allclose(v, (policy * q).sum(axis=1))
    assert exact.start_value(mdp, policy, gamma=gamma, horizon=400) == pytest.approx(v.mean())


@given(mdps, gammas, st.sampled_from([0.0, 0.3, 1.0]))
def test_the_best_soft_values_satisfy_their_optimality_equation(mdp, gamma, epsilon):
    q = exact.best_soft_q(mdp, epsilon, gamma=gamma)
    v = (1 - epsilon) * q.max(axis=1) + epsilon * q.mean(axis=1)
    assert np.allclose(q, one_step_lookahead(mdp, v, gamma))


def test_the_cliffs_three_levels():
    cliff = envs.cliff()
    q_star, q_soft = exact.optimal_q(cliff, gamma=1.0), exact.best_soft_q(cliff, 0.1, gamma=1.0)
    levels = [
        exact.start_value(cliff, exact.epsilon_greedy(q, 0.1), gamma=1) for q in (q_star, q_soft)
    ]
    assert q_star[36].tolist() == pytest.approx([-13, -113, -14, -14])
    assert levels == pytest.approx([-50.80, -20.71], abs=0.005)
    assert exact.greedy_path(cliff, q_star) == [36, *range(24, 36), 47]
    assert exact.greedy_path(cliff, np.zeros((48, 4))) is None


def test_known_values():
    assert exact.policy_v(envs.random_walk(5), gamma=1) == pytest.approx(np.arange(1, 6) / 6)
    assert exact.optimal_q(envs.corridor(), gamma=0.9)[:3, 1] == pytest.approx([8.1, 9, 10])
    hand = exact.start_value(envs.blackjack(), envs.stick_on(20), gamma=1)
    assert hand == pytest.approx(-0.277204, abs=1e-6)
    assert exact.optimal_q(envs.chain(7), gamma=1)[0].tolist() == pytest.approx([0, 0.99])


def test_an_illegal_action_is_never_the_best():
    q = exact.optimal_q(envs.maximization_bias(), gamma=1)
    assert q[0, :3].tolist() == [-0.1, 0, -np.inf]
    assert exact.epsilon_greedy(q, 0.1)[0, :3] == pytest.approx([0.05, 0.95, 0])


def test_a_long_winding_map_is_solved():
    rows = [
        "." * 99 if r % 2 == 0 else ("#" * 98 + ".")[:: 1 if r % 4 == 1 else -1] for r in range(99)
    ]
    maze = envs.gridworld("S" + "\n".join(rows)[1:-99] + "G" + "." * 98)
    assert exact.optimal_q(maze, gamma=1)[0].max() == pytest.approx(-(50 * 98 + 98))


def test_with_no_discount_what_cannot_end_is_refused_or_nan():
    with pytest.raises(ValueError, match="no goal can be reached from row 1, column 2"):
        exact.optimal_q(envs.gridworld(".S#G"), gamma=1)
    with pytest.raises(ValueError, match="row 4, column 1"):
        exact.policy_v(envs.cliff(), np.zeros(48), gamma=1)
    with pytest.raises(ValueError, match="infinite"):
        exact.optimal_q(envs.gridworld("S.G", step_reward=1), gamma=1)
    pocket = exact.optimal_q(envs.gridworld("SG#."), gamma=1).max(axis=1)
    assert pocket[0] == -1 and np.isnan(pocket[3])


@pytest.mark.parametrize("policy", [np.full(48, 4), np.full((48, 4), 0.3), np.zeros(3)])
def test_a_bad_policy_is_named(policy):
    with pytest.raises(ValueError, match="policy must"):
        exact.policy_v(envs.cliff(), policy, gamma=0.9)


@given(mdps, st.sampled_from([0.0, 0.5, 0.9]))
def test_sweeps_agree_with_policy_iteration(mdp, gamma):
    wanted = exact.optimal_q(mdp, gamma).max(axis=1)
    assert sweeps.swept_values(mdp, gamma) == pytest.approx(wanted, rel=1e-9, abs=1e-9)


def large_map(side=101, cliffs=0.02, slip=0.2, **options):
    shares = [0.77 - cliffs, 0.23, cliffs]
    cells = np.random.default_rng(1).choice([".", "#", "C"], (side, side), p=shares)
    cells[0] = cells[:, -1] = "."
    cells[0, :2], cells[-1, -1] = "S", "G"
    return envs.gridworld("\n".join(map("".join, cells)), slip=slip, **options)


@pytest.mark.parametrize(
    "gamma, options",
    [
        (1, {}),
        (1, {"goal_reward": 500}),
        (0.98, {"step_reward": 0, "goal_reward": 1}),
        (1, {"cliffs": 0.1, "slip": 0.5}),
        (0.9999, {"cliffs": 0.1, "slip": 0.5}),
        (1, {"cliffs": 0.2, "slip": 0.5}),
        (1, {"cliffs": 0.1, "slip": 0.5, "step_reward": -1e-3}),
    ],
)
def test_a_large_map_is_swept_to_the_exact_answer(gamma, options):
    mdp = large_map(**options)
    assert sweeps.swept_values(mdp, gamma) is not None
    swept, solved = exact.optimal_q(mdp, gamma), exact.best_soft_q(mdp, 0, gamma=gamma)
    assert np.isnan(solved).any() == (gamma == 1)  # walled-in pockets
    assert np.allclose(swept, solved, rtol=1e-9, atol=1e-9, equal_nan=True)


@pytest.mark.parametrize("side", [64, 202])
@pytest.mark.parametrize("cliffs, slip, most_solves", [(0.02, 0.2, 0), (0.1, 0.5, 10)])
def test_the_work_for_each_state_is_bounded_at_any_size(
    monkeypatch, side, cliffs, slip, most_solves
):
    solve = Mock(wraps=sweeps.discounted_sums)
    sweep = Mock(wraps=sweeps._pass_outward)
    monkeypatch.setattr(sweeps, "discounted_sums", solve)
    monkeypatch.setattr(sweeps, "_pass_outward", sweep)
    assert sweeps.swept_values(large_map(side, cliffs, slip), 1) is not None
    assert solve.call_count <= most_solves
    assert sweep.call_count <= 10 + most_solves


def test_a_path_needs_one_table_of_the_right_shape():
    with pytest.raises(ValueError, match=r"q must have the shape \(48, 4\).*pick one"):
        exact.greedy_path(envs.cliff(), np.zeros((3, 48, 4)))


def test_sweeps_give_no_answer_that_they_cannot_prove(monkeypatch):
    assert sweeps.swept_values(large_map(step_reward=0), 1) is None
    assert sweeps.swept_values(envs.gridworld(".S#G"), 1) is None
    monkeypatch.setattr(sweeps, "MOST_UPDATES", 20)
    monkeypatch.setattr(sweeps, "MOST_SOLVES", 1)
    assert sweeps.swept_values(mdp := large_map(), 1) is None
    assert exact.optimal_q(mdp, 1)[0] == pytest.approx(exact.best_soft_q(mdp, 0, gamma=1)[0])


@given(mdps, st.sampled_from([0.0, 0.5, 0.9]))
def test_the_plain_iterations_keep_their_promises(mdp, gamma):
    q_star, rounds = exact.optimal_q(mdp, gamma), list(planning.policy_iteration(mdp, gamma))
    assert (np.diff(rounds, axis=0) > -1e-9).all()
    assert rounds[-1] == pytest.approx(q_star.max(axis=1), rel=1e-3, abs=1e-6)
    for k in (0, 1, 30):
        error = np.abs(planning.value_iteration(mdp, gamma, k) - q_star).max()
        assert error <= gamma**k * np.abs(q_star).max() + 1e-9


def test_the_machine_by_hand():
    machine = envs.machine()
    assert exact.policy_v(machine, [0, 0], gamma=0.8) == pytest.approx([20, 5])
    wanted = np.array([[30, -np.inf], [17, 20]])
    assert planning.value_iteration(machine, 0.8, sweeps=200) == pytest.approx(wanted)
