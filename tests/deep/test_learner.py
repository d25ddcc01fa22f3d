import copy

import gymnasium as gym
import pytest
import torch
from torch import nn

from tdbook import deep
from tdbook.deep import plain
from tdbook.deep.dqn import Transitions
from tdbook.deep.randomness import NOISE, WEIGHTS, Draws, Noise
from tdbook.deep.tasks.spaces import Space

SPACE = Space("vector", (4,), 3)


def learner_for(agent, space=SPACE, runs=range(3)):
    noise = Noise(Draws(0, runs, NOISE), torch.empty(0)) if agent.noisy else None
    return agent.make_learner(agent.make_network(Draws(0, runs, WEIGHTS), space), noise)


def random_batch(seed, runs=3):
    torch.manual_seed(seed)
    shape = (runs, 16)
    return Transitions(
        torch.randn(*shape, 4),
        torch.randint(3, shape),
        3 * torch.randn(shape),
        torch.full(shape, 0.9),
        torch.rand(shape) < 0.3,
        torch.randn(*shape, 4),
        torch.rand(shape),
    )


def as_plain(network, run):
    module = nn.Sequential(nn.Linear(4, 128), nn.ReLU(), nn.Linear(128, 3))
    for theirs, ours in zip(module.parameters(), network.parameters(), strict=True):
        theirs.data = ours[run].detach().T.squeeze().clone()
    return module


@pytest.mark.parametrize(("double", "loss"), [(True, "huber"), (False, "squared")])
def test_a_stacked_update_equals_a_plain_one(double, loss):
    learner = learner_for(deep.CHAPTER_DQN.but(double=double, loss=loss, clip_norm=0.5))
    online = as_plain(learner.network, 1)
    target, optimizer = copy.deepcopy(online), torch.optim.Adam(online.parameters(), lr=0.01)
    for seed in range(8):
        batch = random_batch(seed)
        ours, _ = learner.update(batch, 0.01)
        states, actions, rewards, _, terminated, following, weights = (
            column[1] for column in batch[:7]
        )
        best = (online if double else target)(following).argmax(dim=1)
        wanted = (rewards + 0.9 * ~terminated * target(following)[range(16), best]).detach()
        distance = nn.functional.smooth_l1_loss if loss == "huber" else nn.functional.mse_loss
        theirs = (
            weights * distance(online(states)[range(16), actions], wanted, reduction="none")
        ).mean()
        optimizer.zero_grad()
        theirs.backward()
        nn.utils.clip_grad_norm_(online.parameters(), 0.5)
        optimizer.step()
        assert ours[1].item() == pytest.approx(theirs.item(), rel=1e-4)
    for ours, theirs in zip(
        as_plain(learner.network, 1).parameters(), online.parameters(), strict=True
    ):
        assert torch.allclose(ours, theirs, atol=1e-4)


def test_with_no_target_network_the_target_is_still_detached():
    assert not learner_for(deep.DQN(target_every=None)).targets(random_batch(0)).requires_grad


@pytest.mark.parametrize(
    "agent",
    [
        deep.DQN(),
        deep.rainbow((-9, 9)),
        deep.DQN(layer_norm=True, experts=2, loss="hl_gauss", value_range=(-9, 9)),
    ],
    ids=["dqn", "rainbow", "frontier"],
)
def test_one_runs_data_never_reaches_another(agent):
    outcomes = []
    for factor in (1, 50):
        learner = learner_for(agent.but(clip_norm=0.1))
        for seed in range(3):
            batch = random_batch(seed)
            batch.observations[0] *= factor
            batch.rewards[0] *= factor
            _, surprise = learner.update(batch, 0.01)
        outcomes.append([surprise, *learner.network.state_dict().values()])
    assert all(torch.equal(a[1:], b[1:]) for a, b in zip(*outcomes, strict=True))
    assert not torch.equal(outcomes[0][0][0], outcomes[1][0][0])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Adam", dict(eps=0.1, betas=(0.5, 0.9))),
        ("AdamW", dict(weight_decay=0.5)),
        ("RMSprop", dict(alpha=0.95, eps=0.01, centered=True)),
        ("RAdam", {}),
        ("SGD", dict(momentum=0.9)),
    ],
)
def test_an_optimizer_moves_each_run_as_torchs_moves_it_alone(name, options):
    learner = learner_for(deep.DQN(optimizer=deep.Optimizer(name, **options)))
    alone = [weights[1].detach().clone() for weights in learner.weights]
    theirs = getattr(torch.optim, name)(alone, lr=0.01, **options)
    for seed in range(8):
        torch.manual_seed(seed)
        gradients = [torch.randn_like(weights) for weights in learner.weights]
        for weights, gradient in zip(alone, gradients, strict=True):
            weights.grad = gradient[1].clone()
        learner.descend(gradients, 0.01)
        theirs.step()
    for ours, wanted in zip(learner.weights, alone, strict=True):
        assert torch.allclose(ours[1], wanted, atol=1e-6)


def test_the_target_networks_noise_is_not_frozen():
    learner = learner_for(deep.DQN(noisy=True, double=False))
    assert not torch.equal(learner.targets(random_batch(0)), learner.targets(random_batch(0)))


def test_inputs_are_standardized():
    learner, batch = learner_for(deep.DQN()), random_batch(0)
    batch.observations[..., 0] = 7
    batch.observations[..., 1:] = 5 + 100 * batch.observations[..., 1:]
    learner.update(batch, 0.01)
    scaled = learner.network.encode(batch.observations)
    assert torch.allclose(scaled.mean(dim=1), torch.tensor(0.0), atol=1e-5)
    assert torch.allclose(scaled.std(dim=1, correction=0), torch.tensor([0.0, 1, 1, 1]), atol=1e-5)


def test_the_acting_shortcut_follows_the_network_as_it_learns():
    learner = learner_for(deep.DQN())
    quick, batch = learner.network.shortcut(16), random_batch(0)
    learner.update(batch, 0.1)
    learner.reset(learner_for(deep.DQN(), runs=range(3, 6)).network, keep=0.5)
    seen = batch.observations.numpy()
    assert quick(seen) == pytest.approx(learner.array_values(seen), abs=1e-5)
    assert all(
        a is b
        for a, b in zip(
            learner.target.network.actions.fusable, learner.target.network.parameters(), strict=True
        )
    )
    assert learner_for(deep.DQN(dueling=True)).network.shortcut(16) is None


def test_the_plain_dqn_makes_the_stacked_agents_updates(monkeypatch):
    """Give the stacked learner each batch that the plain loop draws, on the stacked schedule."""
    agent, real_update, pairs = deep.CHAPTER_DQN, plain.update, []
    learner = learner_for(agent, Space("vector", (4,), 2), range(1))

    def both(online, target, optimizer, batch):
        if not pairs:
            for ours, theirs in zip(learner.network.parameters(), online.parameters(), strict=True):
                ours.data.copy_(theirs.data.T if theirs.ndim == 2 else theirs.data)
            learner.after_step(agent.warmup)
        column = {name: tensor[None].squeeze(-1) for name, tensor in batch.items()}
        assert column["reward"].shape == (1, agent.batch)
        stacked = Transitions(
            column["state"],
            column["action"].long(),
            column["reward"],
            torch.full((1, agent.batch), agent.gamma),
            column["terminated"].bool(),
            column["next_state"],
        )
        ours = learner.update(stacked, agent.learning_rate)[0].item()
        learner.after_step(agent.first_update() + len(pairs) * agent.update_every)
        pairs.append((ours, real_update(online, target, optimizer, batch)))

    monkeypatch.setattr(plain, "update", both)
    plain.dqn(gym.make("CartPole-v1"), 4, 2, steps=1700, seed=0)
    ours, theirs = zip(*pairs, strict=True)
    assert len(pairs) == (1700 - agent.warmup) // agent.update_every
    assert ours == pytest.approx(theirs, rel=2e-3)


def test_the_target_never_bootstraps_from_an_illegal_action():
    learner, batch = learner_for(deep.DQN()), random_batch(0)
    only_last = torch.tensor([False, False, True]).expand(3, 16, 3)
    following = learner.values(batch.next_observations)[..., 2]
    wanted = batch.rewards + 0.9 * ~batch.terminated * following
    assert torch.allclose(learner.targets(batch._replace(next_legal=only_last)), wanted)


def test_nothing_on_the_device_needs_double_precision():
    network = learner_for(deep.DQN()).network
    assert {t.dtype for t in [*network.parameters(), *network.buffers()]} == {torch.float32}
