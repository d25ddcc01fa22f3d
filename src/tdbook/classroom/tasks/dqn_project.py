"""Checks for the project that builds DQN from nothing."""

import copy
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from tdbook.classroom.hints import Wrong
from tdbook.classroom.tasks.agent_project import Spy
from tdbook.classroom.tasks.choices import check_epsilon_greedy
from tdbook.classroom.tasks.comparing import (
    Check,
    Pure,
    diagnose,
    discount,
    margin,
    numbers,
    rate,
    same,
    size,
)
from tdbook.classroom.tasks.networks import BATCH, fixed_batch, outcome, small_network, tensor
from tdbook.classroom.tasks.recorder import Recorder

Slip = str | None
SAMPLES = 1000


class _Buffer:
    """Stands in for a well-filled buffer."""

    def __init__(self, **methods: Callable[..., Any]) -> None:
        vars(self).update(methods)

    def __len__(self) -> int:
        return 10_000


def _step(t: int) -> tuple[Any, ...]:
    state, following = np.array([[t, -t], [t + 1, t]], np.float32)
    return state, t % 3, t + 0.5, following, t % 4 == 0


def _sampled(buffer: Any, count: int) -> list[int]:
    """Which steps a sample holds."""
    batch = buffer.sample(count)
    if not isinstance(batch, tuple | list) or len(batch) != 5:
        raise Wrong("`sample` must return five arrays.")
    columns = [np.asarray(column) for column in batch]
    if [c.shape for c in columns] != [(count, 2), (count,), (count,), (count, 2), (count,)]:
        raise Wrong("The states must have the shape (n, inputs), and the other arrays (n,).")
    times = columns[0][:, 0].astype(int).tolist()
    if not np.array_equal(np.column_stack(columns), [np.hstack(_step(t)) for t in times]):
        raise Wrong(mistake="unfilled")
    return times


def check_buffer(make: Callable[..., Any], rng: Generator) -> None:
    for capacity, added in [(9, 4), (5, 13), (4, 4)]:
        buffer = make(capacity, 2, rng)
        kept = list(range(1, added + 1))[-capacity:]
        for t in range(1, added + 1):
            buffer.add(*_step(t))
        if len(buffer) != len(kept):
            raise Wrong("`len` must count the steps that the buffer holds now.")
        _sampled(buffer, 3)
        times = [_sampled(buffer, 1)[0] for _ in range(SAMPLES)]
        if set(times) - set(kept):
            raise Wrong(mistake="stale")
        shares = np.bincount(times, minlength=added + 1)[kept] / SAMPLES
        if np.abs(shares - 1 / len(kept)).max() > margin(SAMPLES):
            raise Wrong("Each stored step, the newest too, must be as likely as any other.")


@torch.no_grad()
def check_network(make: Callable[..., Any], rng: Generator) -> None:
    for inputs, actions in [(4, 2), (3, 5)]:
        network = make(inputs, actions)
        x = tensor(rng.normal(size=(50, inputs)))
        if not isinstance(network, nn.Module) or network(x).shape != (50, actions):
            raise Wrong("Return a torch module that takes (batch, inputs) to (batch, actions).")
        if set(network.parameters()) & set(make(inputs, actions).parameters()):
            raise Wrong("Each call must make a network with weights of its own.")
        outputs = []
        for _ in range(10):
            for weights in network.parameters():
                weights.copy_(tensor(rng.normal(size=weights.shape)))
            outputs.append(network(x))
        if torch.stack(outputs).min() > -1.1 or torch.stack(outputs).max() < 1.1:
            raise Wrong(mistake="bounded output")
        bend = network(x) + network(-x) - 2 * network(0 * x)
        if bend.abs().max() < 1e-4 * network(x).abs().max():
            raise Wrong("Your network is linear. What must come between its layers?")


def _loss(slip: Slip, online: nn.Module, target: nn.Module, batch: tuple, gamma: float) -> Tensor:
    states, actions, rewards, next_states, terminated = batch
    following = (online if slip == "no target network" else target)(next_states).detach().amax(1)
    targets = rewards + tensor(discount(slip, gamma, terminated.numpy())) * following
    predicted = online(states).gather(1, actions[:, None])
    return (((predicted if slip == "broadcast" else predicted[:, 0]) - targets) ** 2).mean()


_LOSS_MISTAKES = ["no target network", "broadcast", "terminal", "no gamma"]


def check_target_loss(function: Callable[..., Any], rng: Generator) -> None:
    online = small_network(rng)
    target = small_network(rng)
    gamma = rate(rng)
    batch = tuple(map(tensor, fixed_batch(rng)))
    got = outcome(online, lambda net: function(net, target, copy.deepcopy(batch), gamma))
    diagnose(
        lambda slip: same(got, outcome(online, lambda n: _loss(slip, n, target, batch, gamma))),
        _LOSS_MISTAKES,
        "Your loss, or its gradient, is wrong on a fixed batch.",
    )


def _weights(network: nn.Module) -> tuple[np.ndarray, ...]:
    return tuple(weights.detach().numpy().copy() for weights in network.parameters())


def check_agent(make: Callable[..., Any], rng: Generator) -> None:
    first = small_network(rng)
    arrays = fixed_batch(rng)
    calls = ["learn", "learn", "sync", "learn"]
    stored = tuple(part.numpy() for part in map(tensor, arrays))

    def agent_for(network: nn.Module) -> Any:
        buffer = _Buffer(sample=lambda n: copy.deepcopy(stored))
        return make(network, torch.optim.SGD(network.parameters(), 0.02), buffer, BATCH, 0.8, rng)

    online = copy.deepcopy(first)
    agent = agent_for(online)
    for call in calls:
        getattr(agent, call)()

    def explains(slip: Slip) -> bool:
        net = copy.deepcopy(first)
        target = copy.deepcopy(first)
        optimizer = torch.optim.SGD(net.parameters(), 0.02)
        for call in calls:
            if call == "sync":
                target = copy.deepcopy(net)
                continue
            if slip != "old gradients":
                optimizer.zero_grad()
            _loss(slip, net, target, tuple(map(tensor, arrays)), 0.8).backward()
            optimizer.step()
        return same(_weights(online), _weights(net))

    advice = "After learn, learn, sync and learn on a fixed batch, your weights are wrong."
    diagnose(explains, ["old gradients", *_LOSS_MISTAKES], advice)

    def chooser(values: np.ndarray, legal: np.ndarray, epsilon: float) -> Callable[[], Any]:
        network = nn.Linear(3, len(values))
        network.weight.data = torch.zeros(len(values), 3)
        network.bias.data = tensor(values)
        acting = agent_for(nn.Sequential(network))
        return lambda: acting.act(np.ones(3, np.float32), epsilon)

    check_epsilon_greedy(chooser, rng, ties=False)


class _DeepSpy(Spy):
    def __init__(self, env: Recorder, rng: Generator) -> None:
        super().__init__(env, rng)
        self.buffer = _Buffer(add=self.hear)
        self.calls = list[tuple[int, str]]()

    def learn(self) -> None:
        self.calls.append((len(self.told), "learn"))

    def sync(self) -> None:
        self.calls.append((len(self.told), "sync"))


def check_run(function: Callable[..., Any], rng: Generator) -> None:
    for steps, warmup, update_every, target_every in [
        (60, 12, 4, 10),
        (45, 7, 1, 9),
        (33, 0, 3, 33),
    ]:
        spy = _DeepSpy(env := Recorder(rng, np.inf, vectors=True), rng)
        returns = function(env, spy, steps, lambda t: 1 / t, warmup, update_every, target_every)
        if len(env.moves) != steps:
            raise Wrong(f"You took {len(env.moves)} steps when asked for {steps}.")
        times = range(1, steps + 1)
        spy.require_faithful_loop([1 / t for t in times])
        learns = [(t, "learn") for t in times if t > warmup and t % update_every == 0]
        if spy.calls != sorted(learns + [(t, "sync") for t in times if t % target_every == 0]):
            raise Wrong("You learn or sync at the wrong times. Count the steps from 1.")
        if not same(returns, np.array(env.returns())):
            raise Wrong("Return the sum of rewards of each episode that ended.")


def _double(slip: Slip, online: Any, lagged: Any, rewards: Any, ends: Any, gamma: float) -> Any:
    value = lagged[np.arange(len(online)), (lagged if slip == "one table" else online).argmax(1)]
    return rewards + discount(slip, gamma, ends) * (
        value[:, None] if slip == "broadcast" else value
    )


def _double_inputs(rng: Generator) -> tuple[Any, ...]:
    n = size(rng, 2)
    return *rng.normal(size=(2, n, size(rng, 2))), numbers(rng, n), rng.random(n) < 0.3, rate(rng)


def _check_soft_update(function: Callable[..., Any], rng: Generator) -> None:
    online = small_network(rng)
    target = small_network(rng)
    before = _weights(online)
    wanted = tuple(0.2 * a + 0.8 * b for a, b in zip(before, _weights(target), strict=True))
    function(online, target, 0.2)
    if not same(_weights(target), wanted) or not same(_weights(online), before):
        raise Wrong("Move each of the target's weights that share of the way, and nothing else.")


_EXTENSIONS: dict[int, Check] = {
    5: Pure(_double, _double_inputs, ["one table", "terminal", "no gamma", "broadcast"], tensor),
    3: _check_soft_update,
    2: Pure(
        lambda _, value, advantages: value + advantages - advantages.mean(axis=1, keepdims=True),
        lambda r: (numbers(r, n := size(r), 1), numbers(r, n, size(r, 2))),
        [],
        tensor,
    ),
}


def check_extension(function: Callable[..., Any], rng: Generator) -> None:
    if (check := _EXTENSIONS.get(len(inspect.signature(function).parameters))) is None:
        raise Wrong("Give your function the arguments of one of the three extensions.")
    check(function, rng)


CHECKS: dict[str, Check] = {
    "ReplayBuffer": check_buffer,
    "make_q_network": check_network,
    "target_loss": check_target_loss,
    "DQNAgent": check_agent,
    "run_dqn": check_run,
    "dqn_extension": check_extension,
}
