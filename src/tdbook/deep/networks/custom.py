"""A reader's own torch module, written for one run, and stacked for many."""

import copy
import inspect
from typing import Any

import torch
from torch import Tensor, nn

from tdbook.deep.networks.base import Network
from tdbook.deep.randomness import Draws, Noise
from tdbook.deep.settings import NetworkSettings
from tdbook.deep.tasks.spaces import Space


def _make(maker: Any, inputs: int | tuple[int, ...], outputs: int, seed: int) -> nn.Module:
    if isinstance(maker, nn.Module):
        return copy.deepcopy(maker)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        needed = [p for p in inspect.signature(maker).parameters.values() if p.default is p.empty]
        module = maker(inputs, outputs) if needed else maker()
    if not isinstance(module, nn.Module):
        raise TypeError(f"network must return a torch.nn.Module, got {module!r}")
    return module


def _places(module: nn.Module) -> dict[str, str]:
    """For each attribute that holds a tensor, that tensor's first name.

    torch's own tying of weights would swap a layer that is used twice in twice, and not restore it.
    """
    first_names = {id(t): name for name, t in [*module.named_parameters(), *module.named_buffers()]}
    places = {}
    for path, layer in module.named_modules():
        options: Any = dict(prefix=path, recurse=False, remove_duplicate=False)
        for place, tensor in [*layer.named_parameters(**options), *layer.named_buffers(**options)]:
            places[place] = first_names[id(tensor)]
    return places


class CustomNetwork(Network):
    """The module sees (batch, inputs), or (batch, channels, rows, columns) for images."""

    def __init__(self, draws: Draws, settings: NetworkSettings, space: Space) -> None:
        super().__init__(len(draws), space, settings)
        inputs = space.stacked_shape if space.kind == "image" else self.inputs
        outputs = space.n_actions * self.atoms
        modules = [_make(settings.network, inputs, outputs, seed) for seed in draws.seeds()]
        if len(set(map(id, modules))) < len(modules):
            raise ValueError("network must make a new module each time that it is called")
        self.template = [copy.deepcopy(modules[0])]  # in a list, so that torch leaves it alone
        weights, buffers = torch.func.stack_module_state(modules)
        if not any(tensor.requires_grad for tensor in weights.values()):
            raise ValueError("network has no weights to train")
        self.names = [*weights, *buffers]
        self.places = _places(self.template[0])
        self.weights = nn.ParameterList(nn.Parameter(w, w.requires_grad) for w in weights.values())
        self.others = nn.Module()
        for i, buffer in enumerate(buffers.values()):
            self.others.register_buffer(str(i), buffer)
        self._try_out(inputs, outputs)

    def get_extra_state(self) -> Tensor:
        """The kinds of layer, so that saved weights cannot enter another network of their shape."""
        kinds = " ".join(type(layer).__name__ for layer in self.template[0].modules())
        return torch.tensor([list(kinds.encode())], dtype=torch.uint8)

    def set_extra_state(self, state: Tensor) -> None:
        saved, own = (bytes(row[0].tolist()).decode() for row in (state, self.get_extra_state()))
        if saved != own:
            raise ValueError(f"network has the layers {own}, but the saved one had {saved}")

    def _try_out(self, inputs: int | tuple[int, ...], outputs: int) -> None:
        x = torch.zeros(
            len(self.weights[0]), 3, *((inputs,) if isinstance(inputs, int) else inputs)
        )
        try:
            with torch.no_grad():
                y = self._apply_to(x)
        except (RuntimeError, ValueError) as error:
            advice = " Not every operation can be stacked: try runs=1." * (len(x) > 1)
            raise ValueError(
                f"network failed on a batch of shape {tuple(x.shape[1:])}: {error}.{advice}"
            ) from error
        if not isinstance(y, Tensor) or y.shape[1:] != (3, outputs):
            found = tuple(y.shape[1:]) if isinstance(y, Tensor) else type(y).__name__
            raise ValueError(
                f"for a batch of 3, network must give (3, {outputs}), but gave {found}"
            )

    def _apply_to(self, x: Tensor) -> Any:
        module = self.template[0]
        module.train(torch.is_grad_enabled())  # dropout and batch statistics are for learning alone
        state = dict(zip(self.names, [*self.weights, *self.others.buffers()], strict=True))

        def one_run(state: dict[str, Tensor], x: Tensor) -> Any:
            by_place = {place: state[name] for place, name in self.places.items()}
            return torch.func.functional_call(module, by_place, (x,), tie_weights=False)

        if len(x) > 1:
            return torch.func.vmap(one_run, randomness="different")(state, x)
        y = one_run({name: tensor[0] for name, tensor in state.items()}, x[0])
        return y[None] if isinstance(y, Tensor) else y

    def forward(self, observations: Tensor, noise: Noise | None = None) -> Tensor:
        outputs = self._apply_to(self.prepare(observations))
        return self.in_rewards_units(outputs.unflatten(2, (-1, self.atoms)))

    def head_weights(self) -> list[Tensor]:
        """Those of the last layer to be defined."""
        layers = [name.rpartition(".")[0] for name in self.names[: len(self.weights)]]
        return [w for w, layer in zip(self.weights, layers, strict=True) if layer == layers[-1]]
