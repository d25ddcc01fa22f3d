from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tdbook import envs, linear, tabular
from tdbook._core.jit import compiled
from tdbook.envs.simulator import Simulator
from tdbook.linear import stepwise, tiles


@pytest.mark.parametrize(("on_policy", "norm"), [(False, 436.8560236), (True, 9.42296549)])
def test_bairds_star_matches_an_independent_implementation(on_policy, norm):
    weights = linear.sweep(
        linear.baird(on_policy), linear.semi_gradient_td, alpha=0.01, sweeps=1000
    )
    assert np.linalg.norm(weights[-1]) == pytest.approx(norm)


def test_the_repairs_are_stable_on_the_star():
    star = linear.baird()
    corrected = linear.sweep(star, linear.tdc, alpha=0.005, beta=0.05, sweeps=1000)
    assert star.error(corrected[-1]) == pytest.approx(1.94, abs=0.005)
    assert star.error(linear.sweep(star, linear.emphatic_td, alpha=0.03, sweeps=1000)[-1]) < 1e-9
    with pytest.raises(OverflowError, match="diverged"):
        linear.sweep(star, linear.semi_gradient_td, alpha=1, sweeps=10_000)


@given(st.integers(0, 999))
def test_on_policy_methods_reach_the_td_fixed_point_within_the_bound(seed):
    chain = linear.random_chain(np.random.default_rng(seed), states=8, weights=2, gamma=0.5)
    point = linear.fixed_point(chain, lam=0)
    assert np.allclose(chain.features.T @ (chain.weighting * chain.td_errors(point)), 0)
    assert np.allclose(chain.weighting @ chain.transitions, chain.weighting)
    assert chain.error(point) <= 2 * chain.error(linear.fixed_point(chain, lam=1)) + 1e-9


@pytest.mark.parametrize(
    ("method", "lam", "steps"),
    [
        (linear.semi_gradient_td, 0, {}),
        (linear.tdc, 0, {"beta": 0.3}),
        (linear.emphatic_td, 0, {}),
        (linear.gradient_mc, 1, {}),
    ],
)
def test_sweeps_converge_to_the_solved_point(method, lam, steps):
    chain = linear.random_chain(np.random.default_rng(0), states=8, weights=2, gamma=0.5)
    final = linear.sweep(chain, method, alpha=0.1, sweeps=5000, **steps)[-1]
    assert np.allclose(final, linear.fixed_point(chain, lam), atol=1e-6)


def test_the_spiral_grows_only_if_it_widens():
    assert np.diff(np.linalg.norm(linear.spiral(alpha=0.02, sweeps=500), axis=1)).min() > 0
    assert np.allclose(
        np.linalg.norm(linear.spiral(alpha=0.02, sweeps=500, growth=0), axis=1), 2**0.5
    )


def test_one_tile_a_state_is_tabular_td():
    walk, shared = envs.random_walk(5), {"alpha": 0.2, "gamma": 0.9, "episodes": 20, "runs": 3}
    coded = linear.tiled_td(
        walk, linear.tile_coding(-0.5, 4.5, tiles=5, tilings=1), range(5), **shared
    )
    assert np.allclose(coded.errors, tabular.predict(walk, tabular.td_zero, **shared).errors)


def test_near_points_share_more_tiles():
    tiling = linear.tile_coding([0, 0], [1, 1], tiles=4, tilings=8)
    active = np.empty((3, 8), np.uintp)
    for point, row in zip([[0.3, 0.3], [0.36, 0.3], [9.0, 9.0]], active, strict=True):
        tiles.activate(tiling, np.array(point), row)
    assert [(active[0] == row).sum() for row in active] == [8, 6, 0] and active.max() < tiling.size
    w = np.zeros(tiling.size)
    tiles.semi_gradient_step(w, active[0], 8.0, 0.5)
    assert [tiles.value(w, row) for row in active] == [4, 3, 0]


def test_tiled_sarsa_on_one_tile_is_tabular_sarsa():
    stay = compiled(lambda state, action: (1.0 + action, False))
    room = Simulator(
        "room", compiled(lambda state, rng: state.fill(0.5)), stay, 1, 2, (0,), (1,), 5
    )
    same = envs.FiniteMDP([(0, 0, 1, 0, 1), (0, 1, 1, 0, 2)], start=0, time_limit=5)
    # With epsilon = 1, choosing before or after an update makes no difference.
    shared = {"alpha": 0.3, "epsilon": 1, "gamma": 0.9, "episodes": 10, "runs": 3}
    coded = linear.tiled_sarsa(room, tiles=1, tilings=1, **shared)
    assert np.allclose(
        coded.weights[..., 0], tabular.control(same, tabular.sarsa, **shared).q[:, 0]
    )


def test_tiled_sarsa_learns_the_car():
    runs = linear.tiled_sarsa(
        envs.mountain_car(), alpha=0.5, epsilon=0, gamma=1, episodes=100, runs=10
    )
    assert runs.returns[:, 0].mean() < -800 and runs.returns[:, -10:].mean() > -170


def off_policy_chain(seed):
    rng = np.random.default_rng(seed)
    chain = linear.random_chain(rng, states=4, weights=2, gamma=0.5)
    return replace(chain, weighting=rng.dirichlet(np.full(4, 20)), initial=rng.normal(size=2))


@given(st.integers(0, 999))
@pytest.mark.parametrize(
    ("sampled", "expected", "sizes"),
    [
        (stepwise.td, linear.semi_gradient_td, {"alpha": 1e-6}),
        (stepwise.tdc, linear.tdc, {"alpha": 1e-6, "beta": 0.5}),
    ],
)
def test_two_sampled_updates_average_to_two_sweeps(sampled, expected, sizes, seed):
    chain, mean = off_policy_chain(seed), 0
    for states in np.ndindex(4, 4, 4, 4):
        steps = [stepwise.step_between(chain, *pair) for pair in (states[:2], states[2:])]
        *_, w = sampled(steps, chain.initial, chain.gamma, **sizes)
        mean += chain.weighting[list(states)].prod() * (w - chain.initial)
    wanted = linear.sweep(chain, expected, sweeps=2, **sizes)[-1] - chain.initial
    assert mean == pytest.approx(wanted, rel=1e-6, abs=1e-13)


@given(st.integers(0, 999))
def test_sampled_emphasis_averages_to_the_expected_one(seed):
    chain, mean = off_policy_chain(seed), 0
    for states in np.ndindex(4, 4, 4, 4):
        steps = [stepwise.step_between(chain, *pair) for pair in pairwise(states)]
        *_, w = stepwise.emphatic_td(steps, chain.initial, chain.gamma, alpha=1e-7)
        mean += chain.weighting[list(states)].prod() * (w - chain.initial)
    wanted = linear.sweep(chain, linear.emphatic_td, alpha=1e-7, sweeps=3)[-1] - chain.initial
    assert mean == pytest.approx(wanted, rel=1e-4, abs=1e-11)


@given(st.integers(0, 999))
def test_tdc_descends_the_projected_bellman_error(seed):
    chain = off_policy_chain(seed)
    x, root = chain.features, np.sqrt(chain.weighting)

    def projected_error(w):
        fit = np.linalg.lstsq(root[:, None] * x, root * chain.td_errors(w))[0]
        return chain.weighting @ (x @ fit) ** 2

    slopes = [
        (projected_error(chain.initial + h) - projected_error(chain.initial - h)) / 2e-3
        for h in 1e-3 * np.eye(2)
    ]
    spreads = np.linalg.eigvalsh((x.T * chain.weighting) @ x)
    assume(spreads[0] > 0.02 * spreads[1])  # or u would take too long to settle
    beta = min(1 / spreads[1], 1)
    *_, before, after = linear.sweep(chain, linear.tdc, alpha=1e-9, beta=beta, sweeps=3000)
    assert (after - before) / 1e-9 == pytest.approx(-np.array(slopes) / 2, rel=1e-3, abs=1e-4)


def test_tiled_sarsa_meets_a_simulators_noise():
    settings = {"alpha": 0.1, "epsilon": 0.1, "gamma": 0.9, "episodes": 200}
    assert linear.tiled_sarsa(envs.cartpole(), **settings).returns.min() > 0
    noisy = linear.tiled_sarsa(envs.cartpole(time_limit=4, noise=100), **settings)
    assert noisy.returns.std() == pytest.approx(200, rel=0.2)  # 4 standard errors
