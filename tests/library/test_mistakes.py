"""The usual slips in a home-made environment or a call are named."""

import gymnasium as gym
import numpy as np
import pytest

from tdbook import envs, linear, tabular

SHORT = dict(alpha=0.1, epsilon=0.1, gamma=0.9, episodes=3)


class Point(gym.Env):
    observation_space = gym.spaces.Box(-1, 1, (1,))
    action_space = gym.spaces.Discrete(2)
    place = 0.0

    def reset(self, *, seed=None, options=None):
        return np.float32([self.place]), {}

    def step(self, action):
        return np.float32([self.place]), 1.0, True, False, {}


@pytest.mark.parametrize(("method", "outcome"), [("reset", np.zeros(1)), ("step", (0, 0, 1, {}))])
def test_the_old_gym_interface_is_named(method, outcome):
    env = Point()
    setattr(env, method, lambda *_, **__: outcome)
    with pytest.raises(TypeError, match=f"{method} must return"):
        linear.tiled_sarsa(env, **SHORT)


def test_tiles_refuse_a_point_outside_the_declared_box_unless_given_bounds():
    env = Point()
    env.place = 5.0
    with pytest.raises(ValueError, match="outside the environment's own Box"):
        linear.tiled_sarsa(env, **SHORT)
    assert linear.tiled_sarsa(env, low=0, high=9, **SHORT).returns.tolist() == [[1, 1, 1]]


def test_an_unknown_setting_is_named_before_a_missing_one():
    with pytest.raises(TypeError, match="no setting lr"):
        tabular.control(envs.cliff(), tabular.sarsa, lr=0.1, epsilon=0.1, gamma=1, episodes=1)


def test_earlier_results_set_the_number_of_runs():
    first = tabular.control(envs.cliff(), tabular.sarsa, runs=3, **SHORT)
    assert len(tabular.control(envs.cliff(), tabular.sarsa, initial=first, **SHORT)) == 3


def test_settings_that_diverge_are_ruled_out_whatever_the_measure():
    fixed = dict(epsilon=0.1, gamma=1.0, episodes=100, lam=1.0, trace="accumulating", max_steps=500)
    tuned = tabular.tune(
        envs.cliff(),
        tabular.sarsa_lambda,
        {"alpha": [0.001, 1.0]},
        measure=lambda runs: -runs.lengths.mean(axis=1),
        **fixed,
    )
    assert tuned.best == {"alpha": 0.001}
