"""Setting up the processor for training."""

import contextlib
from collections.abc import Iterator

import numpy as np
import torch

from tdbook._core.jit import quick_compiling


@contextlib.contextmanager
def tuned(large: bool) -> Iterator[None]:
    """Small networks run fastest on one thread, and with denormal numbers flushed to zero."""
    threads = torch.get_num_threads()
    torch.set_num_threads(threads if large else 1)
    torch.set_flush_denormal(True)
    np.empty(30 << 20, np.uint8)  # freeing this stops glibc giving each large temporary back
    try:
        with quick_compiling():
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
