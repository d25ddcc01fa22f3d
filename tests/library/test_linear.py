import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdbook import envs, linear, tabular
from tdbook._core.jit import compiled
from tdbook.envs.simulator import Simulator
from tdbook.linear import tiles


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
