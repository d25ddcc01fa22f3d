import gc

import numba
import pytest

from tdbook.jit import compiled


def ours(function):
    function.__module__ = "tdbook.example"
    return compiled(function)


@pytest.mark.parametrize("collecting", [True, False])
def test_compiling_leaves_the_garbage_collector_as_it_was(collecting):
    inner = ours(lambda x: x + 1)
    gc.enable() if collecting else gc.disable()
    try:
        assert ours(lambda x: 2 * inner(x))(1) == 4 and gc.isenabled() == collecting
        with pytest.raises(numba.TypingError):
            ours(lambda x: inner(x).missing)(1.0)
        assert gc.isenabled() == collecting
    finally:
        gc.enable()
