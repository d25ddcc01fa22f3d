"""Agent57's and MEME's parts, against values worked by hand and against each other."""

import math

import numpy as np
import pytest
import torch

from tdbook import deep, envs, exact
from tdbook.deep.agent57 import novelty
from tdbook.deep.agent57.actors import ladder
from tdbook.deep.agent57.bandit import Bandit
from tdbook.deep.agent57.learner import sequence_error
from tdbook.deep.agent57.recurrent import LSTM, Inputs
from tdbook.deep.agent57.returns import nearly_greedy, rescale, retrace, unscale
from tdbook.deep.meme import rules
from tdbook.deep.randomness import Draws, streams_of
from tdbook.deep.targets import lambda_returns
from tdbook.deep.tasks.problems import describe
from tdbook.deep.training.loop import Training, TrainingJob
from tdbook.envs import FiniteMDP, Outcome

QUICK = dict(envs=4, length=6, burn_in=2, warmup=60, update_every=8)
BOTH = pytest.mark.parametrize("kind", [deep.Agent57, deep.MEME])


def t(values):
    return torch.tensor(values, dtype=torch.float64)


def trained(env, agent, steps, runs=2):
    training = Training(TrainingJob(env, describe(env), agent, steps, range(runs), 0))
    training.run()
    return training


def test_rescaling_is_the_papers_formula_and_has_an_exact_inverse():
    assert rescale(t([8.0, -3.0, 0.0])).tolist() == pytest.approx([2.008, -1.003, 0])
    x = torch.tensor([-1e4, -2.5, -1e-6, 0, 1e-6, 0.3, 1e5])  # in single precision
    assert unscale(rescale(x)).tolist() == pytest.approx(x.tolist(), rel=1e-5)


def test_retrace_by_hand():
    q, policy = t([[0, 0], [1, 3], [2, 6]]), t([[0.5, 0.5], [0.25, 0.75], [0.5, 0.5]])
    steps = torch.tensor([1, 0]), t([1, 0.5]), t([1, 2]), t([0.5, 0.5])
    # The last is 2 + 4 / 2. Its trace is 0.8 * 0.25 / 0.5, so the first is 1 + (2.5 + 0.4 * 3) / 2.
    assert retrace(q, policy, *steps, t([0.8, 0.8])).tolist() == pytest.approx([2.85, 4])
    # At a chance of 0.1, its ratio of 2.5 counts as 1, so the first is 1 + (2.5 + 0.8 * 3) / 2.
    rare = steps[0], t([1, 0.1]), *steps[2:]
    assert retrace(q, policy, *rare, t([0.8, 0.8])).tolist() == pytest.approx([3.45, 4])


@pytest.mark.parametrize("lam", [0.0, 0.7, 1.0])
def test_on_policy_retrace_and_soft_watkins_are_the_lambda_return(lam):
    generator = torch.Generator().manual_seed(0)
    q, rewards = (
        torch.randn(*shape, generator=generator).double() for shape in [(9, 5, 3), (8, 5)]
    )
    ends = torch.rand(8, 5, generator=generator) < 0.2
    policy, actions, ones = nearly_greedy(q, 0), q[:-1].argmax(dim=2), torch.ones_like(rewards)
    wanted = lambda_returns(rewards, ends, ends & False, q[1:].amax(dim=2), 0.9, lam)
    rest = rewards, 0.9 * ones * ~ends, lam * ones
    assert retrace(q, policy, actions, ones, *rest) == pytest.approx(wanted)
    assert rules.soft_watkins(q, policy, actions, *rest, 0.0) == pytest.approx(wanted)


@pytest.mark.parametrize(("kappa", "first"), [(0.0, 10), (0.05, 10), (0.2, 50)])
def test_soft_watkins_keeps_the_trace_only_within_kappa(kappa, first):
    q, ones = t([[0, 0], [9, 10], [0, 0]]), t([1, 1])
    steps = torch.tensor([0, 0]), t([0, 50]), ones, ones
    assert rules.soft_watkins(q, nearly_greedy(q, 0), *steps, kappa).tolist() == [first, 50]


def test_the_trust_region_masks_only_what_is_outside_it_and_leaving():
    online, older, targets = t([3, 3, 0.5, -3, -3]), t([0] * 5), t([4, 2, 4, -4, 9])
    assert rules.trusted(online, older, targets, t(1)).tolist() == [False, True, True, False, True]
    assert rules.trusted(online, older, targets, t(math.inf)).all()


def test_an_infinite_trust_region_trains_as_with_no_target_network():
    """Without one, nothing can stray. The policy's own limit does not act in so short a run."""
    agent = deep.MEME(**QUICK, target_every=10**6, learning_rate=0.001)
    kinds = [agent.but(trust=math.inf), agent.but(target_every=None), agent.but(trust=0.01)]
    unbounded, unheld, tight = (deep.train(envs.cartpole(), a, steps=200).q([0] * 4) for a in kinds)
    assert np.array_equal(unbounded, unheld) and not np.allclose(unbounded, tight)


def test_memes_smaller_rules_by_hand():
    assert rules.error_scale(t([4, 1, 0]), t([1, 9, 0]), 0.01).tolist() == [2, 3, 0.01]
    assert rules.across_arms(t([[1, 2, 6]]), torch.tensor([2]), 0.5).tolist() == [4.5]
    policy, older = t([[0.25, 0.75]] * 2).log(), t([[0.3, 0.7], [0.9, 0.1]]).log()
    losses = rules.distillation(policy, older, t([[1, 0]] * 2), 0.5)
    assert losses.tolist() == pytest.approx([math.log(4), 0])  # the second has moved 0.95
    sharpened = deep.MEME().policy(t([0, math.log(2), -math.inf]), 0.5)
    assert sharpened.tolist() == pytest.approx([0.25 + 0.5 / 17, 0.25 + 8 / 17, 0])


def test_priorities_epsilons_and_discounts_by_hand():
    surprise = sequence_error(t([[1], [-3], [100]]), t([[1], [1], [0]]))
    assert surprise.item() == pytest.approx(0.9 * 3 + 0.1 * 2)
    assert ladder(0.5, 8) == pytest.approx([2.0**-i for i in range(1, 9)])
    assert deep.Agent57(gamma=0.99, gamma_curious=0.75).gammas == pytest.approx([0.99, 0.95, 0.75])
    assert deep.Agent57(gamma=0.5).gammas == pytest.approx([0.5] * 3)


def test_novelty_by_hand():
    far = [math.inf] * 4
    found = novelty.episodic_novelty(np.array([far, [0, *far[1:]], [0.15] * 4, [0.1599, *far[1:]]]))
    assert found == pytest.approx([1, 0.1 / 1.1, 0.1 / 2.1, 0.5])
    assert novelty.lifelong_novelty(np.array([0, 4, 99]), 2, 1).tolist() == [1, 3, 5]


def test_a_place_pays_once_in_each_episode():
    wheel = FiniteMDP([Outcome(s, 0, 1, (s + 1) % 3, 0) for s in range(3)], 0, time_limit=6)
    experience = trained(wheel, deep.Agent57(**QUICK), 240).experience
    bonuses = experience.extras["bonus"][0, :70].reshape(10, 7)[:, :6]  # an end has its own slot
    assert bonuses[:, :3].min() > 0.5 > bonuses[:, 3:].max() > 0


def test_the_lstm_is_torchs_and_forgets_between_episodes():
    ours, theirs = LSTM(Draws(0, range(2), 0), 3, 4), torch.nn.LSTM(3, 4)
    halved = torch.tensor([1, 1, 0.5, 1]).repeat_interleave(4)  # 2 sigmoid(x) - 1 is tanh(x / 2)
    theirs.load_state_dict(
        {
            "weight_ih_l0": (ours.from_inputs.weight[1] * halved).T,
            "weight_hh_l0": (ours.from_memory[1] * halved).T,
            "bias_ih_l0": ours.from_inputs.bias[1, 0] * halved,
            "bias_hh_l0": torch.zeros(16),
        }
    )
    x, goes_on = torch.randn(2, 7, 5, 3), torch.ones(2, 7, 5)
    goes_on[:, [0, 4]] = 0
    wanted = torch.cat([theirs(x[1, :4])[0], theirs(x[1, 4:])[0]])
    assert torch.allclose(ours.forward(x, goes_on, torch.randn(2, 5, 8))[0][1], wanted, atol=1e-6)


@BOTH
@pytest.mark.parametrize("env", [envs.cartpole(time_limit=12), envs.catch()], ids=str)
def test_a_replayed_sequence_is_what_the_actor_lived(kind, env):
    """The weights never move, so replay must find the very chances with which the actor chose."""
    agent = kind(**QUICK, buffer=200, learning_rate=1e-30, scale_inputs=False)
    training = Training(TrainingJob(env, describe(env), agent, 1000, range(2), 0))
    family = training.learner.network
    for weights in family.parameters():
        torch.nn.init.normal_(weights, std=0.5, generator=torch.Generator().manual_seed(1))
    training.run()
    experience = training.experience
    listed = [np.flatnonzero(run) for run in experience.priorities.leaves.reshape(2, -1)]
    leaves = np.array([run[: min(map(len, listed))] for run in listed])
    steps, memory, _ = batch = experience.batch(leaves, 0)
    with torch.no_grad():
        outputs = family.unroll(Inputs(steps.seen, steps.previous, steps.arms), memory)[0]
        burnt_in = training.learner._unroll(family, batch).movedim(0, 1)
    assert torch.allclose(burnt_in, outputs[:, agent.burn_in :], atol=1e-4)
    epsilons = torch.tensor(ladder(0.4, 4)[leaves // experience.priorities.items_a_row])[
        :, None, :, None
    ]
    policy = agent.policy(family.read(outputs, steps.arms)[1], epsilons)
    chances = policy.gather(3, steps.actions[..., None])[..., 0]
    assert leaves.shape[1] > 60 and 0.5 < steps.real.mean() < 1
    assert (chances - steps.chances)[steps.real > 0].abs().max() < 1e-3


def test_the_bandit_finds_the_best_arm_at_any_scale_and_follows_a_change():
    def late_choices(scale):
        bandit, rngs, chosen = Bandit(1, 1, 3, 30, 0.1), streams_of(0, range(1), 0), []
        for episode in range(400):
            pay = scale * (bandit.arms == (1 if episode < 200 else 2))
            bandit.observe(pay.astype(float), np.array([True]), rngs)
            chosen.append(bandit.arms[0])
        assert bandit.standings()[1] == [2]
        return chosen

    chosen = np.array(late_choices(1))
    assert (chosen[100:200] == 1).mean() > 0.8 < (chosen[300:] == 2).mean()
    assert late_choices(1024) == chosen.tolist()


@BOTH
def test_the_values_reach_the_exact_ones_through_time_limits_and_masks(kind):
    rows = [Outcome(0, 0, 1, 0, 1), Outcome(0, 1, 1, 1, 0), Outcome(1, 1, 1, 0, 4)]
    mdp = FiniteMDP([*rows, Outcome(1, 2, 1, 0, 3, True)], np.array([0.5, 0.5]), time_limit=3)
    agent = kind(**QUICK, betas=(0,), gamma=0.5, memory=None, learning_rate=0.01)
    q = deep.train(mdp, agent.but(epsilon_start=0.9, epsilon_end=0.9), steps=4000).q([0, 1])[0]
    assert q == pytest.approx(exact.optimal_q(mdp, 0.5), abs=0.1)


def test_scaled_rewards_give_the_same_agent_in_other_units():
    def values(scale):
        room = envs.gridworld("S.G", step_reward=-scale, goal_reward=4 * scale, time_limit=9)
        return deep.train(room, deep.MEME(**QUICK), steps=400).q([0, 1])

    assert values(1024) == pytest.approx(1024 * values(1), rel=1e-4)


@BOTH
def test_a_saved_agent_recalls_a_cue_in_the_readers_own_loop(kind, tmp_path):
    rows = [Outcome(s, a, 1, s + 2, 0) for s in range(4) for a in (0, 1)]
    rows += [Outcome(s, a, 1, s, float(a == s % 2), True) for s in (4, 5) for a in (0, 1)]
    seen = [[1, 0], [-1, 0], [0, 0], [0, 0], [0, 1], [0, 1]]
    task = envs.with_features(FiniteMDP(rows, np.array([0.5, 0.5, 0, 0, 0, 0])), seen)
    deep.train(task, kind(**QUICK, betas=(0,)), steps=1500, runs=2).save(tmp_path / "agents")
    agents = deep.load(tmp_path / "agents", task)
    assert type(agents.settings) is kind and agents.evaluate(10).min() == 1
    for cue in (0, 1):
        player = agents.player(1)
        assert [player.act(observation) for observation in seen[cue::2]][-1] == cue
    with pytest.raises(ValueError, match=r"has a memory.*agents\.player\(\)"):
        agents.act(seen[0])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"noisy": True}, "MEME has no setting noisy"),
        ({"loss": "huber"}, "MEME has no setting loss"),
        ({"betas": 0.3}, "betas must be a tuple"),
        ({"betas": (1, 0)}, "betas must rise"),
        ({"length": 100}, "warmup must be at least .* 1680"),
        ({"trust": 0}, "trust"),
    ],
)
def test_a_bad_setting_is_named(changes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        deep.MEME(**changes)
