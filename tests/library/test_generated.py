"""Tests that make their own cases: every setting has an effect, and control finds the optimum."""

import dataclasses
import inspect
import pickle
from functools import partial
from itertools import islice

import numpy as np
import pytest

from tdbook import envs, exact, linear, tabular
from tdbook._core import workers
from tdbook._core.rules import MARKED
from tdbook.tabular.loop import ControlSettings
from tdbook.tabular.schedules import Rate

MDP, OTHER_MDP = (envs.random_mdp(4, 2, seed) for seed in (0, 1))
LOG, OTHER_LOG = (tabular.collect_log(envs.corridor(), episodes=n) for n in (30, 40))
STAR = linear.baird()
TILING = linear.tile_coding(0, 3, tiles=2)
ACTING = dict(env=MDP, alpha=0.3, epsilon=0.3, gamma=0.9, episodes=60)
WATCHING = dict(env=MDP, alpha=0.3, gamma=0.9, episodes=20)
DRIVING = ACTING | dict(env=envs.cartpole(), episodes=10)
OPTIONS = dict(n=2, lam=0.5, beta=0.1)  # what a method needs of its own

# Another value for each parameter. A new parameter fails the test until it has one.
CHANGED = dict(
    env=OTHER_MDP,
    alpha=0.6,
    epsilon=0.6,
    gamma=0.5,
    episodes=7,
    runs=3,
    seed=1,
    initial=2.0,
    max_steps=2,
    snapshots=[1],
    progress=False,
    policy=[0, 0, 0, 0],
    truth=[9.0] * 4,
    n=3,
    lam=0.9,
    trace="accumulating",
    prior=5,
    betas=[0, 9],
    window=3,
    optimism=30.0,
    beta=0.2,
    sweeps=3,
    tiles=3,
    tilings=3,
    low=-9,
    high=9,
    chain=linear.baird(on_policy=True),
    log=OTHER_LOG,
)
SHOWN = []  # whether each learner so far asked for a progress bar


def without(settings, *names):
    return {name: value for name, value in settings.items() if name not in names}


def named(function):
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.kind is not p.VAR_KEYWORD]


@dataclasses.dataclass
class Case:
    call: object
    given: dict
    changed: dict = dataclasses.field(default_factory=dict)
    more: tuple = ()  # the settings behind its ** parameter
    refused: tuple = ()
    fixed: tuple = ()  # those that the case itself has chosen

    @property
    def parameters(self):
        return [name for name in (*named(self.call), *self.more) if name not in self.fixed]


def control_case(method):
    own = [] if method in MARKED else named(method)[1:]
    given = ACTING | {name: OPTIONS[name] for name in own if name in OPTIONS}
    refused = ("alpha",) if method is tabular.off_policy_mc_control else ()
    more = (*own, *ControlSettings.__annotations__)
    call = partial(tabular.control, method=method)
    return Case(call, without(given, *refused), more=more, refused=refused, fixed=("method",))


def prediction_case(method):
    own = named(method)[4:]
    refused = () if "alpha" in named(method) else ("alpha",)
    given = without(WATCHING, *refused) | {name: OPTIONS[name] for name in own}
    given["max_steps"] = 4  # so that a batch method has a use for `initial`
    call = partial(tabular.predict, method=method)
    return Case(call, given | {"episodes": 3}, more=own, refused=refused, fixed=("method",))


def sweep_case(method):
    def call(**settings):
        return list(islice(method(**settings), 4))

    given = {name: OPTIONS.get(name, 0.1) for name in named(method)} | {"chain": STAR}
    return Case(call, given, more=named(method))


def tuning_case(tune, method, settings, changed):
    given = without(settings, "alpha") | {"method": method, "grid": {"alpha": [0.1, 0.2]}}
    changed |= {"grid": {"alpha": [0.3]}, "measure": lambda runs: runs.returns[:, 0]}
    return Case(tune, given, changed, more=("gamma",))


def for_schedule(make, given, changed):
    def call(**settings):
        return tabular.predict(method=tabular.td_zero, **WATCHING | {"alpha": make(**settings)})

    return Case(call, given, changed, more=named(make))


def visit(rate, entry):
    return tabular.visit(rate._replace(visits=rate.visits.copy()), entry)


def other_learner(env, method, **settings):
    return tabular.control(OTHER_MDP, method, **settings)


def other_linear_method(env, **settings):
    return linear.tiled_sarsa(env, tiles=2, **settings)


ONES = np.ones(2)
IMPORTANCE = dict(ratios=ONES, returns=ONES + [0, 1]), dict(ratios=ONES + [0, 1], returns=ONES)
CASES = {
    "tabular.control": Case(
        tabular.control, ACTING | {"method": tabular.sarsa}, {"method": tabular.q_learning}
    ),
    "tabular.predict": Case(
        tabular.predict, WATCHING | {"method": tabular.td_zero}, {"method": tabular.every_visit_mc}
    ),
    "tabular.predict_batch": Case(
        tabular.predict_batch,
        without(WATCHING, "alpha") | dict(method=tabular.batch_td, episodes=3, max_steps=4),
        {"method": tabular.batch_mc},
        more=named(tabular.predict)[3:],
        refused=("alpha", "snapshots"),
    ),
    "tabular.tune": tuning_case(
        tabular.tune, tabular.sarsa, ACTING, dict(method=tabular.mc_control, learner=other_learner)
    ),
    "tabular.per_visit": for_schedule(tabular.per_visit, {}, dict(power=0.5, scale=0.5)),
    "tabular.linear": for_schedule(
        tabular.linear, dict(start=1, end=0.1, episodes=3), dict(start=0.5, end=0.2)
    ),
    "tabular.exponential": for_schedule(
        tabular.exponential,
        dict(start=1, decay=0.5, floor=0.1),
        dict(start=0.5, decay=0.9, floor=0.2),
    ),
    "tabular.visit": Case(
        visit,
        dict(rate=Rate(1.0, 1.0, np.arange(2.0)), entry=0),
        dict(rate=Rate(0.5, 0.0, ONES), entry=1),
        more=named(tabular.visit),
    ),
    "tabular.sample_episodes": Case(tabular.sample_episodes, dict(env=MDP, episodes=5)),
    "tabular.collect_log": Case(tabular.collect_log, dict(env=MDP, episodes=5)),
    "tabular.off_policy_returns": Case(
        tabular.off_policy_returns,
        without(WATCHING, "alpha") | {"target": None},
        dict(target=[0] * 4, behaviour=np.tile([0.3, 0.7], (4, 1))),
    ),
    "tabular.ordinary_importance": Case(tabular.ordinary_importance, *IMPORTANCE),
    "tabular.weighted_importance": Case(tabular.weighted_importance, *IMPORTANCE),
    "tabular.evaluate_log": Case(
        tabular.evaluate_log,
        dict(log=LOG, policy=lambda state: 1, gamma=0.9),
        dict(policy=lambda state: {0: 0.5, 1: 0.5}, horizon=2),
    ),
    "tabular.offline_q_learning": Case(
        tabular.offline_q_learning,
        dict(log=LOG.query("action == 1 or state == 0"), gamma=0.9),
        dict(untried=99.0),
    ),
    "linear.tile_coding": Case(linear.tile_coding, dict(low=0, high=1)),
    "linear.tiled_td": Case(
        linear.tiled_td,
        WATCHING | dict(tiling=TILING, points=range(4)),
        dict(tiling=linear.tile_coding(0, 5), points=[3, 0, 1, 2]),
    ),
    "linear.tiled_td on a box": Case(
        linear.tiled_td,
        without(DRIVING, "epsilon") | dict(points=np.zeros((4, 4))),
        dict(
            env=envs.cartpole(noise=1),
            tiling=linear.tile_coding([-1] * 4, 1),
            points=np.eye(4),
            policy=lambda observation: 0,
        ),
    ),
    "linear.tiled_sarsa": Case(linear.tiled_sarsa, DRIVING, dict(env=envs.cartpole(noise=1))),
    "linear.tune": tuning_case(
        linear.tune,
        linear.tiled_sarsa,
        DRIVING,
        dict(env=envs.cartpole(noise=1), method=other_linear_method),
    ),
    "linear.baird": Case(linear.baird, {}, dict(on_policy=True, tabular=True)),
    "linear.random_chain": Case(
        lambda rng, **rest: linear.random_chain(np.random.default_rng(rng), **rest),
        dict(rng=0, states=3, weights=2, gamma=0.9),
        dict(rng=1, states=4, weights=1),
        more=named(linear.random_chain),
    ),
    "linear.sweep": Case(
        linear.sweep,
        dict(chain=STAR, method=linear.semi_gradient_td, sweeps=5, alpha=0.1),
        dict(method=linear.gradient_mc),
        more=("alpha", "beta"),
        refused=("beta",),
    ),
    "linear.fixed_point": Case(
        linear.fixed_point,
        dict(chain=linear.random_chain(np.random.default_rng(0), 4, 2, 0.9), lam=0),
        dict(chain=linear.random_chain(np.random.default_rng(1), 4, 2, 0.9)),
    ),
    "linear.spiral": Case(linear.spiral, dict(alpha=0.01, sweeps=5), dict(growth=0.1)),
    "Control.evaluate": Case(tabular.control(method=tabular.sarsa, **ACTING).evaluate, {}),
    "TiledControl.evaluate": Case(
        linear.tiled_sarsa(**DRIVING).evaluate, {}, dict(env=envs.cartpole(noise=1))
    ),
}
BY_LEARNER = {
    "tabular.control": control_case,
    "tabular.predict": prediction_case,
    "linear.sweep": sweep_case,
}
FUNCTIONS = {
    f"{package.__name__.removeprefix('tdbook.')}.{name}": function
    for package in (tabular, linear)
    for name in package.__all__
    if not inspect.isclass(function := getattr(package, name))
}
for name, function in FUNCTIONS.items():
    if function in MARKED:
        CASES[name] = BY_LEARNER[MARKED[function].learner](function)
    elif name not in CASES and inspect.signature(function).return_annotation is tabular.Control:
        CASES[name] = control_case(function)


def outcome(result):
    """All that a result holds, but for the settings that it merely repeats."""
    if dataclasses.is_dataclass(result):
        kept = without(vars(result), "env", "seed", "max_steps", "labels", "tiling", "settings")
        result = list(kept.values())
    return pickle.dumps([result, all(SHOWN)])


@pytest.fixture
def run(monkeypatch):
    def progress(*arguments, show, real=workers.progress):
        SHOWN.append(show)
        return real(*arguments, show=show)

    def run(case, **change):
        SHOWN.clear()
        return outcome(case.call(**case.given | change))

    monkeypatch.setattr(workers, "progress", progress)
    return run


def test_every_public_function_has_a_case():
    assert FUNCTIONS.keys() - CASES.keys() == {"tabular.load", "linear.load"}  # which read files


@pytest.mark.parametrize("name", CASES)
def test_each_setting_changes_the_result_or_is_refused(name, run):
    case = CASES[name]
    usual = run(case)
    assert run(case) == usual  # or any change would seem to have an effect
    for parameter in dict.fromkeys(case.parameters):
        change = {parameter: (CHANGED | case.changed)[parameter]}
        if parameter in case.refused:
            with pytest.raises((TypeError, ValueError), match=parameter):
                run(case, **change)
        else:
            assert run(case, **change) != usual, f"{parameter} is ignored"


@pytest.mark.parametrize("setting", [{"window": 9}, {"optimism": 1}])
def test_a_bandits_settings_need_arms_to_choose_among(setting):
    for betas in ([1], [1, 1]):
        with pytest.raises(ValueError, match="give several, or leave them out"):
            tabular.curious_q_learning(betas=betas, **ACTING, **setting)
    with pytest.raises(ValueError, match="window must be at least 3"):
        tabular.curious_q_learning(window=2, **ACTING)


def random_problem(seed, scale):
    """Every action may end the episode, and one in three is a pit, which costs 100 and does."""
    rng = np.random.default_rng(seed)
    states = int(rng.integers(2, 6))
    actions = int(rng.integers(2, 4))
    rows = []
    for state, action in np.ndindex(states, actions):
        if action and rng.random() < 1 / 3:
            rows.append((state, action, 1, state, -100 * scale, True))
            continue
        reward = scale * rng.normal()
        rows.append((state, action, 0.4, state, reward, True))
        for chance in 0.6 * rng.dirichlet([1, 1]):
            rows.append((state, action, chance, int(rng.integers(states)), reward, False))
    return envs.FiniteMDP(rows, start=np.full(states, 1 / states))


@pytest.mark.parametrize("scale", [1e-6, 1, 5000])
@pytest.mark.parametrize(
    "method",
    [
        tabular.q_learning,
        tabular.double_q_learning,
        tabular.off_policy_mc_control,
        tabular.curious_q_learning,
    ],
    ids=lambda method: method.__name__,
)
def test_off_policy_control_reaches_the_exact_optimum_in_nine_runs_of_ten(method, scale):
    steps = {} if method is tabular.off_policy_mc_control else {"alpha": tabular.per_visit(0.8)}
    optimal = []
    for seed in range(10):
        mdp = random_problem(seed, scale)
        best = exact.optimal_q(mdp, gamma=0.9).max(axis=1)
        runs = tabular.control(
            mdp, method, epsilon=0.5, gamma=0.9, episodes=50_000, runs=3, **steps
        )
        for q in runs.q:
            earned = exact.policy_v(mdp, exact.greedy(q), gamma=0.9)
            optimal.append(np.allclose(earned, best, rtol=0, atol=1e-9 * scale))
    assert np.mean(optimal) >= 0.9
