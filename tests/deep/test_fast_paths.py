"""Each form that is there for speed gives the plain form's outputs and gradients."""

import numpy as np
import pytest
import torch

from tdbook import deep
from tdbook.deep.fast import noisy, patches
from tdbook.deep.networks import layers, standard
from tdbook.deep.randomness import Draws, Noise
from tdbook.deep.tasks.spaces import Space


def assert_alike(quick, plain, inputs):
    scale = torch.randn(plain.shape, dtype=plain.dtype, generator=torch.manual_seed(1))
    both = [(y, *torch.autograd.grad((scale * y).sum(), inputs)) for y in (quick, plain)]
    for ours, wanted in zip(*both, strict=True):
        assert torch.allclose(ours, wanted, atol=1e-10)


@pytest.mark.parametrize("layer_norm", [False, True])
@pytest.mark.parametrize(
    "runs, shape, lit",
    [(3, (10, 7, 9), 0.02), (2, (1, 2, 5), 0.3), (2, (3, 6, 6), 1.0), (1, (4, 45, 38), 0.001)],
)
def test_distinct_patches_give_the_whole_convolution(runs, shape, lit, layer_norm):
    agent, rng = deep.DQN(layer_norm=layer_norm), np.random.default_rng(0)
    network = standard.QNetwork(Draws(0, range(runs), 0), agent, Space("image", shape, 2)).double()
    size = (runs, 12, *shape)
    screens = torch.from_numpy(rng.integers(1, 256, size, np.uint8) * (rng.random(size) < lit))
    first = network.convolutions[0]
    assert patches.convolve(screens, first.size, first.stride, torch.Tensor.float) is not None
    weights = list(network.convolutions.parameters())
    assert_alike(network.encode(screens), network.encode(screens.double()), weights)


def test_screens_that_differ_everywhere_are_left_to_torch():
    screens = torch.from_numpy(
        np.random.default_rng(0).integers(0, 256, (1, 32, 3, 9, 9), np.uint8)
    )
    assert patches.convolve(screens, 3, 1, torch.Tensor.float) is None


@pytest.mark.parametrize("stride", [1, 2])
def test_one_runs_convolution_equals_its_place_in_a_stack(stride):
    alone, stack = (
        layers.Convolution(Draws(0, range(n), 0), 2, 5, 3, stride, False) for n in (1, 2)
    )
    x = torch.randn(2, 4, 7, 9, 2, generator=torch.manual_seed(0))
    assert torch.allclose(alone(x[:1]), stack(x)[:1], atol=1e-5)


@pytest.mark.parametrize("batch", [1, noisy.FEW_ROWS + 1])
def test_the_quick_noisy_layers_equal_the_listed_one(batch):
    torch.manual_seed(0)
    shapes = [(batch, 7), (7, 5), (1, 5), (7, 5), (1, 5)]
    inputs = [torch.randn(3, *shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    x, mean, bias, *scales = inputs[0].relu(), *inputs[1:]
    factors = torch.randn(3, 1, 12, dtype=torch.float64)
    plain = layers.add_noise(x @ mean + bias, x, *scales, *factors.split([7, 5], dim=2))
    with torch.no_grad():
        assert torch.allclose(noisy.layer(x, mean, bias, *scales, factors), plain)
    assert_alike(noisy.layer(x, mean, bias, *scales, factors), plain, [x, *inputs[1:]])


def test_noise_factors_are_signed_roots_of_normal_draws():
    factors = Noise(Draws(0, range(2), 1), torch.empty(0)).take(200_001)[:, 0]
    normal = factors * factors.abs()
    moments = [normal.pow(power).mean().item() for power in (1, 2, 4)]
    assert moments == pytest.approx([0, 1, 3], rel=0.02, abs=0.01)
    assert abs(torch.corrcoef(normal)[0, 1]) < 0.01


@pytest.mark.parametrize("layer_norm", [False, True])
@pytest.mark.parametrize("size", [3, 9])
def test_centring_after_the_first_layer_is_centring_before_it(layer_norm, size):
    agent = deep.DQN(centre_images=True, layer_norm=layer_norm, convolutions=((4, size, 2),))
    space, rng = Space("image", (2, 13, 16), 2), np.random.default_rng(0)
    network = standard.QNetwork(Draws(0, range(2), 0), agent, space).double()
    screens = torch.from_numpy(np.where(rng.random((2, 6, 2, 13, 16)) < 0.01, 255, 80).astype("u1"))
    for half in screens.chunk(2, dim=1):
        network.standardize.track(half)
    centred = network.prepare(screens.double())
    assert centred.mean(dim=1).abs().max() < 1e-9
    assert centred.std() > 0.1
    plain = network.convolutions[0].forward(centred.movedim(2, 4)).flatten(2)
    assert_alike(network.encode(screens), plain, list(network.convolutions.parameters()))
