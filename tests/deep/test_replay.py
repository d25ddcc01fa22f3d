import numpy as np
import pytest
import torch

from tdbook import deep, envs
from tdbook._core.streams import streams
from tdbook.deep.agents import TrainingContext
from tdbook.deep.randomness import Draws
from tdbook.deep.tasks.copies import FrameStack, GymCopies
from tdbook.deep.tasks.problems import describe
from tdbook.deep.tasks.spaces import Space
from tdbook.envs.copies import Step


def replay_of(space, runs=1, **settings):
    agent = deep.DQN(hidden=(2,), gamma=0.5, **settings).but(batch=settings.get("envs", 1))
    agent = agent.but(cut_traces=False) if agent.n_step > 1 else agent
    learner = agent.make_learner(agent.make_network(Draws(0, range(runs), 0), space), None)
    first = np.zeros((runs * agent.envs, *space.shape), np.float32)
    context = TrainingContext(999, first, lambda each: streams(0, runs * each), None, None)
    return agent.make_experience(learner, context)


def filled(steps, slots=50, frames=1, runs=1, n=1, **settings):
    """Each step is (observation, reward, terminated, truncated). Episodes begin at 0."""
    space = Space("vector", (1,), 2, frames)
    replay = replay_of(space, runs, batch=1, buffer=slots, n_step=n, **settings)
    zeros = np.zeros((runs, 1), np.float32)
    for seen, *rest in steps:
        step = Step(zeros + seen, *(np.full(runs, x) for x in (float(rest[0]), *rest[1:])))
        replay.add(None, np.ones(runs, int), step, zeros)
    return replay


def sample(replay, count, progress=1.0):
    """A batch with so many steps of each copy."""
    runs = len(replay.rngs) // replay.agent.envs
    replay.share, replay.rows = count, replay.buffer.rows.repeat(count).reshape(runs, -1)
    drawn = (replay.priorities or replay.buffer).draw(replay.rngs, count)
    return replay.batch(drawn.reshape(runs, -1), progress)


def contents(replay):
    before, _, *rest, after = (column[0].tolist() for column in sample(replay, 500)[:6])
    return set(zip(map(tuple, before), *rest, map(tuple, after), strict=True))


def test_the_last_observation_is_stored_and_not_the_resets():
    assert contents(filled([(7, 1, False, True)])) == {((0,), 1, 0.5, False, (7,))}


def test_n_step_returns_stop_at_an_episodes_end_and_at_the_present():
    replay = filled([(1, 1, False, False), (2, 1, True, False), (3, 100, False, False)], n=3)
    assert contents(replay) == {
        ((0,), 1.5, 0.25, True, (2,)),
        ((1,), 1, 0.5, True, (2,)),
        ((0,), 100, 0.5, False, (3,)),
    }


@pytest.mark.parametrize("prioritized", [False, True])
def test_frames_are_stored_once_and_stacks_survive_wrapping(prioritized):
    steps = [(t % 5 + 1, t, False, t % 5 == 4) for t in range(43)]
    replay = filled(steps, slots=9, prioritized=prioritized, frames=3)
    assert replay.buffer.slots["frame"].shape[2] == 1
    found = contents(replay)
    for before, reward, _, _, after in found:
        age = int(reward) % 5
        assert before == (max(age - 2, 0), max(age - 1, 0), age) and after == (*before[1:], age + 1)
    assert sorted(row[1] for row in found) == list(range(43 - len(found), 43)) and len(found) >= 8


def test_sampling_follows_each_runs_own_priorities_and_reaches_the_newest():
    replay = filled([(1, 0, False, False), (2, 1, False, False)], prioritized=True, runs=2)
    assert sample(replay, 1000).rewards.mean(1).tolist() == pytest.approx([0.5, 0.5], abs=0.01)
    slots, priorities = np.array([[0, 1], [0, 1]]), replay.priorities
    priorities.update(slots, np.array([[1.0, 9], [1, 1]]), power=0.5)
    assert sample(replay, 1000).rewards.mean(1).tolist() == pytest.approx([0.75, 0.5], abs=0.01)
    assert priorities.weights(slots, 2, 1.0) == pytest.approx(np.array([[1, 1 / 3], [1, 1]]), 1e-5)
    assert priorities.top == pytest.approx([3, 1], abs=1e-5)


@pytest.mark.parametrize("prioritized", [False, True])
def test_an_interruption_adds_no_transition(prioritized):
    replay = filled([(1, 1, False, False)], n=3, prioritized=prioritized)
    replay.interrupt(np.full((1, 1), 5, np.float32))
    step = Step(np.full((1, 1), 6, np.float32), np.full(1, 2.0), *np.zeros((2, 1), bool))
    replay.add(None, np.ones(1, int), step, step.observation)
    assert contents(replay) == {((0,), 1, 0.5, False, (1,)), ((5,), 2, 0.5, False, (6,))}


def opened(make, copies):
    return GymCopies(make, describe(make), streams(0, copies))


def test_a_reset_adds_no_transition(counter):
    copies = opened(lambda: counter(length=2), 3)
    seen = [
        (copies.observation[0, 0], copies.step(np.zeros(3, int)).observation[0, 0])
        for _ in range(4)
    ]
    assert seen == [(0, 1), (1, 2), (0, 1), (1, 2)]


def test_a_stack_of_frames_does_not_mix_episodes(counter):
    copies = FrameStack(opened(lambda: counter(length=2, shape=(3, 3), dtype=np.uint8), 1), 2)
    lasts = [copies.step(np.zeros(1, int)).observation[0, :, 0, 0].tolist() for _ in range(3)]
    assert lasts == [[0, 1], [1, 2], [0, 1]]


@pytest.mark.parametrize("copies", [1, 3, 8])
@pytest.mark.parametrize("every", [1, 4, 10])
def test_copies_of_the_environment_share_one_schedule_of_updates(copies, every):
    agent = deep.DQN(envs=copies, batch=24, warmup=50, update_every=every, updates=2, hidden=(4,))
    due = 2 * sum(step % every == 0 for step in range(51, 121))
    assert deep.train(envs.cartpole(), agent, steps=120).updates == due


def test_weights_undo_the_priorities_of_several_copies():
    space = describe(envs.cartpole())
    replay = replay_of(space, envs=2, prioritized=True)
    for reward in (1.0, 2.0):
        ended = np.zeros(2, bool)
        step = Step(np.zeros((2, 4), np.float32), np.array([reward, 10 * reward]), ended, ended)
        replay.add(None, np.zeros(2, int), step, step.observation)
    replay.priorities.update(np.array([[0, 1], [0, 1]]), np.array([[1, 3, 90, 10]]), 1.0)
    drawn = sample(replay, 2000)
    mean = np.average(drawn.rewards, weights=drawn.weights)
    assert mean == pytest.approx((1 + 2 + 10 + 20) / 4, rel=0.01)


def test_a_return_is_cut_before_the_first_action_that_is_not_greedy_now():
    replay = filled([(1, 1, False, False), (2, 10, False, False), (3, 100, True, False)], n=3)
    replay.agent = replay.agent.but(cut_traces=True)
    network = replay.learner.network
    for greedy_below, first in [(9, (31, 0.125, True, (3,))), (1.5, (6, 0.25, False, (2,)))]:
        network.forward = lambda x, limit=greedy_below: torch.stack([x, limit + 0 * x], dim=2)
        assert ((0,), *first) in contents(replay)
