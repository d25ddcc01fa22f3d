import io
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from tdbook import envs, exact, tabular
from tdbook.tabular.logs import offline

TEXT = """episode,state,action,reward,next_state,terminated,behaviour_prob
a,home,walk,1,park,False,0.5
a,park,sit,4,end,True,0.25
b,home,sit,3,end,True,0.5
c,home,walk,1,park,False,0.5
c,park,sit,2,end,True,0.25
d,home,walk,1,park,False,0.5
d,park,sit,3,end,True,0.25
"""
POLICY = {"home": "walk", "park": "sit"}


def read(text=TEXT):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.parametrize(
    "log",
    [
        read(),
        read(
            TEXT.replace("behaviour_prob", " Behavior Prob")
            .replace("True", "TRUE")
            .replace("\n", "\r\n")
            + ",,,,,,\r\n"
        ),
        read().astype({"state": "category", "next_state": "category", "terminated": int}),
        read().iloc[[0, 3, 2, 5, 4, 1, 6]],
    ],
    ids=["clean", "spreadsheet", "categories", "interleaved"],
)
def test_a_labelled_log_gives_the_hand_answers(log):
    evaluation = tabular.evaluate_log(log, POLICY, gamma=0.5)
    assert (evaluation.weighted.value, evaluation.ordinary.value) == pytest.approx((2.5, 15))
    assert evaluation.effective_episodes == pytest.approx(3)
    found = tabular.offline_q_learning(log, gamma=0.5)
    assert found.q.loc["home"].to_dict() == pytest.approx({"walk": 2.5, "sit": 3})
    assert found.uncovered == [("park", "walk")]
    assert found.policy.to_dict() == {"home": "sit", "park": "sit"}


def test_intervals_cover_the_exact_value():
    mdp, policy = envs.random_mdp(3, 2, seed=0, end=0.4), np.tile([0.7, 0.3], (3, 1))
    truth = exact.start_value(mdp, policy, gamma=0.9)
    logs = (tabular.collect_log(mdp, episodes=300, seed=s) for s in range(100))
    intervals = [tabular.evaluate_log(log, policy, gamma=0.9).weighted for log in logs]
    assert 88 <= sum(interval.low <= truth <= interval.high for interval in intervals) < 100


def test_a_log_that_covers_everything_gives_q_star():
    corridor = envs.corridor()
    learned = tabular.offline_q_learning(tabular.collect_log(corridor, episodes=30), gamma=0.9)
    assert np.allclose(learned.q.loc[[0, 1, 2], [0, 1]], exact.optimal_q(corridor, gamma=0.9)[:3])


def test_untried_actions_and_unknown_states_do_not_flatter_by_default():
    rows = [
        ("a", "go", -1, "b", False),
        ("b", "go", -5, "x", True),
        ("a", "hop", -1, "lost", False),
    ]
    log = pd.DataFrame(rows, columns=["state", "action", "reward", "next_state", "terminated"])
    safe = tabular.offline_q_learning(log, gamma=1)
    assert (safe.q.loc["a", "go"], safe.policy["a"], safe.unused) == (-6, "go", 1)
    assert tabular.offline_q_learning(log, gamma=1, untried=0).q.loc["a", "go"] == -1


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (read().drop(columns="reward"), "no column 'reward'"),
        (read(TEXT.replace("sit,4", "sit,")), "'reward', row 1"),
        (read(TEXT.replace("sit,3", "sit,three")), "'reward', row 2"),
        (read(TEXT.replace("b,home", "b,")), "'state', row 2"),
        (read(TEXT.replace("4,end,True,0.25", "4,end,True,0")), "'behaviour_prob', row 1"),
        (read(TEXT.replace("4,end,True", "4,end,maybe")), "'terminated', row 1"),
        (read(TEXT.replace("b,home", "b,Home ")), "'state', row 2: differs from 'home'"),
        (read().iloc[::-1], "row 5"),
        (read().iloc[:0], "no rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_log_names_the_column_and_row(log, message):
    with pytest.raises(ValueError, match=message):
        tabular.evaluate_log(log, POLICY, gamma=1)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"home": "walk"}, "state 'park'"),
        ({"home": "run", "park": "sit"}, "'run'"),
        ({"home": {"walk": 0.4}, "park": "sit"}, "sum to 1"),
        ({"home": "walk", "park": "walk"}, "action 'walk' in state 'park'"),
    ],
)
def test_a_policy_that_the_log_cannot_judge_is_refused(policy, message):
    with pytest.raises(ValueError, match=message):
        tabular.evaluate_log(read(), policy, gamma=1)


def table(rows):
    return pd.DataFrame(rows, columns=["state", "action", "reward", "next_state", "terminated"])


@pytest.mark.parametrize("chance", [1.0, 0.999], ids=["never", "all but never"])
def test_a_pair_that_was_never_logged_is_named(chance):
    log = tabular.collect_log(envs.corridor(), [[0.5, 0.5], [0, 1], [0, 1], [0, 0]], episodes=99)
    log.loc[log.state == 1, "behaviour_prob"] = chance
    with pytest.raises(ValueError, match="action 0 in state 1"):
        tabular.evaluate_log(log, {0: 1, 1: {0: 0.5, 1: 0.5}, 2: 1}, gamma=0.9)


def test_a_pair_that_the_policy_cannot_reach_or_that_is_merely_rare_is_no_obstacle():
    assert tabular.evaluate_log(read(), {"home": "sit", "park": "walk"}, gamma=1).weighted[0] == 3

    def careful(hand):
        return int(hand[0] < 17)

    at_random = tabular.collect_log("Blackjack-v1", episodes=4000)
    followed = tabular.collect_log("Blackjack-v1", careful, episodes=4000, seed=1)
    a, b = (tabular.evaluate_log(log, careful, gamma=1).weighted for log in (at_random, followed))
    assert abs(a.value - b.value) < 4 * np.hypot(a.se, b.se)


def test_episodes_that_were_cut_short_are_refused_or_valued_over_a_horizon():
    cliff = envs.cliff(time_limit=20)
    log, uniform = tabular.collect_log(cliff, episodes=2000), np.full((48, 4), 0.25)
    with pytest.raises(ValueError, match="cut short after 20 steps.*horizon=20"):
        tabular.evaluate_log(log, uniform, gamma=1)
    for horizon in (5, 20):
        found = tabular.evaluate_log(log, uniform, gamma=1, horizon=horizon)
        truth = exact.start_value(cliff, gamma=1, horizon=horizon)
        assert abs(found.weighted.value - truth) < 4 * found.weighted.se
        assert f"the first {horizon} steps" in str(found)
    blind = tabular.evaluate_log(log.drop(columns="terminated"), uniform, gamma=1)
    assert "the logged steps alone" in str(blind)


@pytest.mark.parametrize("gamma", [0.9, 1])
def test_steps_into_the_unknown_still_count_against_their_action(gamma):
    rows = [("a", "gamble", 100, None, True), ("a", "safe", 1, None, True)]
    rows += [("a", "gamble", -100, f"lost {i}", False) for i in range(99)]
    found = tabular.offline_q_learning(table(rows), gamma=gamma)
    assert found.policy.to_dict() == {"a": "safe"} and not found.q.loc["a", "gamble"] > -98


def test_with_no_discount_the_policy_arrives():
    road = envs.gridworld("S..G", step_reward=0, goal_reward=1)
    found = tabular.offline_q_learning(tabular.collect_log(road, episodes=50), gamma=1)
    assert found.policy.to_dict() == {0: 1, 1: 1, 2: 1}
    idle = table([("a", "wait", 0, "a", False), ("a", "go", -1, None, True)])
    with pytest.raises(ValueError, match="go round for ever"):
        tabular.offline_q_learning(idle, gamma=1)


def test_a_terminal_row_needs_no_next_state_and_an_accent_has_one_form():
    numbers = table([(0, 0, 1, 1, False), (1, 0, 2, None, True)])
    assert tabular.offline_q_learning(numbers, gamma=1).q[0].to_dict() == {0: 3, 1: 2}
    with pytest.raises(ValueError, match="row 1: only a terminated step"):
        tabular.offline_q_learning(numbers.assign(terminated=False), gamma=1)
    log = read(
        TEXT.replace("park", "caf\u00e9", 3).replace("park", "cafe\u0301").replace("end", "")
    )
    assert tabular.offline_q_learning(log, gamma=0.5).q.loc["home", "walk"] == 2.5
    policy = {"home": "walk", "cafe\u0301": "sit"}
    assert tabular.evaluate_log(log, policy, gamma=0.5).weighted.value == 2.5


def test_numbers_that_became_text_are_read_or_refused():
    header = "state,action,reward,next_state,terminated\n"
    log = read(header + "0,go,0,1,False\n0,stop,1,END,True\n1,stop,10,END,True\n")
    assert tabular.offline_q_learning(log, gamma=0.9).q.loc[0, "go"] == 9
    with pytest.raises(ValueError, match="differs from '1'"):
        texts = log.assign(state=["0", "0", "1"], next_state=["1.0", None, None])
        tabular.offline_q_learning(texts, gamma=0.9)


def test_a_truncated_column_marks_cut_episodes_too():
    log = read().drop(columns="terminated").assign(truncated=lambda log: log.index == 6)
    with pytest.raises(ValueError, match="row 6: this episode was cut short"):
        tabular.evaluate_log(log, POLICY, gamma=1)


def episode(path, actions=0, rewards=-1.0):
    """One episode along a path of states, with its rows shuffled."""
    ends = np.arange(1, len(path)) == len(path) - 1
    columns = dict(state=path[:-1], action=actions, reward=rewards, next_state=path[1:])
    return pd.DataFrame({**columns, "terminated": ends}).sample(frac=1, random_state=0)


@pytest.fixture
def solves(monkeypatch):
    """Counts linear solves, and allows far fewer sweeps than the long episodes have steps."""
    monkeypatch.setattr(offline, "MAX_SWEEPS", 300)
    monkeypatch.setattr(exact, "policy_v", Mock(wraps=exact.policy_v))
    return exact.policy_v


@pytest.mark.parametrize("steps", [1000, 10_000])
@pytest.mark.parametrize("gamma", [1, 0.9999])
def test_a_long_episode_takes_no_more_rounds_than_a_short_one(solves, steps, gamma):
    found = tabular.offline_q_learning(episode(np.arange(steps + 1)), gamma=gamma)
    returns = -np.cumsum(gamma ** np.arange(steps))[::-1]
    assert found.q[0].sort_index().to_numpy() == pytest.approx(returns, rel=1e-10)
    assert solves.call_count == 1


def test_a_long_episode_that_slips_and_doubles_back(solves):
    rng = np.random.default_rng(0)
    right = rng.random(5000) < 0.75
    path = np.r_[0, np.where(right ^ (rng.random(5000) < 0.1), 1, -1).cumsum()]
    log = episode(path, right.astype(int))
    q = tabular.offline_q_learning(log, gamma=1).q
    targets = log.reward + log.next_state.map(q.max(axis=1)).where(~log.terminated, 0)
    means = targets.groupby([log.state, log.action]).mean().unstack()
    assert np.allclose(q.loc[means.index, means.columns], means, rtol=1e-11, equal_nan=True)
    assert solves.call_count <= 10


def test_news_of_a_prize_crosses_a_long_episode_at_once(solves):
    rewards = np.zeros(5000)
    rewards[[4000, -1]] = 7, -100
    log = episode(np.arange(5001), np.arange(5000) % 2, rewards)
    v = tabular.offline_q_learning(log, gamma=1, untried=0).q.max(axis=1).sort_index()
    assert v.tolist() == pytest.approx([7] * 4001 + [0] * 999)
    assert solves.call_count <= 3


def test_a_long_episode_that_was_cut_has_no_targets():
    log = episode(np.arange(5001)).assign(terminated=lambda log: log.state == 9)
    found = tabular.offline_q_learning(log, gamma=1)
    assert (found.unused, found.q.loc[0, 0]) == (4990, -10)


@pytest.mark.parametrize("reward", [0, 1])
def test_a_loop_that_beats_the_end_of_a_long_episode_is_refused(reward):
    log = pd.concat([episode(np.arange(1001)), table([(5, 1, reward, 5, False)])])
    with pytest.raises(ValueError, match="go round for ever"):
        tabular.offline_q_learning(log.reset_index(drop=True), gamma=1)


@pytest.mark.parametrize("seed", range(12))
def test_solving_agrees_with_sweeping(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    state, following = rng.integers([[8], [10]], size=(2, 30))  # two states are never left
    columns = state, rng.integers(3, size=30), -rng.random(30), following, rng.random(30) < 0.4
    exits = [(s, 0, -5.0, 0, True) for s in range(8)]
    log = table([*zip(*columns, strict=True), *exits])
    settings = dict(gamma=[1, 0.995][seed % 2], untried=[None, 0, -3][seed % 3])
    monkeypatch.setattr(offline, "FEWEST_SWEEPS", offline.MAX_SWEEPS)
    swept = tabular.offline_q_learning(log, **settings)
    monkeypatch.setattr(offline, "FEWEST_SWEEPS", 0)
    solved = tabular.offline_q_learning(log, **settings)
    assert np.allclose(swept.q, solved.q, rtol=1e-9, equal_nan=True)
    assert swept.policy.equals(solved.policy)
