import gc

import numba
import pytest

from tdbook._core.jit import compiled, quick_compiling


@pytest.mark.parametrize("collecting", [True, False])
def test_compiling_leaves_the_garbage_collector_as_it_was(collecting):
    inner = compiled(lambda x: x + 1)
    gc.enable() if collecting else gc.disable()
    try:
        with quick_compiling():
            assert compiled(lambda x: 2 * inner(x))(1) == 4 and gc.isenabled() == collecting
        with pytest.raises(numba.TypingError), quick_compiling():
            compiled(lambda x: inner(x).missing)(1.0)
        assert gc.isenabled() == collecting
    finally:
        gc.enable()
