"""A reader's rule behaves as it would in Python."""

import random
import types

import numba
import numpy as np
import pytest

from tdbook import envs, tabular

ONCE = {"alpha": 1, "epsilon": 0, "gamma": 1, "episodes": 1, "max_steps": 1}
BONUS = 0.0
config = types.ModuleType("config")


def helper():
    return BONUS


@numba.njit
def jitted_helper():
    return BONUS


def through_a_helper(q, reward, next_state, next_action, epsilon, gamma):
    return tabular.q_learning(q, 0.0, next_state, next_action, epsilon, gamma) + helper()


@numba.njit
def all_jitted(q, reward, next_state, next_action, epsilon, gamma):
    return jitted_helper()


def through_a_module(q, reward, next_state, next_action, epsilon, gamma):
    return config.bonus[0]


@pytest.mark.parametrize("rule", [through_a_helper, all_jitted, through_a_module])
def test_a_rule_sees_the_present_value_of_all_that_it_reads(rule, monkeypatch):
    config.bonus = np.zeros(1)
    for value in (1.0, 2.0):
        monkeypatch.setitem(globals(), "BONUS", value)
        config.bonus[0] = value
        assert tabular.control(envs.loop(0), rule, **ONCE).q.item() == value


def test_a_rule_that_draws_at_random_follows_the_seed(monkeypatch):
    def target(q, reward, next_state, next_action, epsilon, gamma):
        return np.random.normal() + random.random()  # noqa: NPY002

    def update(v, episode, alpha, gamma):
        v[0] = np.random.normal()  # noqa: NPY002

    def results(workers, **settings):
        monkeypatch.setenv("TDBOOK_WORKERS", workers)
        q = tabular.control(envs.loop(0), target, **ONCE, **settings).q
        v = tabular.predict(envs.loop(), update, alpha=1, gamma=1, episodes=1, **settings).v
        return np.column_stack([q.ravel(), v.ravel()])

    first = results("1", runs=3)
    assert np.array_equal(first, results("2", runs=40)[:3]) and len(np.unique(first)) == 6
    assert (first != results("1", runs=3, seed=1)).all()


def test_a_rule_may_have_arguments_with_defaults():
    def target(q, reward, next_state, next_action, epsilon, gamma, bonus=2.0):
        return reward + bonus

    def update(v, episode, alpha, gamma, level=4.0):
        v[0] = level

    assert tabular.control(envs.loop(0), target, **ONCE).q.item() == 3
    assert tabular.predict(envs.loop(), update, alpha=1, gamma=1, episodes=1).v.item() == 4
