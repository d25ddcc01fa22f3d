import signal
import subprocess
import sys
import time
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from torch import nn

from tdbook import deep, envs
from tdbook.deep.training.loop import Training

SMALL = deep.DQN(hidden=(16,), batch=16, warmup=50, target_every=30, buffer=150)
SEQUENCES = dict(envs=4, length=6, burn_in=2, warmup=60, buffer=150, update_every=16)
RARELY_PAYS = envs.FiniteMDP([(0, 0, 0.996, 0, 0), (0, 0, 0.004, 0, 50)], start=0)


def with_dropout(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 8), nn.Dropout(), nn.Linear(8, outputs))


def interrupted(monkeypatch, step, *arguments, **options):
    """Press Ctrl-C at a step, call again, and give the agents and the step that it resumed at."""
    real, taken = Training._take_step, []

    def take_step(self):
        taken.append(self.step)
        if self.step == step and taken.count(step) == 1:
            raise KeyboardInterrupt
        real(self)

    monkeypatch.setattr(Training, "_take_step", take_step)
    with pytest.raises(KeyboardInterrupt):
        deep.train(*arguments, **options)
    return deep.train(*arguments, **options, resume=True), taken[taken.index(step) + 1]


def same(a, b):
    pairs = [(a.weights[s][name], b.weights[s][name]) for s in a.weights for name in a.weights[s]]
    pairs += [
        (x, vars(b.history)[name]) for name, x in vars(a.history).items() if name != "seconds"
    ]
    return a.updates == b.updates and all(np.array_equal(*p, equal_nan=True) for p in pairs)


@pytest.mark.parametrize(
    ("env", "agent"),
    [
        (envs.cartpole(), SMALL.but(buffer=9999)),
        (envs.catch(), deep.rainbow((-1, 1), SMALL, atoms=11, reset_every=25, n_step_start=5)),
        (envs.maximization_bias(3), SMALL.but(target_every=None)),
        (RARELY_PAYS, SMALL),
        (envs.gridworld("S..G", slip=0.3), deep.PQN(envs=4, rollout=7, minibatches=2)),
        (envs.cartpole(), SMALL.but(hidden=(128,), network=with_dropout)),
        (envs.catch(), SMALL.but(envs=4, prioritized=True, centre_images=True)),
        (envs.cartpole(), SMALL.but(optimizer=deep.Optimizer("RMSprop", centered=True))),
        (envs.cartpole(), deep.Agent57(**SEQUENCES)),
        (envs.maximization_bias(3), deep.MEME(**SEQUENCES)),
        (envs.catch(), deep.BBF(warmup=50, batch=4, update_every=8, reset_every=30, buffer=150)),
    ],
    ids=lambda part: type(part).__name__,
)
def test_a_resumed_run_ends_as_an_unbroken_one(env, agent, tmp_path, monkeypatch):
    options = {"steps": 400, "runs": 2, "snapshots": [100, 300]}
    unbroken = deep.train(env, agent, **options)
    saving = {"checkpoint": tmp_path, "checkpoint_every": 100}
    resumed, step = interrupted(monkeypatch, 260, env, agent, **options, **saving)
    assert step == 200 and same(resumed, unbroken)
    assert same(deep.train(env, agent, **options, **saving, resume=True), unbroken)


@pytest.mark.parametrize(
    "agent",
    [SMALL, deep.PQN(envs=4, rollout=7), deep.Agent57(**SEQUENCES, learning_rate=0.01)],
    ids=["dqn", "pqn", "agent57"],
)
def test_a_gymnasium_run_goes_on_learning_with_new_episodes(counter, agent, tmp_path, monkeypatch):
    def make():
        return gym.wrappers.NormalizeObservation(counter(length=7))

    options = {"steps": 1200, "checkpoint": tmp_path, "checkpoint_every": 100}
    agents, step = interrupted(monkeypatch, 1160, make, agent.but(gamma=0.5), **options)
    assert step == 1100 and agents.history.total.max() == 7 and agents.evaluate(1) == 7
    assert agents.weights[1200]["env.0.count"] > 1200 / agent.envs


def test_a_killed_program_resumes(tmp_path):
    call = "deep.train(envs.cartpole(), deep.DQN(loss=lambda q, u: (q - u) ** 2), steps=9000"
    saving = f", checkpoint={str(tmp_path)!r}, checkpoint_every=300, resume=True)"
    process = subprocess.Popen(
        [sys.executable, "-c", f"from tdbook import deep, envs; {call}{saving}"]
    )
    while process.poll() is None and not any(tmp_path.glob("runs-*.npz")):
        time.sleep(0.01)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    assert same(eval(call + saving), eval(call + ")"))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".lock"}


def test_a_folder_that_holds_a_training_is_refused_unless_resuming_is_asked_for(counter, tmp_path):
    pays = [1.0]
    call = partial(deep.train, lambda: counter(pay=pays[0]), SMALL, steps=100, checkpoint=tmp_path)
    call()
    before, pays[0] = contents(tmp_path), -5.0
    with pytest.raises(FileExistsError, match="resume=True"):
        call()
    assert contents(tmp_path) == before


def test_a_checkpoint_of_other_training_or_a_damaged_one_is_named_and_kept(tmp_path):
    class Mine(deep.DQN):
        pass

    usual = dict(env=envs.cartpole(), agent=SMALL, steps=100, checkpoint=tmp_path, resume=True)
    deep.train(**usual)
    before = contents(tmp_path)
    for change, message in [
        ({"steps": 90}, "steps was 100, and can only be raised"),
        ({"agent": SMALL.but(gamma=0.5)}, "gamma was 0.99, and is now 0.5"),
        ({"agent": SMALL.but(optimizer=deep.Optimizer("Adam", eps=0.1))}, "optimizer was"),
        ({"agent": SMALL.but(loss=nn.functional.mse_loss)}, "loss was squared"),
        ({"agent": Mine(**SMALL.as_dict())}, "class was DQN, and is now Mine"),
        ({"env": envs.cartpole(time_limit=9)}, "env was"),
        ({"steps": 200, "snapshots": [60]}, "passed step 60"),
    ]:
        with pytest.raises(ValueError, match=message):
            deep.train(**usual | change)
    assert contents(tmp_path) == before
    (file,) = tmp_path.glob("*.npz")
    file.write_bytes(file.read_bytes()[:999])
    with pytest.raises(ValueError, match="is damaged"):
        deep.train(**usual)


def test_the_remedy_for_a_damaged_request_works_and_a_wrong_call_then_spoils_nothing(tmp_path):
    call = partial(deep.train, envs.cartpole(), steps=100, checkpoint=tmp_path, resume=True)
    first, request = call(SMALL), tmp_path / "training.json"
    request.write_text(request.read_text()[:99])
    with pytest.raises(ValueError, match="is damaged.*Delete the file"):
        call(SMALL)
    request.unlink()
    with pytest.raises(ValueError, match="gamma was 0.99"):
        call(SMALL.but(gamma=0.1))
    assert same(call(SMALL), first) and call(SMALL, steps=200).steps == 200


FLAT = dict(decay=False, epsilon_start=0.3, epsilon_end=0.3, scale_rewards=False)


@pytest.mark.parametrize(
    "agent",
    [
        SMALL.but(buffer=9999, n_step=3, **FLAT),
        SMALL.but(buffer=9999, prioritized=True, correction_start=1.0, envs=2, **FLAT),
        SMALL.but(**FLAT),
        deep.PQN(envs=4, rollout=7, **FLAT),
        deep.Agent57(**SEQUENCES | dict(buffer=9999, correction_start=1.0), **FLAT),
    ],
    ids=["dqn", "priorities", "full buffer", "pqn", "agent57"],
)
def test_with_flat_schedules_more_steps_end_as_one_longer_training(agent, tmp_path):
    call = partial(deep.train, envs.maximization_bias(3), agent, runs=2, snapshots=[100])
    call(steps=200, checkpoint=tmp_path)
    longer, whole = call(steps=800, checkpoint=tmp_path, resume=True), call(steps=800)
    assert np.array_equal(longer.q([0, 1]), whole.q([0, 1])) and list(longer.weights) == [100, 800]
    assert longer.to_frame().equals(whole.to_frame())
    assert longer.history.loss == pytest.approx(whole.history.loss, nan_ok=True)
    assert longer.history.seconds.shape == (2, 40) and np.diff(longer.history.seconds).min() >= 0


def test_saved_weights_cannot_enter_another_network_of_their_shape(counter, tmp_path):
    def layers(activation):
        return nn.Sequential(nn.Linear(1, 4), activation, nn.Linear(4, 2))

    deep.train(counter, deep.DQN(warmup=9, network=layers(nn.Tanh())), steps=20).save(
        tmp_path / "a"
    )
    with pytest.raises(ValueError, match="saved one had Sequential Linear Tanh Linear"):
        deep.load(tmp_path / "a", network=layers(nn.ReLU()))


def test_another_id_is_refused_however_it_is_made(tmp_path):
    options = dict(steps=60, checkpoint=tmp_path, resume=True)
    deep.train(gym.make("CartPole-v1"), SMALL, **options)
    with pytest.raises(ValueError, match="id was CartPole-v1, and is now CartPole-v0"):
        deep.train(lambda: gym.make("CartPole-v0"), SMALL, **options)
    with pytest.raises(ValueError, match="resume=True"):
        deep.load(tmp_path)


def test_other_initial_weights_are_refused(tmp_path):
    one, other = (deep.train(envs.cartpole(), SMALL, steps=60, seed=seed) for seed in (0, 1))
    call = partial(deep.train, envs.cartpole(), steps=60, checkpoint=tmp_path, resume=True)
    assert same(call(initial=one), call(initial=one))
    with pytest.raises(ValueError, match="digest of initial was"):
        call(initial=other)
