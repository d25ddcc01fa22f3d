"""Trained agents on the environment's own terms, and agents made of the reader's own parts."""

from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import nn

from tdbook import deep, envs, exact
from tdbook.deep.dqn import DQNLearner
from tdbook.deep.exploration import EpsilonGreedy

QUICK = deep.DQN(batch=32, warmup=100, target_every=20, n_step=1, gamma=0.9, epsilon_end=0.5)
PQN = deep.PQN(lam=0, envs=4, rollout=8, gamma=0.9, epsilon_end=0.5)


class Guess(gym.Env):
    """Shows one of two observations, and pays 1 for naming it with the action 3 or 4."""

    action_space = spaces.Discrete(2, start=3)

    def __init__(self, space, pair):
        self.observation_space, self.pair = space, pair

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = self.np_random.integers(2)
        return self.pair[self.shown], {}

    def step(self, action):
        return self.pair[self.shown], float(action == 3 + self.shown), True, False, {}


def pictures(shape, top, dtype):
    pair = np.random.default_rng(0).random((2, *shape)) * top
    return spaces.Box(0, top, shape, dtype), pair.astype(dtype)


OBSERVATIONS = {
    "start": (spaces.Discrete(2, start=1), [1, 2]),
    "tuple": (spaces.Tuple([spaces.Discrete(3), spaces.Discrete(2)]), [(2, 0), (0, 1)]),
    "multi": (spaces.MultiDiscrete([2, 2]), np.eye(2, dtype=int)),
    "dict": (
        spaces.Dict(b=spaces.Discrete(2), a=spaces.Discrete(2)),
        [dict(a=0, b=1), dict(a=1, b=0)],
    ),
    "channels last": pictures((5, 4, 3), 255, np.uint8),
    "board": (spaces.Box(0, 2, (2, 2), np.uint8), np.uint8([[[0, 1], [2, 0]], [[1, 1], [2, 0]]])),
    "shades": pictures((2, 4, 4), 1, np.float32),
    "stacked colour": pictures((2, 5, 5, 3), 255, np.uint8),
}


@pytest.mark.parametrize("name", OBSERVATIONS)
def test_agents_take_the_environments_own_observations_even_when_saved_without_it(name, tmp_path):
    space, pair = OBSERVATIONS[name]
    agents = deep.train(lambda: Guess(space, pair), QUICK.but(learning_rate=0.003), steps=900)
    assert (agents.space.kind == "image") == (isinstance(space, spaces.Box) and name != "board")
    assert agents.watch()[0] in space
    agents.save(tmp_path / "a")
    loaded = deep.load(tmp_path / "a")
    assert loaded.q(pair)[0] == pytest.approx(np.eye(2), abs=0.05)
    assert [loaded.act(observation) for observation in pair] == [3, 4]
    for wrong in (7, [0.5] * 3, "a"):
        with pytest.raises(ValueError, match="observations must be"):
            loaded.q(wrong)


def test_agents_that_stack_frames_give_an_environment_to_match():
    agents = deep.train(envs.catch(), QUICK, steps=200)
    env = agents.environment()
    assert env.step(agents.act(env.reset(seed=0)[0]))[0].shape == (2, 6, 6)
    with pytest.raises(ValueError, match="2 frames make one"):
        agents.act(envs.to_gymnasium(envs.catch()).reset()[0])


ROWS = [("a", "go", 1, "b", -1), ("b", "pay", 1, "b", -4, True), ("b", "back", 1, "a", -1)]


@pytest.mark.parametrize("agent", [QUICK, PQN], ids=["dqn", "pqn"])
def test_illegal_actions_are_never_taken_nor_bootstrapped_from(agent):
    mdp = envs.FiniteMDP(ROWS, start="a", time_limit=9)

    class Strict(gym.Wrapper):
        def step(self, action):
            assert mdp.legal[self.unwrapped.state, action]
            return super().step(action)

    def strict():
        return Strict(envs.to_gymnasium(mdp))

    truth = exact.optimal_q(mdp, gamma=0.9)
    labelled, masked = (deep.train(env, agent, steps=3000) for env in (mdp, strict))
    assert np.allclose(labelled.q(["a", "b"])[0], truth, atol=0.2) and labelled.act("b") == "pay"
    assert np.allclose(masked.q([0, 1], mdp.legal)[0], truth, atol=0.2)
    assert masked.evaluate(1) == -5 and deep.random_returns(strict, episodes=9).max() == -5
    assert labelled.watch().tolist() == ["a", "b", "b"]
    with pytest.raises(ValueError, match="pass its action mask"):
        masked.act(0)


def test_evaluation_sees_what_a_normalizing_wrapper_showed_in_training(tmp_path):
    def make():
        pair = np.array([[100], [101]], np.float32)
        return gym.wrappers.NormalizeObservation(Guess(spaces.Box(0, 999, (1,)), pair))

    deep.train(make, QUICK, steps=900, runs=8).save(tmp_path / "a")
    agents = deep.load(tmp_path / "a", make)
    assert agents.evaluate(1).mean() == 1
    env = agents.environment(run=5)
    assert env.step(agents.act(env.reset(seed=0)[0], run=5))[1] == 1
    with pytest.raises(ValueError, match="normalizing wrappers"):
        agents.evaluate(env=lambda: make().env)


def test_an_environment_ends_its_own_long_episodes(counter, monkeypatch):
    agents = deep.train(lambda: counter(length=10_100), QUICK.but(warmup=10_000), steps=10_200)
    assert agents.history.step.tolist() == [10_100] and len(agents.watch(max_steps=5)) == 6
    monkeypatch.setattr("tdbook.deep.evaluation.LONGEST_EPISODE", 50)
    with pytest.raises(ValueError, match="no time limit: pass max_steps"):
        agents.evaluate(1)
    assert agents.evaluate(2, max_steps=60).max() <= 60


def test_every_atari_id_is_preprocessed_or_refused_by_name():
    pytest.importorskip("ale_py")
    agents = deep.train("PongNoFrameskip-v4", deep.ATARI_DQN.but(warmup=8), steps=12)
    assert agents.act(agents.environment().reset(seed=0)[0]) in range(6)
    assert agents.space.stacked_shape == (4, 84, 84)
    with pytest.raises(ValueError, match="no action that does nothing"):
        deep.train("ALE/Backgammon-v5", steps=99)


def two_layers(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 32), nn.ReLU(), nn.Linear(32, outputs))


@pytest.mark.parametrize("runs", [1, 3])
@pytest.mark.parametrize(
    "agent",
    [QUICK.but(reset_every=400), PQN, QUICK.but(loss="hl_gauss", value_range=(0, 10))],
    ids=["resets", "pqn", "hl_gauss"],
)
def test_a_readers_network_learns_the_exact_values_and_is_saved(agent, runs, tmp_path):
    agents = deep.train(envs.corridor(), agent.but(network=two_layers), steps=4000, runs=runs)
    agents.save(tmp_path / "a")
    q = deep.load(tmp_path / "a", network=two_layers).q([0, 1, 2])
    assert np.allclose(q, exact.optimal_q(envs.corridor(), gamma=0.9)[:3], atol=0.3)
    with pytest.raises(ValueError, match="two_layers.*pass it as network="):
        deep.load(tmp_path / "a")


class Busy(nn.Module):
    """With statistics, dropout, and weights that are frozen or unused."""

    def __init__(self, shape, outputs):
        super().__init__()
        self.frozen, self.unused = nn.Conv2d(shape[0], 2, 3).requires_grad_(False), nn.Linear(1, 1)
        self.rest = nn.Sequential(
            nn.BatchNorm2d(2), nn.Flatten(), nn.Dropout(), nn.Linear(32, outputs)
        )

    def forward(self, x):
        return self.rest(self.frozen(x))


def test_a_readers_network_follows_the_seed_and_leaves_torchs_generator_alone():
    state, agent = torch.get_rng_state(), QUICK.but(network=Busy, clip_norm=1.0)
    first, again = (deep.train(envs.catch(), agent, steps=200, runs=2, snapshots=[0]) for _ in "ab")
    screen = first.watch()[0]
    assert np.array_equal(first.q(screen), again.q(screen))
    assert not np.allclose(*first.at(0).q(screen)) and torch.equal(state, torch.get_rng_state())
    assert np.array_equal(first.weights[0]["weights.0"], first.weights[200]["weights.0"])


@pytest.mark.parametrize("loss", [nn.functional.huber_loss, nn.HuberLoss(reduction="none")])
def test_a_readers_loss_equals_the_built_in_one(loss):
    assert deep.probe(QUICK.but(loss=loss)) == pytest.approx(deep.probe(QUICK.but(loss="huber")))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"network": lambda: nn.Linear(4, 3)}, r"must give \(3, 2\)"),
        ({"network": nn.Linear(5, 2)}, r"failed on a batch of shape \(3, 4\)"),
        ({"network": two_layers, "dueling": True}, "dueling shapes the built-in network"),
        ({"loss": nn.functional.mse_loss, "prioritized": True}, "must not take their mean"),
        ({"loss": lambda values, targets: values[:, None] - targets}, "a number for each step"),
        ({"loss": lambda values, targets: targets}, "must depend on the values"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_network_or_loss_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        deep.train(envs.cartpole(), QUICK.but(**changes), steps=200)


def test_a_new_agent_is_new_parts_in_the_same_loop():
    """One part keeps a memory through each episode, and another adds a term to the loss."""
    ages = []

    class Remembering(EpsilonGreedy):
        age = 0

        def observe(self, step):
            ages.append(self.age)
            self.age = 0 if step.terminated[0] or step.truncated[0] else self.age + 1

    class Shrinking(DQNLearner):
        def losses(self, batch):
            losses, surprise = super().losses(batch)
            return losses + self.values(batch.observations).square().mean(dim=(1, 2)), surprise

    @dataclass(frozen=True)
    class Mine(deep.DQN):
        def make_exploration(self, learner, rngs):
            return Remembering(learner.array_values, self.epsilon, rngs)

        def make_learner(self, network, noise):
            return Shrinking(network, self, noise, self.target_every)

    agents = deep.train(envs.loop(0, time_limit=3), Mine(gamma=0, warmup=99), steps=2000)
    assert ages[:5] == [0, 1, 2, 0, 1] and agents.q(0).item() == pytest.approx(0.5, abs=0.01)


def test_loaded_snapshots_are_in_order(tmp_path):
    deep.train(envs.cartpole(), QUICK, steps=1000, snapshots=[90, 200]).save(tmp_path / "agents")
    assert list(deep.load(tmp_path / "agents").weights) == [90, 200, 1000]
