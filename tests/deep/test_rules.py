"""Targets, losses and layers on hand-sized tensors."""

import pytest
import torch

from tdbook import deep
from tdbook.deep import losses, targets
from tdbook.deep.fast import fused
from tdbook.deep.networks import base, layers, standard
from tdbook.deep.randomness import Draws, Noise
from tdbook.deep.tasks.spaces import Space

T, YES, NO = torch.tensor, torch.tensor([True]), torch.tensor([False])


def test_a_target_bootstraps_unless_terminated():
    assert losses.td_target(T([1.0]), T([0.9]), NO, T([10.0])) == 10
    assert losses.td_target(T([1.0]), T([0.9]), YES, T([torch.inf])) == 1


def q_lambda(lam, terminated=(False, False), truncated=(False, False), gamma=1.0):
    return targets.lambda_returns(
        T([0.0, 0]), T(terminated), T(truncated), T([2.0, 10]), gamma, lam
    ).tolist()


def test_q_lambda():
    assert q_lambda(0.5) == [6, 10]
    assert q_lambda(0, gamma=0.5) == [1, 5]  # the one-step targets
    assert q_lambda(0.5, terminated=(True, False)) == [0, 10]
    assert q_lambda(0.5, truncated=(True, False)) == [2, 10]


@pytest.mark.parametrize(
    ("reward", "wanted"),
    [(0.0, [0, 1, 0]), (0.25, [0, 0.75, 0.25]), (1.0, [0, 0, 1]), (-7.0, [1, 0, 0])],
)
def test_c51_keeps_all_its_mass(reward, wanted):
    head = losses.make_loss(deep.DQN(loss="c51", atoms=3, value_range=(-1, 1)), T(0.0))
    assert head.target(T([reward]), T([0.9]), YES, T([[0.3, -1, 2]]))[0].tolist() == pytest.approx(
        wanted
    )


def test_c51s_target_has_the_mean_of_the_usual_target():
    head = losses.make_loss(deep.DQN(loss="c51", atoms=11, value_range=(-10, 10)), T(0.0))
    logits = torch.linspace(-1, 2, 11)[None]
    target = head.target(T([1.0]), T([0.5]), NO, logits)
    assert torch.allclose(target @ head.atoms, 1 + 0.5 * head.values(logits))
    assert head.error(target.clamp(min=1e-20).log(), target) == pytest.approx(0, abs=1e-5)


def test_hl_gauss_keeps_the_mean_of_an_in_range_target():
    head = losses.make_loss(deep.DQN(loss="hl_gauss", atoms=21, value_range=(0, 100)), T(0.0))
    wanted = T([0, 0.4, 37.3, 50, 100])
    masses = losses.hl_gauss(wanted, head.edges)
    assert torch.allclose(masses.sum(-1), T(1.0)) and torch.allclose(
        masses @ head.centres, wanted, atol=0.01
    )
    assert torch.allclose(
        head(masses, wanted),
        torch.nn.functional.cross_entropy(masses, masses, reduction="none"),
    )


def test_replay_weights_do_not_broadcast():
    assert losses.weighted_mean(T([[1.0, 3]]), T([[1, 0.5]])).tolist() == [1.25]


def test_schedules_do_not_compound():
    agent = deep.DQN(n_step_start=12, n_step=3, gamma_start=0.96, gamma=0.99, anneal=100)
    assert [agent.correction(0.5), agent.correction(0.5)] == pytest.approx([0.7, 0.7])
    assert [agent.epsilon(p) for p in (0, 0.125, 0.9)] == pytest.approx([1, 0.51, 0.02])
    assert [agent.horizon(u) for u in (0, 50, 500)] == [
        pytest.approx(h) for h in [(12, 0.96), (6, 0.98), (3, 0.99)]
    ]


def test_dueling_centres_the_advantages():
    assert standard.duel(T([[[[5.0]]]]), T([[[[1.0], [3.0]]]])).flatten().tolist() == [4, 6]


def test_a_noisy_layer_is_the_papers_factorized_form():
    layer, x = layers.NoisyLinear(Draws(0, range(2), 0), 4, 3), torch.ones(2, 5, 4).cumsum(2)
    used, again = (Noise(Draws(0, range(2), 1), x) for _ in range(2))
    rows, columns = again.take(4), again.take(3)
    weight = layer.weight + layer.weight_scale * (rows.mT @ columns)
    assert torch.allclose(
        layer(x, used), x @ weight + layer.bias + layer.bias_scale * columns, atol=1e-5
    )
    assert layer.weight_scale.unique().tolist() == [0.25]


@pytest.mark.parametrize("stride", [1, 2])
def test_a_convolution_equals_torchs(stride):
    layer = layers.Convolution(Draws(0, range(2), 0), 2, 5, 3, stride, False)
    x = torch.randn(2, 4, 7, 9, 2, generator=torch.manual_seed(0))
    kernel = layer.dense.linear.weight[1].view(3, 3, 2, 5).permute(3, 2, 0, 1)
    wanted = torch.conv2d(x[1].movedim(3, 1), kernel, layer.dense.linear.bias[1, 0], stride).relu()
    assert torch.allclose(layer(x)[1].movedim(3, 1), wanted, atol=1e-5)


def test_the_nature_network_has_the_papers_size():
    net = standard.QNetwork(
        Draws(0, range(1), 0), deep.ATARI_DQN, Space("image", (1, 84, 84), 6, 4)
    )
    assert (
        sum(weights.numel() for weights in net.parameters())
        == 8224 + 32832 + 36928 + 1606144 + 3078
    )


def test_soft_moe_weights_sum_to_one_and_one_expert_sees_the_mean_token():
    tokens = torch.randn(2, 3, 5, 4, generator=torch.manual_seed(0))
    dispatch, combine = layers.soft_routing(tokens, torch.randn(2, 4, 6))
    assert torch.allclose(dispatch.sum(dim=2), T(1.0)) and torch.allclose(
        combine.sum(dim=3), T(1.0)
    )
    moe = layers.SoftMoE(Draws(0, range(2), 0), 20, 4, 1, 7, 1).requires_grad_(False)
    moe.keys.zero_()
    hidden = (tokens.mean(dim=2) @ moe.into[:, 0] + moe.into_bias[:, 0]).relu()
    wanted = (hidden @ moe.back[:, 0] + moe.back_bias[:, 0]).repeat(1, 1, 5)
    assert torch.allclose(moe(tokens.flatten(2)), wanted, atol=1e-6)


def test_each_expert_answers_for_its_own_share_of_the_slots():
    tokens = torch.randn(1, 3, 5, 4, generator=torch.manual_seed(0))
    moe = layers.SoftMoE(Draws(0, range(1), 0), 20, 4, 2, 7, None).requires_grad_(False)
    assert moe.keys.shape == (1, 4, 2 * 3)  # five tokens need three slots of each of two experts
    for x, found in zip(tokens[0], moe(tokens.flatten(2))[0], strict=True):
        affinity, wanted = (x @ moe.keys[0]).exp(), 0
        for slot, column in enumerate(affinity.T):
            own = (0, slot // 3)
            hidden = (column / column.sum() @ x @ moe.into[own] + moe.into_bias[own]).relu()
            answer = hidden @ moe.back[own] + moe.back_bias[own]
            wanted = wanted + (column / affinity.sum(dim=1))[:, None] * answer
        assert torch.allclose(found, wanted.flatten(), atol=1e-6)


def test_a_reset_halves_the_convolutions_and_redraws_the_rest():
    agent, space = deep.DQN(dueling=True, layer_norm=True), Space("image", (1, 6, 6), 2)
    network = standard.QNetwork(Draws(0, range(1), 0), agent, space)
    assert set(network.parameters()) - set(network.head_weights()) == set(
        network.convolutions.parameters()
    )


@pytest.mark.parametrize("keep", [0.0, 0.5])
def test_a_reset_moves_toward_a_fresh_network(keep):
    old, net, fresh = (
        standard.QNetwork(Draws(s, range(2), 0), deep.DQN(hidden=(5, 6)), Space("vector", (4,), 2))
        for s in (0, 0, 1)
    )
    base.shrink_and_perturb(net, fresh, keep)
    kept = [keep, keep, 0, 0, 0, 0]  # a weight and a bias for each layer
    for share, *weights in zip(
        kept, net.parameters(), old.parameters(), fresh.parameters(), strict=True
    ):
        assert torch.allclose(weights[0], share * weights[1] + (1 - share) * weights[2])


def test_dormant_units_are_counted():
    assert base.dormant_share(T([[[0, 0.01, 1, 3], [0, 0.01, 3, 1]]])).tolist() == [0.5]


@pytest.mark.parametrize("sizes", [(32, 4, 64, 2), (37, 3, 21, 5)])
def test_the_fused_layers_equal_the_plain_ones(sizes):
    batch, inputs, hidden, outputs = sizes
    torch.manual_seed(0)
    x, scale = torch.randn(3, batch, inputs), torch.randn(3, batch, outputs)
    shapes = [(inputs, hidden), (1, hidden), (hidden, outputs), (1, outputs)]
    w1, b1, w2, b2 = weights = [torch.randn(3, *shape, requires_grad=True) for shape in shapes]
    results = [fused.two_layers(x, *weights), (x @ w1 + b1).relu() @ w2 + b2]
    with torch.no_grad():
        assert torch.equal(fused.two_layers(x, *weights), results[0])
    both = [(y, *torch.autograd.grad((scale * y).sum(), weights)) for y in results]
    for ours, plain in zip(*both, strict=True):
        assert torch.allclose(ours, plain, atol=1e-4)
