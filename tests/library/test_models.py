"""MDPs from labels, arrays and Gymnasium's tables."""

import copy

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv
from scipy import sparse

from tdbook import envs, exact, tabular

# pymdptoolbox's forest example, and the values that its documentation prints at gamma = 0.9.
P = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
R = np.array([[0.0, 0], [0, 1], [4, 2]])
FOREST = [26.244, 29.484, 33.484]
BY_STEP = np.repeat(R.T[:, :, None], 3, axis=2)


@pytest.mark.parametrize(
    ("transitions", "rewards"),
    [
        (P, R),
        (P.tolist(), BY_STEP.tolist()),
        ([*map(sparse.csr_matrix, P)], sparse.csr_array(R)),
        ([*map(sparse.coo_array, P)], [*map(sparse.csr_matrix, BY_STEP)]),
        (P, R[:, 0]),
    ],
    ids=["dense", "lists", "sparse", "sparse rewards by step", "rewards by state"],
)
def test_arrays_give_pymdptoolboxs_values(transitions, rewards):
    q = exact.optimal_q(envs.from_arrays(transitions, rewards), gamma=0.9)
    assert q.max(axis=1) == pytest.approx(FOREST)


def test_arrays_may_have_labels_illegal_actions_and_an_absorbing_goal():
    walk = [[[0, 1, 0], [0, 0, 1], [0, 0, 1]], [[0, 0, 1], [0, 0, 0], [0, 0, 1]]]
    names = {"states": ["far", "near", "home"], "actions": ["walk", "ride"]}
    mdp = envs.from_arrays(walk, [[-1, -5], [-1, 0], [0, 0]], start="far", **names)
    q = mdp.table(exact.optimal_q(mdp, gamma=1))
    assert q.loc[["far", "near"]].to_numpy().tolist() == [[-2, -5], [-1, -np.inf]]
    assert len(tabular.sample_episodes(mdp, lambda state: "walk")[0].rewards) == 2


@pytest.mark.parametrize(
    ("transitions", "rewards", "message"),
    [
        (P.transpose(1, 0, 2), R, r"\(actions, states, states\)"),
        (P.transpose(0, 2, 1), R, "sum to"),
        (P, R.T, "R must have the shape"),
        (-P, R, "negative"),
        (P, R * np.nan, "NaN"),
    ],
    ids=["states first", "transposed", "rewards transposed", "negative", "nan"],
)
def test_bad_arrays_are_named(transitions, rewards, message):
    with pytest.raises(ValueError, match=message):
        envs.from_arrays(transitions, rewards)


def test_frames_are_refused_since_their_labels_would_be_ignored():
    with pytest.raises(TypeError, match="go by position"):
        envs.from_arrays([*map(pd.DataFrame, P)], R)


def test_labels_go_in_and_come_out():
    rows = [((0, 0), "go", 1, "hall", -1), ("hall", "go", 1, None, 5, True)]
    mdp = envs.FiniteMDP([*rows, ("hall", "back", 1, (0, 0), 0)], start=(0, 0))
    runs = tabular.control(mdp, tabular.q_learning, alpha=1, epsilon=1, gamma=1, episodes=50)
    assert runs.policy() == {(0, 0): "go", "hall": "go"}
    assert exact.start_value(mdp, runs.policy(), gamma=1) == 4
    learned = tabular.offline_q_learning(tabular.collect_log(mdp, episodes=50), gamma=1)
    assert learned.policy.to_dict() == runs.policy()
    with pytest.raises(ValueError, match="no state 'attic'"):
        envs.FiniteMDP(rows, start="attic")


def test_numbers_can_be_labels_too():
    rows = [(-1, 10, 1, 7, 1), (7, 10, 1, 7, 2, True)]
    with pytest.raises(ValueError, match="labels in states="):
        envs.FiniteMDP(rows, start=7)
    mdp = envs.FiniteMDP(rows, start={-1: 1}, states=[7, -1], actions=[10])
    assert mdp.table(exact.policy_v(mdp, gamma=1)).to_dict() == {7: 2, -1: 3}


@pytest.mark.parametrize("mdp", [envs.cliff(), copy.deepcopy(envs.cliff())], ids=["new", "copy"])
def test_an_mdp_cannot_be_changed(mdp):
    for array in (mdp.reward, mdp.start, mdp.cells, mdp.expected_reward):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = array[1]
    with pytest.raises(AttributeError, match="make a new MDP"):
        mdp.reward = 2 * mdp.reward


def test_an_absorbing_goal_must_be_marked():
    mdp = envs.FiniteMDP([(0, 0, 1, 1, -1), (1, 0, 1, 1, 0)], start=0)
    with pytest.raises(ValueError, match="state 1 only leads to itself.*terminated"):
        exact.optimal_q(mdp, gamma=1)


class Generous(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, 2 * reward, *rest


class Sure(FrozenLakeEnv):
    def step(self, action):
        _, self.s, reward, terminated = self.P[self.s][action][-1]
        return self.s, reward, terminated, False, {}


class Hidden(gym.Env):
    P, initial_state_distrib = {0: {0: [(1, 0, 1, False)]}}, [1]

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 1, True, False, {}


@pytest.mark.parametrize("env", [Generous(map_name="8x8"), Sure(), Hidden()], ids=type)
def test_a_table_that_the_steps_contradict_is_refused(env):
    with pytest.raises(ValueError, match="step disagrees with the table"):
        envs.from_gymnasium(env)


def test_taxi_is_solved_from_its_id():
    taxi = envs.from_gymnasium("Taxi-v4")
    best = exact.greedy(exact.optimal_q(taxi, gamma=1))
    assert exact.start_value(taxi, best, gamma=1) == pytest.approx(7.93)
