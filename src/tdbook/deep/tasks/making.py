"""Making whatever the reader passes as an environment."""

import contextlib
import importlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium as gym

from tdbook._core.optional import optional
from tdbook.deep.tasks.spaces import Reader, Space, to_text
from tdbook.envs.featured import Featured, table_of
from tdbook.envs.gym.making import actions_of, make, new_env
from tdbook.envs.gym.views import to_gymnasium
from tdbook.envs.mdp import FiniteMDP
from tdbook.envs.simulator import Simulator

Ours = Simulator | FiniteMDP | Featured
Problem = Ours | str | Callable[[], gym.Env]
ATARI_FRAMES = 4


def is_atari(problem: Problem) -> bool:
    if not isinstance(problem, str):
        return False
    if problem not in gym.registry:
        optional("ale_py")  # which registers its ids
    home = getattr(gym.registry.get(problem), "entry_point", "")
    return problem.startswith("ALE/") or "NoFrameskip-v" in problem or "ale_py" in str(home)


def _make_atari(name: str) -> gym.Env:
    try:
        for module in ("ale_py", "cv2"):
            importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{name} needs: pip install ale-py opencv-python-headless") from error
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
    return to_gymnasium(problem) if isinstance(problem, Ours) else new_env(problem)


def with_frames(env: gym.Env, space: Space) -> gym.Env:
    if space.frames == 1:
        return env
    stacked: Any = gym.wrappers.FrameStackObservation(env, space.frames)
    return gym.wrappers.ReshapeObservation(stacked, space.stacked_shape)


def limited(problem: Problem, space: Space, steps: int) -> Problem:
    """The same problem, with its episodes cut short after so many steps."""
    if isinstance(problem, Simulator):
        return replace(problem, time_limit=min(steps, problem.time_limit))
    return lambda: gym.wrappers.TimeLimit(make_env(problem, space), steps)


def describe(problem: Problem, like: Space | None = None) -> Space:
    """A problem's space. `like` reads it as agents with that space would."""
    with contextlib.closing(make_env(problem, like)) as env:
        grid = isinstance(env.observation_space, gym.spaces.Box)
        grid = grid and len(env.observation_space.shape or ()) > 1  # may be read in either way
        kind = like.kind if like and like.kind != "discrete" and grid else None
        actions, reader = actions_of(env), Reader(env.observation_space, kind)
        if isinstance(problem, Simulator):
            shape, frames, masked = problem.blank().shape, problem.frames, False
        else:
            stacks = is_atari(problem) and isinstance(env, gym.wrappers.AtariPreprocessing)
            shape, frames = reader.shape, ATARI_FRAMES if stacks else 1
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
    )


def portable(problem: Problem) -> Problem:
    """An id as its full specification, since a worker knows nothing that the reader registered."""
    if not isinstance(problem, str) or is_atari(problem):
        return problem
    with contextlib.closing(make(problem)) as env:
        return partial(gym.make, env.spec or problem)
