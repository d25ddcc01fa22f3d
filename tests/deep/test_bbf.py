import gymnasium as gym
import numpy as np
import pytest
import torch

from tdbook import deep, envs, exact
from tdbook.deep.bbf.learner import self_prediction
from tdbook.deep.bbf.replay import shift
from tdbook.deep.randomness import Draws
from tdbook.deep.tasks.problems import describe
from tdbook.deep.training.loop import Training, TrainingJob
from tdbook.envs import FiniteMDP, Outcome

QUICK = deep.BBF(warmup=40, batch=8, updates=1, hidden=(16,))


def trained(env, agent, steps):
    training = Training(
        TrainingJob(env, describe(env), agent, steps, range(1), 0, dtype=torch.float64)
    )
    training.run()
    return training


class Dot(gym.Env):
    observation_space = gym.spaces.Box(0, 255, (1, 40, 40), np.uint8)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        screen = np.zeros((1, 40, 40), np.uint8)
        screen[0, 20, 20] = 255
        return screen, {}

    def step(self, action):
        return self.reset()[0], 1.0, False, False, {}


def slots(experience, count):
    """For one run, so many of each copy's, as a batch."""
    drawn = experience.buffer.draw(experience.rngs, count)
    experience.rows, experience.priorities = experience.buffer.rows.repeat(count)[None], None
    return drawn.reshape(1, -1)


def test_self_prediction_by_hand():
    predicted = torch.tensor([[[[3.0, 0], [0, 2], [-1, 0], [-1, 0]]]])
    actual, real = torch.tensor([[[[1.0, 0]] * 4]]), torch.tensor([[[True, True, True, False]]])
    assert self_prediction(predicted, actual, real).item() == pytest.approx((0 + 2 + 4) / 4)


def test_a_shift_repeats_the_edges():
    screen = np.arange(9).reshape(1, 1, 3, 3)
    assert shift(screen, np.array([[1, -1]]), 2)[0, 0].tolist() == [[1, 2, 2], [1, 2, 2], [4, 5, 5]]


def test_only_large_screens_are_shifted_and_each_on_its_own():
    experience = trained(Dot, QUICK, 42).experience
    batch = experience.batch(slots(experience, 400), 0)
    for screens in (batch.observations, batch.next_observations, batch.future.observations):
        assert set(screens.nonzero()[:, -2:].ravel().tolist()) == set(range(16, 25))
    assert not torch.equal(batch.observations, batch.next_observations)
    experience = trained(envs.catch(), QUICK, 42).experience
    drawn = slots(experience, 8)
    stored = experience.buffer.observations(experience.rows, drawn)
    assert np.array_equal(experience.batch(drawn, 0).observations, stored)


def test_a_future_follows_its_step_and_stops_with_the_episode():
    rows = [Outcome(s, a, 1, 2 * (s // 2 + 1) + a, 0) for s in range(14) for a in (0, 1)]
    ladder = FiniteMDP([*rows, *(Outcome(s, 0, 1, 0, 0, True) for s in (14, 15))], 0, time_limit=7)
    experience = trained(ladder, QUICK.but(envs=2, buffer=60, update_every=50), 16 * 7).experience
    batch = experience.batch(slots(experience, 100), 0)
    actions, seen, real = batch.future
    rungs = batch.observations // 2 + torch.arange(1, 6)
    assert torch.equal(real, rungs <= 7) and torch.equal(actions[..., 0], batch.actions)
    assert torch.equal(seen[..., 0][real], (2 * rungs + actions)[real])


def test_an_update_is_adamw_and_the_target_trails_it():
    network = QUICK.make_network(Draws(0, range(1), 0), describe(envs.catch())).double()
    learner = QUICK.make_learner(network, None)
    start = {name: w.detach().clone() for name, w in network.named_parameters()}
    twins = {name: w.clone().requires_grad_() for name, w in start.items()}
    for name, twin in twins.items():
        twin.grad = torch.randn_like(twin)
        torch.optim.AdamW([twin], 0.01, weight_decay=0.1 * ("bias" not in name)).step()
    learner.descend([twin.grad for twin in twins.values()], 0.01)
    for name, trailing in learner.acting.named_parameters():
        assert torch.allclose(network.get_parameter(name), twins[name])
        assert torch.allclose(trailing, 0.995 * start[name] + 0.005 * twins[name])


def test_a_reset_halves_the_encoder_and_model_and_redraws_the_rest():
    old, network, fresh = (
        QUICK.make_network(Draws(seed, range(1), 0), describe(envs.catch())) for seed in (0, 0, 1)
    )
    QUICK.make_learner(network, None).reset(fresh, 0.5)
    for name, weights in network.named_parameters():
        kept = 0.5 * name.startswith(("stages", "model"))
        wanted = kept * old.get_parameter(name) + (1 - kept) * fresh.get_parameter(name)
        assert torch.allclose(weights, wanted)


@pytest.mark.parametrize("env", [envs.catch(), envs.cartpole()], ids=str)
def test_stacked_runs_do_not_mix(env):
    alone, stacked = (deep.train(env, QUICK, steps=50, runs=runs) for runs in (1, 3))
    seen = alone.watch()[:2]
    assert stacked.q(seen)[0] == pytest.approx(alone.q(seen)[0], abs=1e-4)


def test_width_multiplies_the_channels():
    network = deep.BBF(width=4).make_network(Draws(0, range(1), 0), describe(Dot))
    assert [len(stage.entry.bias[0]) for stage in network.stages] == [64, 128, 128]


def test_it_learns_the_corridors_values_and_survives_saving(tmp_path):
    corridor, agent = envs.corridor(), QUICK.but(gamma=0.9, n_step=1, n_step_start=None, jumps=2)
    agent = agent.but(epsilon_end=1.0, learning_rate=0.003, decay=True, target_rate=0.05)
    deep.train(corridor, agent, steps=900).save(tmp_path / "agents")
    agents, live = deep.load(tmp_path / "agents", corridor), np.flatnonzero(corridor.live)
    wanted = exact.optimal_q(corridor, 0.9)[live]
    assert agents.settings == agent
    assert agents.q([corridor.states[s] for s in live])[0] == pytest.approx(wanted, abs=0.3)
