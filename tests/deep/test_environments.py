"""Environments as readers really bring them."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from torch import nn

from tdbook import deep, envs
from tdbook.deep.tasks.problems import describe
from tdbook.envs.gym.factory import copier_of

QUICK = deep.DQN(hidden=(16,), batch=16, warmup=50, target_every=20, gamma=0.9)


class Pays(gym.Env):
    """One state and so many steps, in which each action pays its own amount."""

    observation_space = spaces.Discrete(1)

    def __init__(self, pays, length=1, ends=True):
        self.pays, self.length, self.ends = pays, length, ends
        self.action_space = spaces.Discrete(len(pays))

    def reset(self, *, seed=None, options=None):
        self.age = 0
        return 0, {}

    def step(self, action):
        self.age += 1
        over = self.age == self.length
        return 0, self.pays[action], over and self.ends, over and not self.ends, {}


def test_an_environment_that_is_made_trains_as_its_id_and_is_left_alone():
    made = gym.make("CartPole-v1")
    first = made.reset(seed=5)[0]
    own, by_id = (deep.train(env, QUICK, steps=200, runs=2) for env in (made, "CartPole-v1"))
    assert np.array_equal(own.evaluate(2), by_id.evaluate(2))
    assert own.to_frame().equals(by_id.to_frame())
    assert made.unwrapped.state == pytest.approx(first)


def test_a_copys_wrappers_read_the_copy_and_its_class_is_untouched():
    core, step = Pays([1.0], length=9), Pays.step
    copy = copier_of(gym.wrappers.TransformReward(core, lambda reward: reward * core.age))()
    copy.reset()
    assert [copy.step(0)[1] for _ in range(3)] == [1, 2, 3] and Pays.step is step


def test_a_copy_keeps_what_was_set_after_an_ezpickle_was_made():
    class Easy(Pays, gym.utils.EzPickle):
        def __init__(self):
            Pays.__init__(self, [1.0])
            gym.utils.EzPickle.__init__(self)

    env = Easy()
    env.length, env.pays = 7, [5.0]
    copy = copier_of(env)()
    assert (copy.length, copy.pays) == (7, [5.0])


def test_a_function_that_wraps_a_readers_id_trains_in_other_processes(monkeypatch):
    monkeypatch.setenv("TDBOOK_WORKERS", "2")
    for pay in (1.0, -5.0):  # workers live on, and must not keep the first
        gym.registry.pop("Mine-v0", None)
        gym.register("Mine-v0", lambda pay=pay: Pays([pay]))
        agents = deep.train(lambda: gym.Wrapper(gym.make("Mine-v0")), QUICK, steps=60, runs=33)
        assert set(agents.history.total) == {pay}


class Fenced(Pays):
    """Its best-paid action is illegal."""

    def __init__(self, form):
        super().__init__([1.0, 9.0, 2.0])
        self.form, self.mask = form, np.array([1, 0, 1], np.int8)
        if form == "method":
            self.action_masks = lambda: self.mask.astype(bool).tolist()
        else:
            parts = dict(observation=spaces.Discrete(1), action_mask=spaces.MultiBinary(3))
            self.observation_space = spaces.Dict(parts)

    def seen(self):
        return 0 if self.form == "method" else dict(observation=0, action_mask=self.mask)

    def reset(self, **options):
        return self.seen(), super().reset(**options)[1]

    def step(self, action):
        assert action != 1
        return self.seen(), *super().step(action)[1:]


@pytest.mark.parametrize("form", ["method", "observation"])
def test_masks_are_honoured_in_each_convention(form):
    agents = deep.train(lambda: gym.Wrapper(Fenced(form)), QUICK, steps=600)
    assert agents.evaluate(1) == 2 and agents.evaluate(30, epsilon=1).max() == 2
    seen, info = agents.environment().reset()
    assert agents.act(seen, mask=info["action_mask"] if form == "method" else None) == 2


def test_a_mask_is_found_under_a_flattening_wrapper_and_refused_under_one_that_maps_actions():
    flat = deep.train(gym.wrappers.FlattenObservation(Fenced("observation")), QUICK, steps=99)
    assert set(flat.history.total) == {1, 2}
    mapped = gym.wrappers.TransformAction(Fenced("method"), lambda a: (a + 1) % 3, None)
    with pytest.raises(ValueError, match="TransformAction changes the actions"):
        deep.train(mapped, QUICK, steps=99)


def test_the_huber_loss_learns_large_rewards_under_an_optimizer_with_a_scale():
    agent = QUICK.but(loss="huber", optimizer=deep.Optimizer("Adam", eps=0.01))
    q = deep.train(Pays([1000.0, 2000.0]), agent, steps=2000).q(0)
    assert q.ravel() == pytest.approx([1000, 2000], rel=0.01)


def test_floats_in_a_picture_keep_their_digits():
    class Faint(Pays):
        observation_space = spaces.Box(0, 1, (4, 5, 5))

        def reset(self, *, seed=None, options=None):
            gym.Env.reset(self, seed=seed)
            self.cue = self.np_random.integers(2)
            return cues[self.cue], {}

        def step(self, action):
            return cues[self.cue], float(action == self.cue), True, False, {}

    cues = np.float32([np.full((4, 5, 5), shade) for shade in (0.5, 0.5015)])
    agents = deep.train(lambda: Faint([0, 0]), QUICK.but(centre_images=True), steps=3000)
    assert agents.watch()[0].max() in cues and [agents.act(cue) for cue in cues] == [0, 1]


def test_returns_are_the_tasks_own_and_discounted_ones_are_what_q_predicts():
    def normalized():
        return gym.wrappers.NormalizeReward(Pays([1.0], length=19))

    agents = deep.train(normalized, QUICK, steps=200)
    assert agents.evaluate(2).tolist() == [[19, 19]] and set(agents.returns[0]) == {19}
    assert agents.evaluate(1, env=Pays([1.0], length=19)) == 19
    played = deep.train(Pays([7.0]), QUICK.but(clip_rewards=True), steps=600).play(1)
    assert np.ravel(played) == pytest.approx([7, 1, 1], abs=0.01)


def test_evaluation_follows_its_seed():
    agents = deep.train(envs.cartpole(), QUICK, steps=600)
    usual, same, other = (agents.evaluate(20, seed=seed) for seed in (None, 0, 1))
    assert np.array_equal(usual, same) and not np.array_equal(usual, other)


@pytest.mark.parametrize("loss", ["c51", "hl_gauss"])
@pytest.mark.parametrize(
    ("env", "fits"),
    [
        (Pays([20.0, 50.0]), False),
        (Pays([-10.01, 0.0]), False),
        (Pays([1.1], length=99), False),
        (Pays([1.1], length=3, ends=False), False),  # a time limit hides the return of 11
        (Pays([1.0], length=99), True),
        (Pays([10.0, -10.0]), True),
        (Pays([3.0], length=3), True),
    ],
)
def test_returns_outside_the_value_range_are_refused_unless_clipping_is_asked_for(env, fits, loss):
    agent = QUICK.but(loss=loss, value_range=(-10, 10))
    if not fits:
        with pytest.raises(ValueError, match=r"outside value_range=\(-10, 10\)"):
            deep.train(env, agent, steps=200)
    assert deep.train(env, agent.but(clip_returns=not fits), steps=200).updates


def test_a_network_may_use_a_layer_twice_or_tie_its_weights():
    def twice(inputs, outputs):
        layer, twin = nn.Linear(8, 8), nn.Linear(8, 8)
        twin.weight = layer.weight
        return nn.Sequential(nn.Linear(inputs, 8), layer, nn.Tanh(), layer, twin, nn.Linear(8, 2))

    agents = deep.train(Pays([1.0, 2.0]), deep.DQN(network=twice, warmup=50), steps=900, runs=2)
    assert agents.q(0)[:, 0] == pytest.approx(np.array([[1, 2]] * 2), abs=0.05)


def test_observations_that_are_not_numbers_are_refused_with_a_remedy_that_works():
    class Mission(spaces.Space):
        pass

    class Wordy(Pays):
        observation_space = spaces.Dict(place=spaces.Discrete(1), mission=Mission())

        def reset(self, **options):
            return dict(place=0, mission="go"), super().reset(**options)[1]

    with pytest.raises(ValueError, match="FilterObservation"):
        deep.train(Wordy([1]), steps=2000)
    assert describe(gym.wrappers.FilterObservation(Wordy([1]), ["place"])).shape == (1,)


@pytest.mark.parametrize("name", ["ale_py:ALE/Pong-v5", "ALE/Pong", "Pong-v4"])
def test_each_form_of_an_atari_id_is_preprocessed(name):
    pytest.importorskip("ale_py")
    assert describe(name).stacked_shape == (4, 84, 84)


@pytest.mark.parametrize("name", ["ALE/Breakout-v5", "MinAtar/Seaquest-v1"])
def test_an_agent_that_stands_still_still_gets_a_score(name):
    pytest.importorskip("ale_py" if "ALE" in name else "minatar")
    agent = QUICK.but(convolutions=((1, 8, 8),), warmup=8, buffer=20)
    agents = deep.train(name, agent, steps=12)
    for weights in agents.weights[12].values():  # so that it always takes action 0
        weights *= 0
    assert len(agents.watch()) <= 5001
