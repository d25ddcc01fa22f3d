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
