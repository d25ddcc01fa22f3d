"""Changing any setting of any agent, from any of several bases, changes training or is refused."""

import inspect
from dataclasses import fields

import gymnasium as gym
import numpy as np
import pytest
from torch import nn

from tdbook import deep, envs

SIZES = dict(hidden=(8,), warmup=24, batch=4, buffer=60, update_every=8)
SEQUENCES = dict(SIZES, envs=2, length=4, burn_in=2, memory=2, target_every=16)
SEQUENCES |= dict(epsilon_start=0.1, exploration=1.0)
BASES = {
    "dqn": deep.DQN(**SIZES, target_every=16, learning_rate=0.1),
    "bare dqn": deep.DQN(**SIZES, target_every=None, n_step=1, epsilon_end=1.0).but(replay=False),
    "rainbow": deep.rainbow((-99, 99), **SIZES, target_every=16, reset_every=4, gamma_start=0.5),
    "pqn": deep.PQN(hidden=(8,), envs=2, rollout=8, epochs=1, minibatches=2),
    "bare pqn": deep.PQN(hidden=(8,), envs=8, rollout=1, epochs=1, minibatches=2),
    "bbf": deep.BBF(**SIZES, updates=1, reset_every=4, jumps=2, anneal=3),
    "agent57": deep.Agent57(**SEQUENCES),
    "meme": deep.MEME(**SEQUENCES, learning_rate=0.1),
    "bare meme": deep.MEME(
        **SEQUENCES | dict(target_every=None), betas=(0,), normalize=False, learning_rate=0.1
    ),
}

# For each setting that is not a switch, a value that no base has.
OTHER = dict(
    gamma=0.9,
    envs=4,
    hidden=(6,),
    optimizer=deep.Optimizer("Adam", eps=0.1),
    learning_rate=0.02,
    clip_norm=1e-6,
    epsilon_start=0.7,
    epsilon_end=0.6,
    exploration=0.05,
    convolutions=((2, 2, 1),),
    experts=2,
    slots=3,
    network=lambda inputs, outputs: nn.Linear(inputs, outputs),
    loss="huber",
    value_range=(-90, 90),
    atoms=11,
    buffer=16,
    batch=8,
    warmup=40,
    update_every=4,
    updates=2,
    priority_power=0.2,
    correction_start=0.1,
    n_step=2,
    reset_every=3,
    reset_keep=0.9,
    n_step_start=6,
    gamma_start=0.3,
    anneal=2,
    target_every=40,
    rollout=4,
    lam=0.3,
    epochs=2,
    minibatches=4,
    width=2,
    prediction=1.0,
    jumps=3,
    target_rate=0.5,
    weight_decay=0.5,
    shift=1,
    memory=3,
    length=6,
    burn_in=1,
    betas=(0.0, 1.0),
    gamma_curious=0.2,
    window=2,
    arm_epsilon=0.0,
    target_epsilon=0.5,
    trust=1e-4,
    kappa=5.0,
    least_scale=9.0,
)


class Restless(gym.Env):
    """Short episodes that end in both ways, with rewards of either sign and well over 1."""

    observation_space = gym.spaces.Box(-9, 9, (2,))
    action_space = gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.uniform(1, 5, 2), {}

    def step(self, action):
        luck = self.np_random.random()
        return self.reset()[0], 6 * action * (luck - 0.5) - 1, luck < 0.1, luck > 0.9, {}


def outcome(agent):
    agents = deep.train(Restless, agent, steps=160)
    return agents.q(np.ones(2)).tolist()


@pytest.mark.parametrize("base", BASES)
def test_each_setting_has_an_effect_or_is_refused(base):
    agent, ignored = BASES[base], []
    usual = outcome(agent)
    for name in (field.name for field in fields(agent)):
        value = getattr(agent, name)
        try:
            changed = agent.but(**{name: not value if isinstance(value, bool) else OTHER[name]})
            assert changed != agent, name
            if name == "clip_returns":  # whose effect is to allow what is otherwise refused
                assert outcome(changed.but(value_range=(0, 1)))
            elif outcome(changed) == usual:
                ignored.append(name)
        except ValueError as refusal:
            assert name in str(refusal)
    assert not ignored


def test_a_setting_that_is_only_inherited_waits_until_it_has_a_use():
    single = deep.DQN(double=False)
    assert single.but(target_every=None).but(target_every=100) == single.but(target_every=100)
    with pytest.raises(ValueError, match="double has no effect without a target network"):
        deep.DQN(double=False, target_every=None)


SMALL = deep.DQN(hidden=(8,), warmup=24, batch=4)
FIRST = deep.train(envs.cartpole(), SMALL, steps=400)
POLES = envs.cartpole(), envs.cartpole(time_limit=5)
TRAINING = dict(env=POLES, steps=(40, 48), runs=(None, 2), seed=(0, 1), initial=(None, FIRST))
TESTING = dict(max_steps=(None, 3), seed=(None, 1), epsilon=(None, 1.0))
CALLS = {
    deep.train: dict(TRAINING, agent=(SMALL, SMALL.but(gamma=0.5)), snapshots=((), [9])),
    deep.compare: dict(TRAINING, agents=({0: SMALL}, {1: SMALL}), snapshots=((), [9])),
    deep.tune: dict(
        TRAINING,
        steps=(99, 199),
        agent=(SMALL, SMALL.but(epsilon_end=1.0)),
        grid=({"gamma": [0.5]}, {"gamma": [0.6]}),
        measure=(lambda agents: agents.score, lambda agents: -agents.score),
        runs=(2, 3),
    ),
    deep.probe: dict(agent=(SMALL, SMALL.but(gamma=0.5)), env=(None, envs.catch())),
    deep.count_weights: dict(env=(POLES[0], envs.catch()), agent=(SMALL, deep.DQN())),
    deep.random_returns: dict(env=POLES, episodes=(5, 6), seed=(0, 1)),
    deep.rainbow: dict(value_range=((0, 1), (0, 2)), base=(None, SMALL)),
    FIRST.evaluate: dict(TESTING, episodes=(9, 8), env=POLES),
    FIRST.play: dict(TESTING, episodes=(9, 8), env=POLES),
    FIRST.watch: dict(TESTING, run=(0, 1)),
}
# These leave a result as it is, and have tests of their own.
ELSEWHERE = {"progress", "device", "checkpoint", "checkpoint_every", "resume", "changes"}


def shown(result):
    if isinstance(result, dict):
        return {name: shown(part) for name, part in result.items()}
    if isinstance(result, deep.Agents):
        return [*result.weights], result.q(np.ones(4)).tolist()
    with np.printoptions(threshold=10**6):
        return repr(result)


def test_every_public_function_is_among_the_calls():
    public = {getattr(deep, name) for name in deep.__all__}
    assert set(filter(inspect.isfunction, public)) - set(CALLS) == {deep.load}


@pytest.mark.parametrize("function", CALLS, ids=lambda function: function.__name__)
def test_each_argument_has_an_effect_or_is_refused(function):
    cases = CALLS[function]
    usual = {name: first for name, (first, _) in cases.items()}
    result = shown(function(**usual))
    for name in inspect.signature(function).parameters.keys() - ELSEWHERE:
        try:
            assert shown(function(**usual | {name: cases[name][1]})) != result, name
        except ValueError as refusal:
            assert name in str(refusal)
