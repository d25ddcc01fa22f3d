"""Tabular learning on Gymnasium environments, from steps alone."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from tdbook import envs, exact, plot, tabular

SHORT = {"alpha": 0.3, "epsilon": 0.3, "gamma": 0.9, "episodes": 30, "runs": 2}
METHODS = [
    (tabular.q_learning, {}),
    (tabular.expected_sarsa, {}),
    (tabular.double_q_learning, {}),
    (tabular.n_step_sarsa, {"n": 3}),
    (tabular.sarsa_lambda, {"lam": 0.7}),
    (tabular.mc_control, {}),
    (tabular.off_policy_mc_control, {}),
    (tabular.curious_q_learning, {}),
]
# No step is random, so the table and the environment use a run's stream alike.
ROWS = [
    (0, 0, 1, 1, -1),
    (0, 2, 1, 0, -2),
    (1, 1, 1, 0, -1),
    (1, 2, 1, 1, 3, True),
    (1, 0, 1, 1, 0),
]
MDP = envs.FiniteMDP(ROWS, start=0, time_limit=3)


class Line(gym.Env):
    """Walk from -1 to 2 with the actions 5 and 6. Each place is shown through `show`."""

    action_space = spaces.Discrete(2, start=5)

    def __init__(self, space=None, show=int, length=None, pay=-1.0, info=lambda self: {}):
        self.observation_space = space or spaces.Discrete(4, start=-1)
        self.show, self.length, self.pay, self.info = show, length, pay, info

    def reset(self, *, seed=None, options=None):
        self.place, self.age = -1, 0
        return self.show(self.place), self.info(self)

    def step(self, action):
        self.place, self.age = min(max(self.place + 2 * action - 11, -1), 2), self.age + 1
        over = self.place == 2 if self.length is None else self.age == self.length
        return self.show(self.place), self.pay, over, False, self.info(self)


@pytest.mark.parametrize(("method", "options"), METHODS, ids=lambda m: getattr(m, "__name__", ""))
def test_steps_teach_exactly_what_the_table_does(method, options):
    settings = SHORT | options | {"snapshots": [9]}
    if method is tabular.off_policy_mc_control:
        del settings["alpha"]
    from_table = tabular.control(MDP, method, **settings)
    from_steps = tabular.control(lambda: envs.to_gymnasium(MDP), method, **settings)
    for name in ("q", "returns", "lengths", "truncated", "history"):
        assert np.array_equal(getattr(from_table, name), getattr(from_steps, name)), name
    assert from_steps.truncated.any() and (from_steps.q[:, 0, 1] == -np.inf).all()


def test_prediction_from_steps_is_that_from_the_table():
    env, shared = envs.to_gymnasium(MDP), {"gamma": 0.9, "episodes": 30, "runs": 2}
    truth = dict(enumerate(exact.policy_v(MDP, gamma=0.9)))
    for method, options in [
        (tabular.td_lambda, {"alpha": 0.1, "lam": 0.5}),
        (tabular.batch_td, {}),
    ]:
        ours = tabular.predict(env, method, truth=truth, **shared, **options)
        theirs = tabular.predict(MDP, method, **shared, **options)
        assert np.array_equal(ours.v, theirs.v) and np.array_equal(ours.errors, theirs.errors)
    both = (tabular.off_policy_returns(e, {0: 0, 1: 2}, **shared) for e in (env, MDP))
    assert np.array_equal(*both)
    assert tabular.collect_log(env, episodes=9).equals(tabular.collect_log(MDP, episodes=9))
    with pytest.raises(ValueError, match="pass truth="):
        plot.curves(tabular.predict(env, tabular.td_zero, alpha=0.1, **shared))


def test_blackjack_from_its_own_steps_has_the_values_that_our_table_states():
    """This also tests the rules in `envs.blackjack`'s docstring, a dealt 21 among them."""
    runs = tabular.predict(
        lambda: gym.make("Blackjack-v1", sab=False),
        tabular.first_visit_mc,
        lambda hand: int(hand[0] < 20),
        alpha=tabular.per_visit(),
        gamma=1,
        episodes=40_000,
    )
    for hand, error in [((21, 10, 1), 0.05), ((20, 10, 0), 0.07), ((14, 10, 0), 0.08)]:  # 4 SE
        model = envs.blackjack(hand[0], bool(hand[2]), hand[1])
        truth = exact.start_value(model, envs.stick_on(20), gamma=1)
        assert runs.table()[hand] == pytest.approx(truth, abs=error)


@pytest.mark.parametrize(
    ("space", "show", "first"),
    [
        (None, np.int64, -1),
        (
            spaces.Tuple([spaces.Discrete(2), spaces.Discrete(4, start=-1)]),
            lambda p: (True, p),
            (1, -1),
        ),
        (spaces.MultiDiscrete([4, 2], start=[-1, 0]), lambda p: np.array([p, 0]), (-1, 0)),
        (spaces.Box(-1, 2, (1, 1), int), lambda p: np.array([[p]]), ((-1,),)),
        (
            spaces.Dict(b=spaces.Discrete(4), a=spaces.MultiBinary(1)),
            lambda p: {"b": p + 1, "a": [0]},
            ((0,), 0),
        ),
    ],
    ids=["start", "tuple", "multi", "box", "dict"],
)
def test_results_are_indexed_by_the_environments_own_states(space, show, first):
    settings = {"alpha": 1, "epsilon": 1, "gamma": 1, "episodes": 99}
    runs = tabular.control(lambda: Line(space, show), tabular.q_learning, **settings)
    assert runs.q[0, runs.states.index(first)].tolist() == [-4, -3]
    assert runs.table().shape == (3, 2) and runs.table()[6].to_dict()[first] == -3
    assert runs.policy()[first] == runs.act(show(-1)) == 6


def test_a_run_depends_on_its_seed_and_index_alone():
    few, many, other = (
        tabular.control("FrozenLake-v1", tabular.sarsa, **SHORT | change).lengths
        for change in ({}, {"runs": 3}, {"seed": 1})
    )
    assert np.array_equal(few, many[:2]) and not np.array_equal(few, other)


def test_an_environment_ends_its_own_long_episodes_and_an_endless_one_is_named():
    once = SHORT | {"episodes": 1, "runs": 1}
    assert tabular.control(Line(length=25_000), tabular.mc_control, **once).lengths == 25_000
    with pytest.raises(ValueError, match="no time limit: pass max_steps"):
        tabular.control(Line(length=0), tabular.mc_control, **once)
    assert tabular.control(Line(length=0), tabular.mc_control, max_steps=7, **once).lengths == 7


def interrupt(env):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("env", "error", "message"),
    [
        ("CartPole-v1", ValueError, "discrete observations"),
        (envs.cartpole(), ValueError, "discrete states"),
        ("Taxi-v1", ValueError, "unknown Gymnasium id"),
        (Line(spaces.MultiBinary(99)), ValueError, "more than 1,000,000"),
        (Line(spaces.Discrete(4)), ValueError, "observation -1, which is not in"),
        (Line(pay=np.nan), ValueError, "NaN or infinite reward"),
        (
            Line(info=lambda e: {"action_mask": [e.age < 1, 1]}, length=9),
            ValueError,
            "two different",
        ),
        (Line(info=lambda e: {"action_mask": [0, 0]}), ValueError, "allows no action"),
        (Line(info=lambda e: {"action_mask": [1]}), ValueError, "each of 2 actions"),
        (Line(show=lambda p: 1 // (p - 1) * 0), ZeroDivisionError, "division"),
        (Line(info=interrupt), KeyboardInterrupt, None),
        (3, TypeError, "Gymnasium id"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_in_the_environment_is_named(env, error, message):
    with pytest.raises(error, match=message):
        tabular.control(env, tabular.q_learning, **SHORT)


def test_a_policy_that_draws_at_random_or_is_illegal_is_refused():
    rng, env = np.random.default_rng(0), envs.to_gymnasium(MDP)
    for policy, message in [
        (lambda state: rng.choice([0, 2]), "different answers"),
        (lambda state: 1, "legal actions of state 0"),
        ({0: 0}, "nothing about the state 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            tabular.predict(env, tabular.td_zero, policy, alpha=0.1, gamma=0.9, episodes=9)
