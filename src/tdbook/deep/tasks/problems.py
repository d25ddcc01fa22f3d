"""Whatever the reader passes as an environment: making it, and describing it to a network."""

import contextlib
import importlib
import re
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from tdbook._core.fingerprints import content_digest
from tdbook.deep.tasks.spaces import Reader, Space, to_text
from tdbook.envs.featured import Featured, table_of
from tdbook.envs.grid import Gridworld
from tdbook.envs.gym.factory import actions_of, make, new_env, spec_of
from tdbook.envs.gym.views import to_gymnasium
from tdbook.envs.mdp import FiniteMDP
from tdbook.envs.simulator import Simulator

BuiltIn = Simulator | FiniteMDP | Featured
Problem = BuiltIn | str | gym.Env | Callable[[], gym.Env]
ATARI_FRAMES = 4


def is_atari(problem: Problem) -> bool:
    return isinstance(problem, str) and "ale_py" in str(spec_of(problem).entry_point)


def _make_atari(name: str) -> gym.Env:
    try:
        importlib.import_module("cv2")
    except ImportError as error:
        raise ImportError(f"{name} needs: pip install opencv-python-headless") from error
    env: Any = make(name, frameskip=1)
    if env.unwrapped.get_action_meanings()[0] != "NOOP":
        env.close()
        raise ValueError(
            f"{name} has no action that does nothing, which the standard preprocessing needs: "
            "pass a function that wraps it in AtariPreprocessing(env, noop_max=0) and a frame stack"
        )
    return gym.wrappers.AtariPreprocessing(env)


def make_env(problem: Any, space: Space | None = None) -> gym.Env:
    """One frame at a time. Agents that were saved after training on raw screens still get those."""
    if is_atari(problem) and (space is None or space.frames > 1):
        return _make_atari(problem)
    return to_gymnasium(problem) if isinstance(problem, BuiltIn) else new_env(problem)


def with_frames(env: gym.Env, space: Space) -> gym.Env:
    if space.frames == 1:
        return env
    stacked: Any = gym.wrappers.FrameStackObservation(env, space.frames)
    return gym.wrappers.ReshapeObservation(stacked, space.stacked_shape)


def _order_of(mdp: FiniteMDP) -> str:
    """A network knows states and actions by number, so the same labels must have the same order."""
    if isinstance(mdp, Gridworld):
        return "a map of {} by {}".format(*mdp.cells.shape)
    if isinstance(mdp.states, range) and isinstance(mdp.actions, range):
        return ""
    lists = (list(labels) for labels in (mdp.states, mdp.actions))
    states, actions = (re.sub(r" at 0x\w+", "", repr(labels)) for labels in lists)
    digest = content_digest((states + actions).encode())[:8]
    return f"states={states[:200]}, actions={actions[:200]} ({digest})"


def describe(problem: Problem, like: Space | None = None) -> Space:
    """A problem's space. `like` reads it as agents with that space would."""
    with contextlib.closing(make_env(problem, like)) as env:
        actions = actions_of(env)
        reader = Reader(env.observation_space, like)
        if isinstance(problem, Simulator):
            shape = problem.blank().shape
            frames = problem.frames
            masked = False
        else:
            stacks = is_atari(problem) and isinstance(env, gym.wrappers.AtariPreprocessing)
            shape = reader.shape
            frames = ATARI_FRAMES if stacks else 1
            masked = not stacks and "action_mask" in env.reset(seed=0)[1]
    labelled = False
    if mdp := table_of(problem):
        masked = not mdp.legal[mdp.live].all()
    if isinstance(problem, FiniteMDP):
        numbers = tuple(range(problem.n_states)), tuple(range(problem.n_actions))
        labelled = (tuple(problem.states), tuple(problem.actions)) != numbers
    return Space(
        kind=reader.kind,
        shape=shape,
        n_actions=len(actions),
        frames=frames,
        n_states=int(reader.space.n) if reader.kind == "discrete" else 0,
        masked=masked,
        first_action=actions.start,
        labelled=labelled,
        observations=to_text(reader.space) if frames == 1 else "",
        real_pixels=reader.real_pixels,
        order=_order_of(problem) if isinstance(problem, FiniteMDP) else "",
    )


def id_of(problem: Problem) -> str | None:
    """The Gymnasium id behind a problem, however it was made."""
    if isinstance(problem, BuiltIn):
        return None
    with contextlib.closing(make_env(problem)) as env:
        return getattr(env.unwrapped.spec, "id", None)


def name_of(problem: Problem | None) -> str | None:
    """What sets a problem apart, if it is data. Nothing can tell whether code has changed."""
    if mdp := table_of(problem):
        columns = (*mdp.sampler, getattr(problem, "features", ()))
        content = b"".join(np.asarray(column).tobytes() for column in columns)
        return f"{problem} {mdp.time_limit} {content_digest(content)}"
    return str(problem) if isinstance(problem, str | Simulator) else None
