"""Setting up the processor for training."""

import contextlib
from collections.abc import Iterator

import numpy as np
import torch


@contextlib.contextmanager
def tuned(large: bool) -> Iterator[None]:
    """Small networks run fastest on one thread, and with denormal numbers flushed to zero."""
    threads = torch.get_num_threads()
    torch.set_num_threads(threads if large else 1)
    torch.set_flush_denormal(True)
    # Freeing this stops glibc giving each large temporary back, which slows a Soft MoE by a third.
    np.empty(30 << 20, np.uint8)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
