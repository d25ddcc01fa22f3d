"""What comes after a first training: more of it, other tasks, other settings."""

from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import pytest
from torch import nn

from tdbook import deep, envs, exact

QUICK = deep.DQN(hidden=(16,), batch=16, warmup=50, target_every=20, gamma=0.9)
SEQUENCES = dict(envs=4, length=6, burn_in=2, warmup=60)


@pytest.mark.parametrize(
    "agent",
    [QUICK, deep.PQN(), deep.BBF(warmup=190), deep.Agent57(**SEQUENCES), deep.MEME(**SEQUENCES)],
    ids=lambda agent: type(agent).__name__,
)
def test_further_training_begins_from_each_runs_own_weights(agent, tmp_path):
    deep.train(envs.cartpole(), agent, steps=200, runs=2).save(tmp_path / "a")
    first, seen = deep.load(tmp_path / "a"), np.ones(4)
    before = first.q(seen)
    later = first.train(200, snapshots=[0])
    assert np.array_equal(later.at(0).q(seen), before) and np.array_equal(first.q(seen), before)
    assert not np.allclose(later.q(seen), before) and later.train(200).earlier_steps == 400
    assert later.settings == agent


def test_further_training_meets_new_episodes():
    first = deep.train(envs.cartpole(), QUICK.but(epsilon_end=1.0), steps=300)
    assert first.returns[0].tolist() != first.train(300).returns[0].tolist()


def test_one_run_can_start_many_on_a_changed_task():
    near, far = (envs.gridworld("S..G", goal_reward=pay, time_limit=20) for pay in (1, 500))
    first = deep.train(near, QUICK, steps=1500)
    moved = deep.train(far, initial=first, steps=3000, runs=3)
    wanted = exact.optimal_q(far, 0.9)[:3].max(axis=1)
    assert moved.q([0, 1, 2]).max(axis=2) == pytest.approx(np.tile(wanted, (3, 1)), rel=0.02)
    for options, message in [
        (dict(env=envs.cliff()), "but the agents trained with 4 states"),
        (dict(agent=QUICK.but(hidden=(5,))), "not the one that was trained"),
        (dict(initial=moved, runs=2), "initial has 3 runs"),
    ]:
        with pytest.raises(ValueError, match=message):
            deep.train(**dict(env=far, initial=first, steps=99) | options)


def test_what_normalizing_wrappers_learned_goes_on(counter):
    def make():
        return gym.wrappers.NormalizeObservation(counter())

    first = deep.train(make, QUICK.but(envs=2), steps=200, runs=2)
    counts = [agents.weights[200]["env.0.count"] for agents in (first, first.train(200))]
    assert counts[1] == pytest.approx(2 * counts[0])


@dataclass(frozen=True, kw_only=True)
class Mine(deep.DQN):
    sizes: tuple[int, ...] = (1, 2)


def test_a_readers_class_and_loss_come_back_or_are_asked_for(tmp_path):
    agent = Mine(warmup=50, sizes=(3,), loss=nn.functional.mse_loss)
    deep.train(envs.cartpole(), agent, steps=60).save(path := tmp_path / "a")
    for kind in (None, deep.DQN):
        with pytest.raises(ValueError, match="pass kind=Mine"):
            deep.load(path, kind=kind)
    with pytest.raises(ValueError, match="as loss="):
        deep.load(path, kind=Mine).train(60)
    assert deep.load(path, kind=Mine, loss=nn.functional.mse_loss).settings == agent


def test_tuning_scores_what_train_gives_and_rules_out_what_diverges():
    agent = QUICK.but(optimizer=deep.Optimizer("SGD"))
    grid = {"learning_rate": [1e9, 1e-9, 0.05]}
    tuned = deep.tune(envs.corridor(), agent, grid, steps=900, runs=3)
    again = deep.train(envs.corridor(), agent.but(**tuned.best), steps=900, runs=3, seed=1000)
    assert np.isnan(tuned.scores[0]).all() and len(tuned.table()) == 3
    assert np.array_equal(tuned.scores[np.nanargmax(tuned.table()["score"])], again.score)
    lowest = deep.tune(
        envs.corridor(), agent, grid, steps=900, runs=3, measure=lambda a: a.q(2)[:, 0, 1]
    )
    assert lowest.best == {"learning_rate": 0.05}


def test_an_mdp_whose_labels_come_in_another_order_is_refused(tmp_path):
    rows = [("a", "go", 1, "b", 0), ("b", "stop", 1, "b", 1, True)]
    mdp, reordered = (envs.FiniteMDP(each, start="a") for each in (rows, rows[::-1]))
    agents = deep.train(mdp, QUICK, steps=60)
    agents.save(tmp_path / "a")
    for call in (
        lambda: agents.evaluate(env=reordered),
        lambda: deep.load(tmp_path / "a", reordered),
        lambda: deep.train(reordered, initial=agents, steps=60),
    ):
        with pytest.raises(ValueError, match=r"trained with states=\['a', 'b'\]"):
            call()
    mended = envs.FiniteMDP(rows[::-1], start="a", states="ab", actions=["go", "stop"])
    assert deep.load(tmp_path / "a", mended).act("b") == "stop"


def test_further_training_takes_changes_to_the_settings():
    first = deep.train(envs.cartpole(), QUICK.but(scale_inputs=False), steps=100)
    later = first.train(100, learning_rate=1e-12)
    assert later.settings.learning_rate == 1e-12
    assert later.q(np.ones(4)) == pytest.approx(first.q(np.ones(4)))


def test_on_the_same_task_the_unit_and_so_the_values_stay():
    mdp = envs.FiniteMDP([(0, 0, 1, 1, -0.01), (1, 0, 1, 1, 10, True)], 0)
    first = deep.train(mdp, QUICK, steps=200)
    assert np.array_equal(first.train(60, snapshots=[1]).at(1).q(0), first.q(0))


def test_another_value_range_is_refused():
    first = deep.train(envs.corridor(), QUICK.but(loss="c51", value_range=(0, 12)), steps=60)
    with pytest.raises(ValueError, match="mean nothing under"):
        first.train(60, value_range=(0, 120))


def test_a_grid_leaves_out_a_setting_where_it_is_unused():
    grid = {"n_step": [1, 3], "cut_traces": [True, False]}
    tuned = deep.tune(envs.loop(), QUICK, grid, steps=99, runs=2)
    assert [list(trial.values()) for trial in tuned.settings] == [[1], [3, True], [3, False]]
    with pytest.raises(ValueError, match="atoms has no effect"):
        deep.tune(envs.loop(), QUICK, {"atoms": [5, 9]}, steps=99)
