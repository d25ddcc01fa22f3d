import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy.stats import kstest

from tdbook import envs, exact, tabular
from tdbook._core import streams
from tdbook.envs.copies import copies_of


@pytest.mark.parametrize(
    "text",
    [
        "S.#\r\n.CG\r\n",
        "\ufeffS.#\n.CG",
        "\n\n  S.#\n  .CG\n\n",
        "s.#  \n.cg\t",
        "\ufeff\r\n S.#\r.CG",
    ],
)
def test_a_map_reads_the_same_however_it_is_saved(text):
    assert envs.gridworld(text).cells.tolist() == [list("S.#"), list(".CG")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("S..\n.G", "row 2, column 3.*ragged"),
        ("S.\n\n.G", "row 2, column 1.*ragged"),
        ("S.\nxG", "row 2, column 1.*'x'"),
        ("..G", "no start"),
        ("", "no start"),
        ("S..", "no goal"),
        ("S" * 1_000_001, "more than 1,000,000"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_map_names_the_place(text, message):
    with pytest.raises(ValueError, match=message):
        envs.gridworld(text)


@pytest.mark.parametrize(
    ("name", "slip"), [("CliffWalking-v1", 0), ("CliffWalkingSlippery-v1", 2 / 3)]
)
def test_the_cliff_has_gymnasiums_values(name, slip):
    ours = envs.gridworld(envs.grid.CLIFF, slip=slip)
    theirs = exact.optimal_q(envs.from_gymnasium(name), gamma=0.9)
    assert np.allclose(exact.optimal_q(ours, gamma=0.9)[:37], theirs[:37])


def test_a_gymnasium_table_keeps_its_time_limit():
    assert envs.from_gymnasium("FrozenLake-v1").time_limit == 100
    taxi = envs.from_gymnasium(gym.make("Taxi-v4", max_episode_steps=7))
    runs = tabular.control(taxi, tabular.sarsa, alpha=0.5, epsilon=1, gamma=1, episodes=20)
    assert runs.lengths.max() == 7 and runs.truncated.all()


def test_what_a_table_cannot_show_is_refused():
    with pytest.raises(ValueError, match="no transition table"):
        envs.from_gymnasium("CartPole-v1")
    with pytest.raises(ValueError, match="TransformReward"):
        envs.from_gymnasium(gym.wrappers.TransformReward(gym.make("Taxi-v4"), abs))


@pytest.mark.parametrize(
    "make",
    [
        envs.cliff,
        envs.corridor,
        envs.random_walk,
        envs.loop,
        envs.maximization_bias,
        envs.blackjack,
        lambda: envs.chain(4),
        envs.cartpole,
        envs.mountain_car,
        envs.catch,
    ],
)
def test_the_books_problems_pass_gymnasiums_checker(make):
    env = envs.to_gymnasium(make())
    check_env(env, skip_render_check=True)
    assert env.reset()[0] in env.observation_space


@pytest.mark.parametrize(
    ("make", "name"), [(envs.cartpole, "CartPole-v1"), (envs.mountain_car, "MountainCar-v0")]
)
def test_physics_follows_gymnasium_step_for_step(make, name):
    ours, theirs = envs.to_gymnasium(make()), gym.make(name).unwrapped
    rng = np.random.default_rng(0)
    for seed in range(20):
        ours.reset(seed=seed)
        theirs.reset(seed=seed)
        theirs.state, ended = ours.state.copy(), False
        while not ended:  # the car pumps, so that it meets the wall and the goal
            action = int(rng.integers(2)) if make is envs.cartpole else 2 * int(ours.state[1] >= 0)
            mine, other = ours.step(action), theirs.step(action)
            assert np.allclose(mine[0], other[0], atol=1e-6) and mine[1:3] == other[1:3]
            ended = mine[2]


def test_two_resets_give_different_starts():
    env = envs.to_gymnasium(envs.cartpole())
    assert not np.array_equal(env.reset(seed=1)[0], env.reset()[0])
    copies = copies_of(envs.cartpole(time_limit=1), streams.streams(0, 1))
    first = copies.observation
    assert copies.step(np.zeros(1, int)).truncated.all()
    assert not np.array_equal(first, copies.observation)


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        ([(0, 0, 0.5, 0, 1)], "sum to 0.5"),
        ([(0, 0, 1, 1, 1)], "state 1 has no actions"),
        ([(0, 0, 1, 0, np.nan)], "invalid reward"),
        ([(0, -1, 1, 0, 0)], "invalid action"),
    ],
)
def test_an_inconsistent_mdp_is_refused(outcomes, message):
    with pytest.raises(ValueError, match=message):
        envs.FiniteMDP(outcomes, start=0)


def test_streams_are_splitmix64_and_have_the_right_distributions():
    # The reference implementation's first output from a state of 0.
    assert streams.uniform(np.zeros(1, np.uint64)) == (0xE220A8397B1DCDAF >> 11) / 2**53
    rngs = streams.streams(0, 5000)
    assert kstest(streams.uniforms(rngs, 2).ravel(), "uniform").pvalue > 1e-3
    assert kstest([streams.normal(rng) for rng in rngs], "norm").pvalue > 1e-3
    chances = np.array([0.1, 0, 0.2, 0.3, 0.4])
    picks = [streams.pick(rng, chances.cumsum(), 0, 4) for rng in rngs]
    assert np.bincount(picks) / 5000 == pytest.approx(chances, abs=0.025) and 1 not in picks


def test_the_puzzles_have_the_values_that_they_describe():
    assert exact.optimal_q(envs.cue(7).mdp, 0.5)[:2] == pytest.approx(0.5**7)
    assert envs.cue(1).features.tolist() == [[-1, 0], [1, 0], [0, 1], [0, 1]]
    maze = envs.flickering_maze(lamps=2, scale=10)
    starts = maze.mdp.start > 0
    for gamma, best in [(0.99, 40 * 0.99**22), (0.5, 10 * 0.5)]:  # the prize, and the crumb
        assert exact.optimal_q(maze.mdp, gamma)[starts].max(axis=1) == pytest.approx([best] * 4)
    assert maze.features[starts, -2:].tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]


@pytest.mark.parametrize(
    "problem",
    [
        envs.cartpole(time_limit=9, noise=1),
        envs.catch(),
        envs.corridor(noise=1),
        envs.loop(time_limit=4),
        envs.with_features(envs.maximization_bias(), np.eye(3)),
    ],
    ids=repr,
)
def test_copies_step_as_gymnasiums_view_does(problem):
    env = envs.to_gymnasium(problem)
    for seed in range(5):
        first, _ = env.reset(seed=seed)
        stream = np.random.default_rng(seed).integers(2**64, size=(1, 1), dtype=np.uint64)
        copies = copies_of(problem, stream)
        assert np.array_equal(copies.observation.ravel(), np.ravel(first))
        over = False
        while not over:
            action = min(seed % 2, env.action_space.n - 1)
            seen, *rest, _ = env.step(action)
            step = copies.step(np.array([action]))
            assert np.array_equal(step.observation.ravel(), np.ravel(seen))
            assert [step.reward, step.terminated, step.truncated] == rest
            over = rest[1] or rest[2]


@pytest.mark.parametrize(("max_steps", "length"), [(None, 3), (2, 2), (9, 3)])
def test_max_steps_cuts_short_and_never_lengthens(max_steps, length):
    for problem in (envs.loop(0, time_limit=3), envs.mountain_car(time_limit=3)):
        copies = copies_of(problem, streams.streams(0, 1), max_steps)
        cut = [copies.step(np.zeros(1, int)).truncated[0] for _ in range(2 * length)]
        assert np.flatnonzero(cut).tolist() == [length - 1, 2 * length - 1]
        assert copies.legal is None
