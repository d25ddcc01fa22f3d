"""What one does next with tabular and linear results: act, evaluate, save, go on and tune."""

import enum
import json
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces

from tdbook import envs, exact, linear, tabular, tuning
from tdbook.classroom.hints import Wrong
from tdbook.classroom.own_work import own_work

SHORT = {"alpha": 0.5, "epsilon": 0.5, "gamma": 1, "episodes": 200, "runs": 2}
ONCE = {"alpha": 0.5, "epsilon": 0, "gamma": 1, "episodes": 1}
WATCH = {"alpha": 0.5, "gamma": 1, "episodes": 20}
NUMBER, BOX = spaces.Discrete(4), spaces.Box(0, 3, (1,))


class Stairs(gym.Env):
    """Three steps. Action 1 pays 5 and action 0 pays 2, but 1 is illegal on the middle step."""

    def __init__(self, space=NUMBER, convention="info"):
        self.action_space = spaces.Discrete(2)
        self.space = self.observation_space = space
        self.convention = convention
        if convention == "dict":
            self.observation_space = spaces.Dict(place=space, action_mask=spaces.Box(0, 1, (2,)))
        if convention == "method":
            self.action_masks = self.mask

    def mask(self):
        return np.array([1, self.place != 1], np.float32)

    def show(self):
        place = self.place if self.space == NUMBER else np.array([self.place], np.float32)
        if self.convention == "dict":
            return {"place": place, "action_mask": self.mask()}, {}
        return place, {"action_mask": self.mask()} if self.convention == "info" else {}

    def reset(self, *, seed=None, options=None):
        self.place = 0
        return self.show()

    def step(self, action):
        assert self.mask()[action], "an illegal step"
        self.place += 1
        observation, info = self.show()
        return observation, 2.0 + 3 * action, self.place == 3, False, info


def on_a_table(env, **settings):
    return tabular.control(env, tabular.q_learning, **SHORT | settings)


def on_tiles(env, **settings):
    return linear.tiled_sarsa(env, **SHORT | {"alpha": 0.1} | settings)


both = pytest.mark.parametrize(("learn", "space"), [(on_a_table, NUMBER), (on_tiles, BOX)])


@both
@pytest.mark.parametrize("convention", ["info", "method", "dict"])
def test_masks_are_honoured_in_learning_acting_and_evaluating(learn, space, convention):
    env = Stairs(space, convention)
    runs = learn(env)
    assert (runs.evaluate(3) == 12).all() and len(runs) == 2
    assert np.array_equal(runs.score, runs.returns.mean(axis=1))
    env.reset()
    observation = env.step(1)[0]
    assert runs.act(observation, 1, mask=None if convention == "dict" else env.mask()) == 0


@both
def test_returns_are_the_tasks_own_and_values_are_of_the_rewards_given(learn, space):
    runs = learn(lambda: gym.wrappers.NormalizeReward(Stairs(space)))
    assert set(runs.returns.ravel()) == {6, 9, 12} and set(runs.evaluate().ravel()) == {12}
    name = "q" if space == NUMBER else "weights"
    assert not np.allclose(getattr(runs, name), getattr(learn(Stairs(space)), name))


def test_logs_and_sampled_returns_are_the_tasks_own():
    env = gym.wrappers.NormalizeReward(Stairs())
    assert set(tabular.collect_log(env, episodes=9).reward) == {2, 5}
    assert set(tabular.off_policy_returns(env, None, gamma=1, episodes=30)[1][0]) == {6, 9, 12}


def test_evaluation_has_its_own_seed_and_agrees_with_the_exact_value():
    lake = envs.from_gymnasium("FrozenLake-v1")
    runs = on_a_table(lake, alpha=0.1, gamma=0.99, episodes=3000, seed=4)
    returns = runs.evaluate(4000)
    truth = [exact.start_value(lake, exact.greedy(q), gamma=1, horizon=100) for q in runs.q]
    assert returns.mean(axis=1) == pytest.approx(truth, abs=0.032)  # 4 standard errors
    assert np.array_equal(returns, runs.evaluate(4000, seed=4))
    assert not np.array_equal(returns, runs.evaluate(4000, seed=5))
    noise = on_a_table(envs.FiniteMDP([(0, 0, 1, 0, 0, True, 1)], start=0))
    assert not np.isin(noise.evaluate(), noise.returns).any()


def test_a_policy_that_loops_is_cut_short_or_refused():
    rows = [(0, 0, 1, 0, 1), (0, 1, 1, 0, 0, True)]
    runs = on_a_table(envs.FiniteMDP(rows, start=0), gamma=0.9, max_steps=5, runs=1)
    assert runs.evaluate(1) == 5 and runs.evaluate(1, max_steps=7) == 7
    assert runs.evaluate(1, env=envs.FiniteMDP(rows, start=0)) == 10_000

    class Endless(Stairs):
        def step(self, action):
            return 0, 0.0, False, False, {}

    with pytest.raises(ValueError, match="pass max_steps"):
        on_a_table(Stairs()).evaluate(1, env=Endless(convention=None))


def test_a_run_that_diverged_scores_nan_and_is_no_start():
    with pytest.warns(tabular.DivergenceWarning) as caught:
        runs = tabular.control(envs.cliff(), lambda q, r, s, a, e, g: 1e300, **SHORT)
    assert caught[0].filename == __file__ and np.isnan(runs.evaluate(1)).all()
    with pytest.raises(ValueError, match="diverged"):
        runs.act(0)
    with pytest.raises(ValueError, match="run 0 of initial diverged"):
        on_a_table(envs.cliff(), initial=runs)


def test_tiles_learn_gymnasiums_car_and_take_bounds_for_its_pole():
    runs = linear.tiled_sarsa("MountainCar-v0", alpha=0.5, epsilon=0, gamma=1, episodes=300)
    assert runs.returns[0, 0] == -200 and runs.evaluate().mean() > -180
    with pytest.raises(ValueError, match=r"parts \[1, 3\] have no bounds: pass low= and high="):
        on_tiles("CartPole-v1")
    high = np.array([2.4, 3, 0.21, 3])
    runs = on_tiles("CartPole-v1", low=-high, high=high, epsilon=0.1, gamma=0.99, runs=1)
    assert runs.evaluate().mean() > 50  # a random policy gets 22


def test_tiles_bootstrap_at_a_time_limit_and_not_at_a_terminal():
    def make(limit):
        return gym.wrappers.TimeLimit(Stairs(BOX), limit)

    one_tile = {"tiling": linear.tile_coding(0, 9, tiles=1, tilings=1), "policy": lambda _: 0}
    once = {"alpha": 1, "gamma": 1, "episodes": 1, "initial": 10}
    assert [linear.tiled_td(make(n), **one_tile, **once).value(0) for n in (2, 3)] == [14, 2]
    runs = linear.tiled_sarsa(make(1), tiles=1, tilings=1, high=9, epsilon=0, **once)
    assert runs.weights.max() in (12, 15)


def test_tiled_td_predicts_on_a_box():
    runs = linear.tiled_td(
        lambda: Stairs(BOX, "dict"),
        points=[0, 1, 2],
        policy=lambda seen: int(seen["action_mask"][1]),
        truth=[12, 7, 5],
        **WATCH | {"episodes": 60},
    )
    assert runs.errors[0, -1] < 1e-9 and runs.value([1.0]) == pytest.approx(7)
    with pytest.raises(ValueError, match="legal actions"):
        linear.tiled_td(Stairs(BOX), policy=lambda seen: 1, **WATCH)
    with pytest.raises(ValueError, match=r"tiling=linear.tile_coding\(low, high\)"):
        linear.tiled_td("CartPole-v1", **WATCH)


def test_tiles_take_an_mdp_with_features():
    problem = envs.with_features(envs.maximization_bias(mean=1), [[0, 7], [1, 7], [2, 7]])
    runs = on_tiles(problem)
    assert runs.act([0, 7], mask=problem.mdp.legal[0]) == 0
    with pytest.raises(ValueError, match="pass mask="):
        runs.act([0, 7])
    assert linear.tiled_td(problem, **WATCH | {"alpha": 0.01, "episodes": 900}).errors[0, -1] < 0.3


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("FrozenLake-v1", "use tabular.control"),
        (envs.cliff(), "with_features"),
        ("Pendulum-v1", "discrete actions"),
        (Stairs(spaces.Box(0, 255, (84, 84, 3), np.uint8)), "use fewer tiles or dimensions"),
        (Stairs(spaces.Box(0, 3, (2,))), "must hold 2 finite numbers"),
        (gym.wrappers.NormalizeObservation(Stairs(BOX)), "remove it"),
        (gym.wrappers.TransformObservation(Stairs(BOX), lambda x: x * np.nan, BOX), "finite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_tiles_refuse_what_they_cannot_cover(env, message):
    with pytest.raises(ValueError, match=message):
        on_tiles(env)


class Light(enum.Enum):
    RED = 1


def named_mdp(first, second):
    rows = [(first, "go", 1, second, 1), (second, ("stop", 2), 1, second, 2, True)]
    return envs.FiniteMDP(rows, start={first: 1})


@pytest.mark.parametrize(
    ("package", "learn"),
    [
        (tabular, lambda: on_a_table("Blackjack-v1", snapshots=[3])),
        (tabular, lambda: on_a_table(named_mdp(("1", 1.5, None), frozenset([1, "é"])))),
        (tabular, lambda: tabular.predict(envs.random_walk(), tabular.td_zero, **WATCH)),
        (linear, lambda: on_tiles("MountainCar-v0", episodes=2, max_steps=9, seed=np.int64(3))),
        (linear, lambda: on_tiles(envs.cartpole(30, noise=1))),
        (linear, lambda: linear.tiled_td(envs.cartpole(), points=np.eye(4), **WATCH)),
    ],
)
def test_results_come_back_whole(package, learn, tmp_path):
    runs = learn()
    runs.save(tmp_path / "runs")
    loaded = package.load(tmp_path / "runs")
    assert type(loaded) is type(runs) and [path.name for path in tmp_path.iterdir()] == ["runs"]
    for name in vars(runs).keys() - {"env", "labels"}:
        np.testing.assert_equal(getattr(loaded, name), getattr(runs, name))
    if hasattr(runs, "labels"):
        assert list(loaded.states) == list(runs.states) and loaded.table().equals(runs.table())
    if hasattr(runs, "evaluate"):
        if isinstance(runs.env, envs.FiniteMDP):
            with pytest.raises(ValueError, match="pass env="):
                loaded.evaluate()
            loaded = package.load(tmp_path / "runs", runs.env)
        assert np.array_equal(loaded.evaluate(), runs.evaluate())
    with pytest.raises(ValueError, match=f"open it with {package.__name__.split('.')[1]}.load"):
        (linear if package is tabular else tabular).load(tmp_path / "runs")


def test_a_label_that_is_code_comes_back_from_the_mdp(tmp_path):
    mdp = named_mdp((Light.RED, 1), "end")
    on_a_table(mdp).save(tmp_path / "runs.npz")
    with pytest.raises(ValueError, match="Light.RED.*env="):
        tabular.load(tmp_path / "runs.npz")
    assert tabular.load(tmp_path / "runs.npz", mdp).act((Light.RED, 1)) == "go"


def test_a_file_that_cannot_be_used_is_named(tmp_path):
    path = tmp_path / "runs.npz"
    on_a_table("gymnasium:FrozenLake-v1", episodes=1).save(path)
    assert tabular.load(path).env is None
    whole = path.read_bytes()
    with np.load(path) as archive:
        arrays = dict(archive)
    np.savez(path, weights=np.ones(3))
    altered = whole.replace(b"FrozenLake", b"FrozenLace")
    for content in (path.read_bytes(), b"", b"text", whole[:-99], altered):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="runs.npz is damaged, or does not hold"):
            tabular.load(path)
    header = json.loads(arrays["tdbook"].tobytes()) | {"format": 2}
    np.savez(path, **arrays | {"tdbook": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    with pytest.raises(ValueError, match="newer tdbook"):
        tabular.load(path)


@pytest.mark.parametrize("env", [envs.maximization_bias(), Stairs()], ids=["table", "steps"])
def test_each_form_of_initial_is_where_learning_begins(env, monkeypatch):
    monkeypatch.setenv("TDBOOK_WORKERS", "1")  # so that a slice has several runs
    earlier = on_a_table(env, runs=19, episodes=9)
    one = on_a_table(env, runs=1)
    for initial, wanted in [
        (earlier, earlier.q),
        (earlier.q, earlier.q),
        (one, one.q),
        (one.q[0], one.q),
        (one.table().iloc[::-1, ::-1], one.q),
    ]:
        runs = on_a_table(env, runs=19, initial=initial, alpha=1e-12, episodes=1, snapshots=[0])
        assert (runs.history[:, 0] == wanted).all() and np.allclose(runs.q, wanted)


def test_predictions_and_tiles_go_on_too():
    walk = envs.random_walk()
    earlier = tabular.predict(walk, tabular.td_zero, runs=2, **WATCH)
    still = WATCH | {"alpha": 1e-12, "runs": 2}
    for initial in (earlier, earlier.v, earlier.table(1), earlier.table(1).to_dict()):
        runs = tabular.predict(walk, tabular.td_zero, initial=initial, **still)
        assert np.allclose(runs.v[1], earlier.v[1])
    driven = on_tiles(envs.mountain_car(), episodes=3)
    for initial in (driven, driven.weights):
        runs = on_tiles("MountainCar-v0", initial=initial, alpha=1e-12, episodes=1)
        assert np.allclose(runs.weights, driven.weights)
    with pytest.raises(ValueError, match=r"tiles=8, tilings=8, low=\[-1.2, -0.07\], high=\[0.6,"):
        on_tiles(envs.mountain_car(), initial=driven, high=[0.5, 0.07])
    watched = linear.tiled_td(Stairs(BOX), runs=2, **WATCH)
    assert np.allclose(
        linear.tiled_td(Stairs(BOX), initial=watched, **still).weights, watched.weights
    )


@pytest.mark.parametrize("stepped", [False, True])
def test_a_changed_task_keeps_its_own_legal_actions(stepped):
    def task(*actions):
        rows = [(0, action, 1, 0, -1 - action, True) for action in actions]
        mdp = envs.FiniteMDP(rows, start=0, actions=range(3))
        return envs.to_gymnasium(mdp) if stepped else mdp

    earlier = on_a_table(task(0, 1), runs=1)
    for method in (tabular.q_learning, tabular.double_q_learning):
        runs = tabular.control(task(1, 2), method, initial=earlier, **ONCE | {"alpha": 1e-12})
        assert runs.q[0, 0] == pytest.approx([-np.inf, -2, 0], abs=1e-9)
    assert (earlier.evaluate(env=task(1, 2)) == -2).all()
    assert (earlier.evaluate(env=task(2)) == -3).all() and earlier.act(0, mask=[0, 0, 1]) == 2


def test_states_are_matched_by_label_and_those_met_earlier_are_kept():
    rows = [("new", "go", 1, "b", 0), ("b", ("stop", 2), 1, "b", 2, True), ("a", "go", 1, "b", 1)]
    larger = envs.FiniteMDP(rows, start="b")
    runs = on_a_table(larger, initial=on_a_table(named_mdp("a", "b")))
    assert runs.table()["go"].to_dict() == {"new": 0, "b": -np.inf, "a": 3}
    earlier = on_a_table(Stairs())
    assert on_a_table(Stairs(), initial=earlier, max_steps=1).policy().keys() == {0, 1, 2}


@pytest.mark.parametrize(
    ("initial", "message"),
    [
        (lambda: on_a_table(envs.gridworld("S.G")), "numbered over"),
        (lambda: on_a_table(envs.gridworld("S..G")), r"over \(1, 4\), and"),
        (lambda: on_a_table(named_mdp("a", "b")), "has the state 'a'"),
        (lambda: on_a_table(envs.gridworld("S.\n.G"), runs=3), "pass runs=3"),
        (lambda: pd.DataFrame({"up": [1.0]}), "has the action 'up'"),
        (lambda: pd.DataFrame({0: [np.nan]}), "fillna"),
        (lambda: pd.DataFrame({0: [1.0, 2.0]}, index=[0, 0]), "twice"),
        (lambda: pd.Series([1.0]), "DataFrame"),
        (lambda: np.zeros(4), r"shape \(4, 4\)"),
        (lambda: "table.npz", "must be a number, an array"),
        (lambda: tabular.predict(envs.loop(), tabular.td_zero, **WATCH), "tabular control"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_start_that_does_not_match_is_refused(initial, message):
    given = initial()
    with pytest.raises((TypeError, ValueError), match=message):
        on_a_table(envs.gridworld("S.\n.G"), initial=given)


def test_a_first_step_never_wipes_the_table_unasked():
    pays_1 = envs.loop(1)
    once = {"gamma": 1, "episodes": 1}
    acting = once | {"epsilon": 0, "initial": [[9.0]]}
    for learn, wanted in [
        (lambda alpha: tabular.control(pays_1, tabular.sarsa, alpha=alpha, **acting).q, 7),
        (lambda alpha: tabular.double_q_learning(pays_1, alpha=alpha, **acting).q, 8),
        (lambda a: tabular.predict(pays_1, tabular.td_zero, alpha=a, initial=[9], **once).v, 7),
    ]:
        with pytest.raises(ValueError, match=r"per_visit\(1, prior=10\)"):
            learn(tabular.per_visit())
        assert learn(tabular.per_visit(prior=3)).item() == wanted
    with pytest.raises(ValueError, match="prior=10"):
        tabular.off_policy_mc_control(pays_1, **acting)
    assert tabular.off_policy_mc_control(pays_1, prior=3, **acting).q.item() == 7
    with pytest.raises(TypeError, match="wipe initial"):
        tabular.predict(pays_1, tabular.batch_td, initial=[9], **once)


def test_tuning_scores_each_setting_on_its_own_seeds():
    fixed = {"epsilon": 0.1, "gamma": 1, "episodes": 50}
    found = tabular.tune(envs.cliff(), tabular.sarsa, {"alpha": [0.01, 0.5]}, **fixed)
    shared = {"runs": tuning.TUNING_RUNS, "seed": tuning.TUNING_SEED}
    again = tabular.control(envs.cliff(), tabular.sarsa, **found.best, **fixed, **shared)
    assert found.best == {"alpha": 0.5} and np.array_equal(found.scores[1], again.score)
    grid = {"alpha": [0.1, 1]}
    options = {"learner": tabular.predict, "lam": 1, "gamma": 1, "episodes": 10}
    found = tabular.tune(envs.random_walk(19), tabular.td_lambda, grid, **options)
    assert found.best == {"alpha": 0.1} and np.isnan(found.scores[1]).any()
    grid = {"alpha": [0.001, 0.5]}
    assert linear.tune(envs.mountain_car(), linear.tiled_sarsa, grid, **fixed).best["alpha"] == 0.5
    with pytest.raises(ValueError, match="seed is in grid"):
        tabular.tune(envs.cliff(), tabular.sarsa, {"seed": [1]}, alpha=0.1, **fixed)


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: tabular.q_learning(envs.cliff(), **SHORT), "control(env, tabular.q_learning,"),
        (lambda: tabular.sarsa(env="Taxi-v4", **SHORT), "control(env, tabular.sarsa,"),
        (lambda: tabular.td_zero(envs.loop(), None, 0.1, 1), "predict(env, tabular.td_zero,"),
        (lambda: tabular.batch_td(envs.loop(), gamma=1), "predict(env, tabular.batch_td,"),
        (lambda: tabular.control(envs.loop(), tabular.td_zero), "predict(env, tabular.td_zero,"),
        (lambda: tabular.predict(envs.loop(), tabular.sarsa, **WATCH), "control(env, tabular.sa"),
        (lambda: linear.tdc(envs.loop(), 0.1, 0.1), "linear.sweep(chain, linear.tdc,"),
    ],
)
def test_a_rule_called_as_a_learner_gives_the_right_call(call, advice):
    with pytest.raises(TypeError) as caught:
        call()
    assert advice in str(caught.value)


def test_a_readers_rule_may_call_the_librarys_but_not_for_a_mark():
    def borrowed(v, episode, alpha, gamma):
        tabular.td_zero(v, episode, alpha, gamma)

    ours, theirs = (
        tabular.predict(envs.loop(), rule, **WATCH).v for rule in (tabular.td_zero, borrowed)
    )
    assert ours == theirs
    with pytest.raises(Wrong, match="`sarsa`"), own_work():
        tabular.sarsa(np.zeros((1, 1)), 0.0, 0, 0, 0.0, 1.0)


def test_the_verbs_need_numpy_alone(tmp_path):
    code = f"""
from tdbook import envs, tabular
path = {str(tmp_path / "runs")!r}
fixed = dict(epsilon=0.3, gamma=0.9, episodes=9)
lake = envs.gridworld("S.G", slip=0.5)
best = tabular.tune(lake, tabular.sarsa, {{"alpha": [0.1, 0.5]}}, **fixed).best
tabular.control(lake, tabular.sarsa, **best, **fixed).save(path)
runs = tabular.control(lake, tabular.sarsa, initial=tabular.load(path), **best, **fixed)
result = runs.evaluate().tolist()
"""
    absent = ["numba", "scipy", "pandas", "gymnasium", "joblib", "psutil", "tqdm"]
    alone = f"import sys; sys.modules.update(dict.fromkeys({absent})){code}print(result)"
    printed = subprocess.check_output([sys.executable, "-W", "error", "-c", alone])
    exec(code, here := {})
    assert json.loads(printed) == here["result"]
