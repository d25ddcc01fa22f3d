"""What earlier releases stored opens whole. They wrote these files: never do so again."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from torch import nn

from tdbook import deep, envs

FOLDER = Path(__file__).with_name("released")
VALUES = json.loads((FOLDER / "values.json").read_text())


def own(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 4), nn.Tanh(), nn.Linear(4, outputs))


class Shades(gym.Env):
    """Its floats were then kept as bytes."""

    observation_space = gym.spaces.Box(0, 1, (1, 3, 3))
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return np.full((1, 3, 3), 0.3, np.float32), {}

    def step(self, action):
        return self.reset()[0], 2.0 * action, True, False, {}


TASKS = {
    "dqn": envs.cartpole(noise=1),
    "rainbow": envs.catch(),
    "pqn": envs.maximization_bias(3),
    "agent57": envs.cartpole(),
    "meme": envs.maximization_bias(3),
    "bbf": envs.cartpole(),
    "own": envs.cartpole(),
    "shades": Shades,
}


def saved(name):
    functions = {"network": own} if name == "own" else {}
    return deep.load(FOLDER / f"format-2-{name}.safetensors", TASKS[name], **functions)


def values(agents, name):
    q = agents.q(VALUES[name]["seen"])
    return q[np.isfinite(q)]


def test_agents_of_format_1():
    agents = deep.load(FOLDER / "format-1.safetensors")
    then = dict(cut_traces=False, clip_returns=True, hidden=(4,), atoms=3, batch=8, warmup=50)
    assert agents.settings == deep.rainbow(
        (0, 10), deep.DQN(scale_rewards=False, target_every=100, learning_rate=0.01), **then
    )
    assert (agents.steps, agents.seed, agents.updates) == (100, 3, 13)
    assert agents.returns[0].tolist() == [11, 9, 10, 10, 10, 9, 10, 10, 10, 10]
    assert agents.q(np.ones(4)).ravel() == pytest.approx([9.7515, 9.919], abs=1e-4)
    assert agents.at(60).q(np.ones(4)).ravel() == pytest.approx([9.8271, 9.9621], abs=1e-4)
    assert agents.evaluate(1).shape == (1, 1) and agents.train(60).earlier_steps == 100


def test_experts_of_format_1_have_one_slot_each():
    agents = deep.load(FOLDER / "format-1-experts.safetensors")
    assert agents.settings.slots == 1
    assert agents.q([0.1, 0.2, -0.1, 0.3])[0, 0] == pytest.approx([0.34700513, 0.1022994], rel=1e-5)


@pytest.mark.parametrize("name", TASKS)
def test_agents_of_format_2_play_and_survive_saving_again(name, tmp_path):
    agents = saved(name)
    assert values(agents, name) == pytest.approx(VALUES[name]["saved"], rel=1e-5, abs=1e-6)
    assert agents.evaluate(1).shape == (2, 1) and list(agents.weights) == [100, 200]
    agents.save(tmp_path / "again")
    again = deep.load(tmp_path / "again", agents.env, network=own if name == "own" else None)
    assert again.settings == agents.settings
    assert np.array_equal(values(again, name), values(agents, name))


@pytest.mark.parametrize("name", TASKS)
def test_a_checkpoint_of_format_1_ends_as_its_release_ended_it_or_goes_further(name, tmp_path):
    options = dict(runs=2, snapshots=[100], resume=True)
    results = {}
    for steps in (200, 400):
        folder = shutil.copytree(FOLDER / f"checkpoint-1-{name}", tmp_path / str(steps))
        agent = saved(name).settings
        results[steps] = deep.train(TASKS[name], agent, steps=steps, checkpoint=folder, **options)
    assert values(results[200], name) == pytest.approx(VALUES[name]["resumed"], rel=1e-3, abs=1e-4)
    assert len(results[200].history.total) == VALUES[name]["episodes"]
    assert results[400].updates > results[200].updates
    assert np.array_equal(*(values(agents.at(100), name) for agents in results.values()))


def test_resuming_under_todays_defaults_names_what_to_pass(tmp_path):
    folder = shutil.copytree(FOLDER / "checkpoint-1-pqn", tmp_path / "copy")
    agent = deep.PQN(hidden=(4,), envs=4, rollout=7, minibatches=2)
    with pytest.raises(ValueError, match="scale_rewards was False.*cut_traces was False"):
        deep.train(TASKS["pqn"], agent, steps=200, runs=2, checkpoint=folder, resume=True)
