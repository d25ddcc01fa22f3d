import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from tdbook import deep, envs, exact
from tdbook._core.fingerprints import LIBRARY
from tdbook.book.studies import training_sources
from tdbook.deep.dqn import DQNLearner
from tdbook.deep.history import episodes_of
from tdbook.deep.targets import TargetNetwork

SMALL = deep.DQN(hidden=(32,), batch=32, warmup=100, target_every=20)
BINS = dict(atoms=21, value_range=(0, 10))
VARIANTS = {
    "dqn": SMALL.but(n_step=1),
    "rainbow": deep.rainbow((0, 10), SMALL, atoms=21, n_step=1, epsilon_start=0.5, epsilon_end=0.5),
    "hl_gauss": SMALL.but(n_step=1, loss="hl_gauss", **BINS),
    "experts": SMALL.but(n_step=1, experts=2),
    "resets": SMALL.but(
        n_step=1, updates=2, reset_every=700, n_step_start=5, gamma_start=0.5, anneal=100
    ),
    "pqn": deep.PQN(hidden=(32,), lam=0, envs=4, rollout=8),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_each_variant_learns_the_corridors_exact_values(name):
    agent = VARIANTS[name].but(gamma=0.9, epsilon_end=0.5)
    q = deep.train(envs.corridor(), agent, steps=4000, runs=2).q([0, 1, 2])
    assert np.allclose(q, exact.optimal_q(envs.corridor(), gamma=0.9)[:3], atol=0.3)


@pytest.mark.parametrize("name", ["dqn", "pqn"])
@pytest.mark.parametrize(("right", "value"), [(True, 5), (False, 1 / (1 - 0.8 * 0.5))])
def test_time_limits_are_bootstrapped_unless_told_otherwise(name, right, value):
    agent = VARIANTS[name].but(gamma=0.8, bootstrap_time_limits=right)
    agents = deep.train(envs.loop(0, time_limit=2), agent, steps=3000)
    assert agents.q([0]).item() == pytest.approx(value, abs=0.15)
    assert np.allclose(agents.play(3)[:2], [[[2] * 3], [[1.8] * 3]])


@pytest.mark.parametrize("runs", [1, 4])
def test_intervals_do_not_change_with_the_number_of_runs(runs, monkeypatch):
    copies, updates, target = [], [], DQNLearner.targets
    monkeypatch.setattr(DQNLearner, "targets", lambda *given: updates.append(1) or target(*given))
    monkeypatch.setattr(TargetNetwork, "refresh", lambda self: copies.append(len(updates)))
    assert deep.train(envs.cartpole(), deep.CHAPTER_DQN, steps=2000, runs=runs).updates == 250
    assert copies == [0, 0, 125, 250]


def test_a_runs_randomness_does_not_depend_on_the_number_of_runs():
    few, many = (deep.train(envs.cartpole(), SMALL, steps=150, runs=runs) for runs in (2, 5))
    assert np.allclose(few.q(np.ones(4)), many.q(np.ones(4))[:2], atol=1e-3)
    assert np.array_equal(few.returns[1], many.returns[1])
    assert not np.allclose(many.q(np.ones(4))[0], many.q(np.ones(4))[1], atol=1e-3)


def test_episodes_are_told_apart():
    rewards, ended = np.array([[1, 10], [2, 20], [3, 30]]), np.array([[1, 0], [0, 1], [1, 0]], bool)
    assert np.array_equal(
        episodes_of(rewards, ended, range(4, 6)), [[4, 4, 5], [1, 3, 2], [1, 5, 30]]
    )


def test_the_defaults_learn_the_cartpole_and_catch():
    assert deep.train(envs.cartpole(), steps=10_000, runs=8).evaluate(5).mean() > 170
    assert (
        deep.train(envs.catch(), SMALL.but(gamma=0.9), steps=8000, runs=2).evaluate(100).mean()
        > 0.4
    )


@pytest.mark.parametrize("agent", [SMALL, VARIANTS["pqn"]], ids=["dqn", "pqn"])
@pytest.mark.parametrize("shape", [(3,), (5, 5), (8, 6, 3), (2, 7, 7)])
def test_vectors_and_images_train(counter, shape, agent):
    agents = deep.train(
        lambda: counter(shape=shape, dtype=np.uint8), agent.but(gamma=0.5), steps=600
    )
    assert agents.space.shape == {(5, 5): (1, 5, 5), (8, 6, 3): (3, 8, 6)}.get(shape, shape)
    assert agents.evaluate(2).tolist() == [[5, 5]]


@pytest.mark.parametrize("name", ["Acrobot-v1", "FrozenLake-v1", "Blackjack-v1"])
def test_gymnasium_ids_train_save_and_load(name, tmp_path):
    agents = deep.train(
        name, VARIANTS["rainbow"].but(clip_returns=True), steps=600, runs=2, snapshots=[200]
    )
    agents.save(tmp_path / "agents.safetensors")
    loaded = deep.load(tmp_path / "agents.safetensors")
    assert loaded.settings == agents.settings and loaded.to_frame().equals(agents.to_frame())
    assert np.array_equal(loaded.at(200).play(1), agents.at(200).play(1))


def test_an_id_that_the_reader_registered_trains_in_other_processes(counter, monkeypatch):
    monkeypatch.setenv("TDBOOK_WORKERS", "2")
    gym.register("Counter-v0", lambda: counter(length=99), max_episode_steps=3)
    both = deep.compare("Counter-v0", {"one": SMALL, "two": SMALL}, steps=150)
    assert len(both["two"].returns[0]) == 50


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "junk").write_bytes(b"\x80\x04 not agents")
    with pytest.raises(ValueError, match="junk is damaged"):
        deep.load(tmp_path / "junk")


def test_pong_runs_with_the_nature_network():
    pytest.importorskip("ale_py")
    agents = deep.train("ALE/Pong-v5", deep.ATARI_DQN.but(warmup=40), steps=80, snapshots=[0])
    screen = np.full((4, 84, 84), 99)
    assert agents.space.stacked_shape == screen.shape and agents.updates == 10
    assert not np.allclose(agents.q(screen), agents.at(0).q(screen))


@pytest.mark.parametrize("agent", [SMALL, VARIANTS["pqn"]], ids=["dqn", "pqn"])
def test_bad_input_is_named(counter, agent):
    shared = gym.make("CartPole-v1")
    for env, options, message in [
        ("Pendulum-v1", {}, "discrete actions"),
        ("NoSuchThing-v0", {}, "unknown Gymnasium id 'NoSuchThing-v0'"),
        (lambda: counter(scale=np.nan), {}, "NaN or infinite observation"),
        (lambda: counter(pay=np.nan), {}, "NaN or infinite reward"),
        (lambda: counter(pay=1e30), {}, "the loss is NaN or infinite in run 0"),
        (7, {}, "a function or class that makes"),
        (lambda: shared, {"runs": 2}, "a new environment"),
        ("CartPole-v1", {"runs": 0}, "runs"),
        ("CartPole-v1", {"steps": 5}, "never updates"),
        ("CartPole-v1", {"device": "abacus"}, "device 'abacus'"),
    ]:
        with pytest.raises((ValueError, TypeError, FloatingPointError), match=message):
            deep.train(env, agent, **{"steps": 300, **options})


def test_a_buffer_larger_than_memory_is_refused():
    with pytest.raises(MemoryError, match="replay buffers"):
        deep.train(envs.cartpole(), deep.DQN(buffer=10**13), steps=10**13)


@pytest.mark.parametrize(
    "bad",
    [
        {"gamma": 2},
        {"epsilon_end": np.nan},
        {"learning_rate": 0},
        {"n_step": 0},
        {"hidden": 64},
        {"loss": "c51"},
        {"value_range": (1, 1)},
        {"target_every": 0},
        {"buffer": 3},
        {"double": "no"},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(bad):
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        deep.DQN(**bad)


def test_a_probe_is_repeatable_and_sees_every_option():
    changes = [
        {},
        {"double": False},
        {"n_step": 2},
        {"dueling": True},
        {"prioritized": True},
        {"noisy": True},
        {"loss": "huber"},
        {"loss": "c51", **BINS},
        {"loss": "hl_gauss", **BINS},
        {"layer_norm": True},
        {"experts": 2},
        {"replay": False},
        {"target_every": None},
        {"reset_every": 9},
        {"gamma_start": 0.9},
        {"bootstrap_time_limits": False},
        {"scale_inputs": False},
        {"decay": False},
    ]
    probes = np.array([deep.probe(SMALL.but(**change)) for change in changes])
    assert deep.probe(SMALL) == probes[0] and (np.abs(probes[1:] / probes[0] - 1) > 1e-4).all()


def modules_loaded_by(statement):
    files = "[getattr(module, '__file__', '') for module in list(sys.modules.values())]"
    code = f"{statement}; import sys; print(*{files}, sep='\\n')"
    return [
        Path(line)
        for line in subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    ]


def test_only_deep_imports_torch():
    loaded = modules_loaded_by(
        "from tdbook import book, classroom, envs, exact, linear, plot, tabular"
    )
    assert any("tabular" in path.parts for path in loaded)
    assert not any("torch" in path.parts for path in loaded)


def test_stored_agents_depend_on_all_the_code_that_trains_them():
    loaded = {
        path for path in modules_loaded_by("import tdbook.deep") if path.is_relative_to(LIBRARY)
    }
    assert loaded - set(training_sources()) == {LIBRARY / "__init__.py"}
