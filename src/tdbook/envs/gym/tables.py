"""Reading a Gymnasium environment's transition table, and checking it against its steps."""

import contextlib
import copy
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from tdbook.envs.gym.factory import layers, make, time_limit_of
from tdbook.envs.mdp import FiniteMDP
from tdbook.envs.outcomes import Outcome

_HARMLESS_WRAPPERS = ("TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics")
TRIAL_STEPS = 6000
SURPRISE = 30  # a true table gives counts this unlikely, in log odds, once in about 1e13 pairs
_ADVICE = "mend one of them, or learn from steps by passing the environment itself"


def _trials(env: Any) -> Iterator[tuple[Any, Any, tuple]]:
    """Steps from every state if it can be set, as `s` is in Gymnasium's own, or else on a walk."""
    state = env.reset(seed=0)[0]
    rng = np.random.default_rng(0)
    if not env.initial_state_distrib[state]:
        raise ValueError(
            f"reset gave state {state}, but initial_state_distrib never does: {_ADVICE}"
        )
    if getattr(env, "s", None) == state:
        pairs = [(s, a) for s, actions in env.P.items() for a in actions]
        for state, action in pairs * min(max(TRIAL_STEPS // len(pairs), 1), 100):
            env.reset()  # in case it keeps more than `s`, such as a count of steps
            env.s = state
            yield state, action, env.step(action)
        return
    for _ in range(TRIAL_STEPS):
        action = list(env.P[state])[rng.integers(len(env.P[state]))]
        yield state, action, (step := env.step(action))
        state = env.reset()[0] if step[2] or step[3] else step[0]


def _require_agreement(env: Any, mdp: FiniteMDP) -> None:
    seen: dict[tuple, Counter] = defaultdict(Counter)
    for state, action, (there, reward, terminated, *_) in _trials(env):
        seen[state, action][int(there), round(float(reward), 6), bool(terminated)] += 1
    reached = mdp.start > 0
    reached[mdp.next_state[~mdp.terminated]] = True
    for (state, action), counts in seen.items():
        stated: dict[tuple, float] = defaultdict(float)
        for chance, there, reward, terminated in env.P[state][action]:
            stated[int(there), round(float(reward), 6), bool(terminated)] += chance
        expected = {outcome: stated[outcome] * counts.total() for outcome in counts}
        surprise = sum(
            n * math.log(n / expected[o]) if expected[o] else math.inf for o, n in counts.items()
        )
        if reached[state] and surprise > SURPRISE + len(stated) * math.log(counts.total() + 1):
            raise ValueError(
                f"step disagrees with the table P for action {action} in state {state}. As (next "
                f"state, reward, terminated), it gave {dict(counts)}, and P has "
                f"{ {outcome: p for outcome, p in stated.items() if p} }: {_ADVICE}"
            )


def from_gymnasium(env: gym.Env | str) -> FiniteMDP:
    """The MDP of an environment, or an id, that publishes its table `P`, as FrozenLake does.

    States and actions keep Gymnasium's numbers, and the time limit carries over. A few thousand
    steps of a copy test that the table is true.
    """
    if isinstance(env, str):
        with contextlib.closing(make(env)) as made:
            return from_gymnasium(made)
    core: Any = env.unwrapped
    for needed in ("P", "initial_state_distrib"):
        if not hasattr(core, needed):
            raise ValueError(
                f"{type(core).__name__} publishes no transition table (it has no `{needed}`): "
                "pass it to tabular.control or deep.train as it is"
            )
    if getattr(core, "fickle_passenger", False):
        raise ValueError("fickle_passenger acts outside Taxi's transition table: turn it off")
    for layer in layers(env):
        if type(layer).__name__ not in _HARMLESS_WRAPPERS:
            raise ValueError(
                f"the transition table does not show what the wrapper {type(layer).__name__} "
                "does: pass the environment without it"
            )
    outcomes = [
        Outcome(state, action, *result)
        for state, actions in core.P.items()
        for action, results in actions.items()
        for result in results
    ]
    start = core.initial_state_distrib
    mdp = FiniteMDP(outcomes, start, n_states=len(start), time_limit=time_limit_of(env))
    # The table and any window are shared: one is large, and the other cannot be copied.
    shared = [core.P, *(v for v in vars(core).values() if type(v).__module__.startswith("pygame"))]
    trial = copy.deepcopy(core, {id(value): value for value in shared})
    trial.render_mode = None
    _require_agreement(trial, mdp)
    return mdp
