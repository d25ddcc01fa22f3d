import numpy as np
import pytest

from tdbook import deep, envs
from tdbook._core.streams import streams
from tdbook.deep.replay import Replay
from tdbook.deep.tasks.copies import FrameStack, GymCopies
from tdbook.deep.tasks.making import describe
from tdbook.deep.tasks.spaces import Space
from tdbook.envs.copies import Step


def filled(steps, slots=50, prioritized=False, frames=1, runs=1):
    """Each step is (observation, reward, terminated, truncated). Episodes begin at 0."""
    space = Space("vector", (1,), 2, frames)
    zeros = np.zeros((runs, 1), np.float32)
    replay = Replay(space, slots, prioritized, zeros, streams(0, runs))
    for seen, *rest in steps:
        step = Step(zeros + seen, *(np.full(runs, x) for x in (float(rest[0]), *rest[1:])))
        replay.add(np.ones(runs, int), step, zeros)
    return replay


def contents(replay, n=1, gamma=0.5):
    drawn = replay.sample(500, n, gamma)[:-1]
    _, before, _, *rest, after = (column[0].tolist() for column in drawn)
    return set(zip(map(tuple, before), *rest, map(tuple, after), strict=True))


def test_the_last_observation_is_stored_and_not_the_resets():
    assert contents(filled([(7, 1, False, True)])) == {((0,), 1, 0.5, False, (7,))}


def test_n_step_returns_stop_at_an_episodes_end_and_at_the_present():
    replay = filled([(1, 1, False, False), (2, 1, True, False), (3, 100, False, False)])
    assert contents(replay, n=3) == {
        ((0,), 1.5, 0.25, True, (2,)),
        ((1,), 1, 0.5, True, (2,)),
        ((0,), 100, 0.5, False, (3,)),
    }


@pytest.mark.parametrize("prioritized", [False, True])
def test_frames_are_stored_once_and_stacks_survive_wrapping(prioritized):
    steps = [(t % 5 + 1, t, False, t % 5 == 4) for t in range(43)]
    replay = filled(steps, slots=9, prioritized=prioritized, frames=3)
    assert replay.buffers["frame"].shape[2] == 1
    found = contents(replay)
    for before, reward, _, _, after in found:
        age = int(reward) % 5
        assert before == (max(age - 2, 0), max(age - 1, 0), age) and after == (*before[1:], age + 1)
    assert sorted(row[1] for row in found) == list(range(43 - len(found), 43)) and len(found) >= 8


def test_sampling_follows_each_runs_own_priorities_and_reaches_the_newest():
    replay = filled([(1, 0, False, False), (2, 1, False, False)], prioritized=True, runs=2)
    assert replay.sample(1000, 1, 1.0).rewards.mean(axis=1) == pytest.approx([0.5, 0.5], abs=0.01)
    slots = np.array([[0, 1], [0, 1]])
    replay.reprioritize(slots, np.array([[1.0, 9], [1, 1]]), power=0.5)
    assert replay.sample(1000, 1, 1.0).rewards.mean(axis=1) == pytest.approx([0.75, 0.5], abs=0.01)
    assert replay.weights(slots, 1.0) == pytest.approx(np.array([[1, 1 / 3], [1, 1]]), abs=1e-5)
    assert replay.top == pytest.approx([3, 1], abs=1e-5)


@pytest.mark.parametrize("prioritized", [False, True])
def test_an_interruption_adds_no_transition(prioritized):
    replay = filled([(1, 1, False, False)], prioritized=prioritized)
    replay.interrupt(np.full((1, 1), 5, np.float32))
    step = Step(np.full((1, 1), 6, np.float32), np.full(1, 2.0), *np.zeros((2, 1), bool))
    replay.add(np.ones(1, int), step, step.observation)
    assert contents(replay, n=3) == {((0,), 1, 0.5, False, (1,)), ((5,), 2, 0.5, False, (6,))}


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
    replay = Replay(space, 10, True, np.zeros((2, 4)), streams(0, 2), envs=2)
    for reward in (1.0, 2.0):
        ended = np.zeros(2, bool)
        step = Step(np.zeros((2, 4), np.float32), np.array([reward, 10 * reward]), ended, ended)
        replay.add(np.zeros(2, int), step, step.observation)
    replay.reprioritize(np.array([[0, 1, 0, 1]]), np.array([[1, 3, 90, 10]]), 1.0)
    drawn = replay.sample(4000, 1, 0.9)
    mean = np.average(drawn.rewards, weights=replay.weights(drawn.slots, 1.0))
    assert mean == pytest.approx((1 + 2 + 10 + 20) / 4, rel=0.01)
