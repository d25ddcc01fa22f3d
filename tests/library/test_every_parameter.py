"""Changing any parameter of a public function changes its result, and nonsense is refused.

The functions and their parameters are found by introspection, so a new one fails until it has a
case here.
"""

import dataclasses
import inspect

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

from tdbook import envs, exact, stats, tabular
from tdbook.envs.simulator import Simulator

RNG = np.random.default_rng(0)
A, B, C = RNG.normal(size=(3, 9))
MDP, OTHER_MDP = (envs.random_mdp(3, 2, seed, end=0.3) for seed in range(2))
POLICY, OTHER_POLICY = RNG.dirichlet([5, 5], size=(2, 3))
LOG, OTHER_LOG = (tabular.collect_log(MDP, episodes=60, seed=seed) for seed in range(2))
SQUARE = envs.gridworld("S.\n.G")
ROWS = [(0, 0, 1, 1, 0), (0, 1, 1, 1, 1), (1, 0, 1, 1, 2, True)]
STEP = envs.Outcome(*np.array([[0], [0], [1], [1], [1]]), np.array([True]), np.zeros(1))

# For each parameter, a usual value and another.
LIMIT = dict(time_limit=(50, 7))
MODEL = dict(mdp=(MDP, OTHER_MDP), gamma=(0.9, 0.5))
FOLLOWED = dict(MODEL, policy=(POLICY, OTHER_POLICY))
CASES = {
    "FiniteMDP": dict(
        outcomes=(np.array([envs.Outcome(*row) for row in ROWS]), ROWS[:1] + ROWS[2:]),
        start=(0, 1),
        n_states=(None, 3),
        states=(None, [0, 7]),
        actions=(None, ["u", "v"]),
        **LIMIT,
    ),
    "from_arrays": dict(
        P=(np.full((2, 2, 2), 0.5), np.tile([0.1, 0.9], (2, 2, 1))),
        R=([1, 2], [1, 3]),
        start=(None, [1, 0]),
        states=(None, ["x", "y"]),
        actions=(None, ["u", "v"]),
        **LIMIT,
    ),
    "with_features": dict(mdp=(MDP, OTHER_MDP), features=(np.eye(3), np.ones((3, 1)))),
    "Gridworld": dict(
        cells=(np.array([["S", "G"]]), np.array([["S"], ["G"]])),
        outcomes=(STEP, STEP._replace(reward=np.array([5]))),
        **LIMIT,
    ),
    "gridworld": dict(
        text=("S.G\n.C.", "S.G\n.#."),
        slip=(0, 0.2),
        step_reward=(-1, -2),
        goal_reward=(None, 0),
        cliff_reward=(-100, -5),
        **LIMIT,
    ),
    "cliff": LIMIT,
    "corridor": dict(noise=(0, 1)),
    "random_walk": dict(states=(5, 7), left_reward=(0, -1), reach=(1, 2)),
    "loop": dict(exit_probability=(0.1, 0.5), **LIMIT),
    "maximization_bias": dict(actions=(10, 3), mean=(-0.1, 0.2)),
    "chain": dict(length=(3, 4)),
    "random_mdp": dict(states=(3, 4), actions=(2, 3), seed=(0, 1), end=(0.1, 0.5)),
    "blackjack": dict(player=(13, 14), usable_ace=(True, False), dealer=(2, 3)),
    "stick_on": dict(total=(20, 17)),
    "cartpole": dict(noise=(0, 1), **LIMIT),
    "mountain_car": LIMIT,
    "cue": dict(delay=(2, 3)),
    "flickering_maze": dict(lamps=(0, 1), scale=(1, 2)),
    "from_gymnasium": dict(env=("FrozenLake-v1", "FrozenLake8x8-v1")),
    "to_gymnasium": dict(env=(MDP, OTHER_MDP)),
    "policy_v": FOLLOWED,
    "policy_q": FOLLOWED,
    "optimal_q": MODEL,
    "best_soft_q": dict(MODEL, epsilon=(0.1, 0.5)),
    "start_value": dict(FOLLOWED, horizon=(None, 2)),
    "epsilon_greedy": dict(q=([1, 2], [2, 1]), epsilon=(0.1, 0.5)),
    "greedy": dict(q=([1, 2], [2, 1])),
    "greedy_path": dict(
        mdp=(SQUARE, envs.gridworld("SG\n..")),
        q=(np.eye(4)[[1, 2, 1, 0]], np.eye(4)[[2, 2, 1, 0]]),
    ),
    "mean": dict(samples=(A, B)),
    "bootstrap_mean": dict(samples=(A, B)),
    "bootstrap": dict(statistic=(np.mean, np.median), samples=([A], [B]), resamples=(50, 20)),
    "difference": dict(a=(A, C), b=(B, C)),
    "interquartile_mean": dict(by_task=([A, B], [A, C])),
    "unanimous": dict(value=(0, 100), runs=(10, 20)),
    "moving_mean": dict(curves=(A, B), window=(2, 3)),
    "wrong_ranking": dict(better=(A, C), worse=(B, C), seeds=(2, 5), trials=(1000, 7)),
    "collect_log": dict(
        env=(MDP, OTHER_MDP),
        policy=(POLICY, OTHER_POLICY),
        episodes=(30, 31),
        seed=(0, 1),
        max_steps=(None, 1),
    ),
    "evaluate_log": dict(
        log=(LOG, OTHER_LOG), policy=(POLICY, OTHER_POLICY), gamma=(0.9, 0.5), horizon=(None, 1)
    ),
    "offline_q_learning": dict(
        log=(LOG[(LOG.state > 0) | (LOG.action > 0)], OTHER_LOG),
        gamma=(0.9, 0.5),
        untried=(None, 50),
    ),
}
NONSENSE = {"int": [-2, 1.5, "3"], "float": [np.nan, np.inf, "3"], "bool": ["no"]}


def is_record(public):
    """A tuple or dataclass only holds what it is given."""
    return dataclasses.is_dataclass(public) or hasattr(public, "_fields")


PUBLIC = [getattr(part, name) for part in (envs, exact, stats, tabular) for name in part.__all__]
FUNCTIONS = {
    public.__name__: public
    for public in PUBLIC
    if callable(public) and not is_record(public)
    if public.__module__.startswith(
        ("tdbook.envs", "tdbook.exact", "tdbook.stats", "tdbook.tabular.logs")
    )
}
PARAMETERS = {
    (name, parameter.name): parameter
    for name, function in FUNCTIONS.items()
    for parameter in inspect.signature(function).parameters.values()
}


def call(name, **changes):
    signature = inspect.signature(FUNCTIONS[name])
    bound = signature.bind_partial()
    bound.arguments.update({key: usual for key, (usual, _) in CASES[name].items()}, **changes)
    return FUNCTIONS[name](*bound.args, **bound.kwargs)


def seen(result):
    """What a user can see of a result. Of a simulator, that is how it plays."""
    if isinstance(result, envs.FiniteMDP):
        names = [result.describe(state) for state in range(result.n_states)]
        table = result.probability, result.next_state, result.reward, result.noise, result.start
        return seen((names, result.actions, result.time_limit, *table))
    if isinstance(result, Simulator):
        return seen(envs.to_gymnasium(result))
    if isinstance(result, gym.Env):
        steps = [(result.reset(seed=0)[0], 0, False, False)]
        while len(steps) < 10 and not any(steps[-1][2:]):
            steps.append(result.step(0)[:4])
        return seen(steps)
    if dataclasses.is_dataclass(result):
        return seen(list(vars(result).values()))
    if isinstance(result, np.ndarray | pd.DataFrame | pd.Series):
        return repr(np.asarray(result).tolist())
    if isinstance(result, list | tuple):
        return [seen(part) for part in result]
    return repr(result)


def test_every_parameter_has_a_case():
    assert set(PARAMETERS) == {(name, key) for name, case in CASES.items() for key in case}


@pytest.mark.parametrize("name", CASES)
def test_changing_a_parameter_changes_the_result(name):
    usual = seen(call(name))
    assert seen(call(name)) == usual, "or any change would seem to have an effect"
    for key, (_, other) in CASES[name].items():
        assert seen(call(name, **{key: other})) != usual, f"{key} has no effect"


def nonsense():
    for (name, key), parameter in PARAMETERS.items():
        kind = inspect.formatannotation(parameter.annotation).strip("'").removesuffix(" | None")
        for value in NONSENSE.get(kind, []):
            yield name, key, value


@pytest.mark.parametrize("name, key, value", list(nonsense()))
def test_nonsense_is_refused_by_name(name, key, value):
    with pytest.raises((TypeError, ValueError), match=key):
        call(name, **{key: value})


@pytest.mark.parametrize(
    "name, key",
    [
        ("random_mdp", "states"),
        ("random_mdp", "actions"),
        ("random_walk", "states"),
        ("random_walk", "reach"),
        ("maximization_bias", "actions"),
        ("chain", "length"),
        ("cue", "delay"),
    ],
)
def test_a_problem_that_is_too_large_is_refused_at_once(name, key):
    with pytest.raises(ValueError, match=f"the limit is 5,000,000: .*{key}"):
        call(name, **{key: 10**12})
