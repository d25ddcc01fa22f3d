"""A training's state as plain data. Each part names what it must keep in its `STATE`.

Those of its arrays whose size depends on the length of training are also in its `GROWING`.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


def capture(part: Any) -> Any:
    """A part's state as dictionaries, lists, arrays and numbers."""
    if isinstance(part, nn.Module):
        return {name: capture(tensor) for name, tensor in part.state_dict().items()}
    if isinstance(part, Tensor):
        return part.detach().cpu().numpy()
    if isinstance(part, np.random.Generator):
        return part.bit_generator.state
    if isinstance(part, list):
        return [capture(item) for item in part]
    if hasattr(part, "STATE"):
        return {name: capture(getattr(part, name)) for name in part.STATE}
    return part


def restore(part: Any, saved: Any) -> Any:
    """The part in its saved state. Weights change in place, since other parts hold them too."""
    if isinstance(part, nn.Module):
        part.load_state_dict({name: torch.from_numpy(array) for name, array in saved.items()})
    elif isinstance(part, Tensor):
        return torch.from_numpy(saved).to(part)
    elif isinstance(part, np.random.Generator):
        part.bit_generator.state = saved
    elif isinstance(part, list) and len(part) == len(saved):
        return list(map(restore, part, saved, strict=True))
    elif hasattr(part, "STATE"):
        for name in part.STATE:
            if (own := getattr(part, name)) is not None and saved[name] is not None:
                grows = name in getattr(part, "GROWING", ())
                setattr(part, name, (_written_into if grows else restore)(own, saved[name]))
    else:
        return saved
    return part


def _written_into(array: np.ndarray, saved: np.ndarray) -> np.ndarray:
    array[tuple(map(slice, saved.shape))] = saved
    return array
