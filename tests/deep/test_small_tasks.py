"""Networks on finite MDPs, where the truth is known."""

import numpy as np
import pytest

from tdbook import deep, envs, exact
from tdbook._core.streams import streams
from tdbook.deep.tasks.copies import open_copies
from tdbook.deep.tasks.problems import describe
from tdbook.envs.copies import copies_of

RANDOM = deep.DQN(
    hidden=(16,), batch=16, warmup=50, gamma=0.9, n_step=1, epsilon_end=1.0, target_every=20
)


def test_copies_of_an_mdp_end_and_restart_as_its_table_says():
    mdp = envs.gridworld("S.G", goal_reward=5, time_limit=3)
    with open_copies(mdp, describe(mdp), streams(0, 2)) as copies:
        steps = [copies.step(np.array([1, 3])) for _ in range(3)]
        assert copies.observation.tolist() == [[1], [0]]
    assert [step.observation[0, 0] for step in steps] == [1, 2, 1]
    assert [step.reward[0] for step in steps] == [-1, 5, -1]
    assert [step.terminated.tolist() for step in steps] == [[0, 0], [1, 0], [0, 0]]
    assert [step.truncated.tolist() for step in steps] == [[0, 0], [0, 0], [0, 1]]


def test_features_are_what_the_network_sees():
    mdp, features = envs.corridor(), [[0, 1], [1, 0], [1, 1], [0, 0]]
    task = envs.with_features(mdp, features)
    agents = deep.train(task, RANDOM, steps=3000, runs=2)
    assert np.abs(agents.q(features[:3]) - exact.optimal_q(mdp, 0.9)[:3]).max() < 0.3
    assert agents.watch().tolist() == features
    assert (agents.evaluate(3, max_steps=9) == 10).all()
    assert envs.to_gymnasium(task).reset(seed=0)[0].tolist() == features[0]


@pytest.mark.parametrize(
    "features, message",
    [([1, 2, 3, 4], "a row for each"), (np.eye(3), "4 states"), ([[np.nan]] * 4, "finite")],
)
def test_bad_features_are_named(features, message):
    with pytest.raises(ValueError, match=message):
        envs.with_features(envs.corridor(), features)


def test_visits_and_replays_are_counted_and_saved(tmp_path):
    wheel = envs.FiniteMDP([(s, 0, 1, (s + 1) % 3, 0) for s in range(3)], 0, time_limit=4)
    agents = deep.train(wheel, RANDOM, steps=400, runs=2)
    agents.save(tmp_path / "agents")
    history = deep.load(tmp_path / "agents", wheel).history
    assert history.visits.tolist() == 2 * [[200, 100, 100]]
    assert history.replays.sum(axis=1).tolist() == 2 * [agents.updates * RANDOM.batch]
    assert history.replays[:, 0] / history.replays.sum(axis=1) == pytest.approx([0.5] * 2, abs=0.05)


def test_c51_learns_both_sides_of_a_coin():
    coin = envs.FiniteMDP([(0, 0, 0.25, 0, -1, True), (0, 0, 0.75, 0, 1, True)], 0)
    agent = RANDOM.but(loss="c51", value_range=(-1, 1), atoms=3)
    atoms, chances = deep.train(coin, agent, steps=3000).distribution(0)
    assert atoms.tolist() == [-1, 0, 1]
    assert chances[0, 0, 0] == pytest.approx([0.25, 0, 0.75], abs=0.04)
    with pytest.raises(ValueError, match="c51"):
        deep.train(coin, RANDOM, steps=60).distribution(0)


def test_a_noisy_cart_pole_has_that_much_noise():
    pole = envs.cartpole(noise=3)
    rewards = copies_of(pole, streams(0, 20_000)).step(np.zeros(20_000, int)).reward
    assert (rewards.mean(), rewards.std()) == pytest.approx((1, 3), abs=0.07)
    env = envs.to_gymnasium(pole)
    viewed = [(env.reset(seed=seed), env.step(0))[1][1] for seed in range(500)]
    assert np.std(viewed) == pytest.approx(3, abs=0.3)


def test_the_play_loop_uses_an_mdps_labels():
    rows = [(2, "on", 1, 1, 0), (2, "stay", 1, 2, 0), (1, "on", 1, 3, 5, True)]
    agents = deep.train(envs.FiniteMDP(rows, 2, states=[1, 2, 3]), RANDOM, steps=1000)
    env = agents.environment()
    state, _ = env.reset(seed=0)
    assert state == 2 and env.action_space.sample() in ("on", "stay")
    assert env.step(agents.act(state))[:3] == (1, 0, False)


def test_a_noisy_cart_pole_is_saved_with_its_agents(tmp_path):
    pole = envs.cartpole(time_limit=9, noise=2)
    deep.train(pole, RANDOM, steps=60).save(tmp_path / "agents")
    assert deep.load(tmp_path / "agents").env == pole


def test_minatar_needs_no_registering():
    pytest.importorskip("minatar")
    assert describe("MinAtar/Asterix-v1").shape == (4, 10, 10)
