"""What nearly every submission imports, loaded once, in the process that forks the workers."""

from tdbook._core import jit

jit.COMPILING = False  # no compiling to wait for, and every call to the library can be seen

import matplotlib.pyplot  # noqa: E402, F401

from tdbook import envs, exact, linear, plot, tabular  # noqa: E402, F401
from tdbook.classroom.running import worker  # noqa: E402, F401
from tdbook.classroom.tasks import check_for  # noqa: E402

check_for("TileCoder")
