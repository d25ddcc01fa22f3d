import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from tdbook import plot, stats

RUNS = np.array([[0.0, 2, 4], [2, 4, 10]])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_arrays_and_single_curves_are_drawn():
    ax = plot.curves({"many": RUNS, "one": [1, 3, 5], "series": pd.Series([4, 0])}, window=2)
    drawn = {line.get_label(): line.get_ydata().tolist() for line in ax.lines}
    assert drawn == {"many": [1, 2, 5], "one": [1, 2, 4], "series": [4, 2]}
    many, one, _ = ([*band.get_paths()] for band in ax.collections)
    assert many[0].vertices[:, 1].max() == pytest.approx(stats.mean([3, 7]).high)
    assert not any(len(path.vertices) for path in one)
    assert plot.curves(RUNS).lines[0].get_xydata().tolist() == [[1, 1], [2, 3], [3, 7]]


@pytest.mark.parametrize(
    "given",
    [None, 3, "runs.csv", [], [[1, 2], [3]], np.ones((2, 2, 2)), pd.DataFrame(RUNS), [1, np.nan]],
)
def test_anything_else_is_refused_by_name_before_drawing(given):
    with pytest.raises((TypeError, ValueError), match="'mine'"):
        plot.curves({"good": RUNS, "mine": given})
    assert not plt.get_fignums()


def test_other_marks_name_what_is_wrong():
    ax = plot.subplots()[1]
    with pytest.raises(ValueError, match="window"):
        plot.curves(RUNS, window=-2)
    with pytest.raises(ValueError, match="empty"):
        plot.curves({})
    with pytest.raises(ValueError, match="'mine' must be .runs, 3 points"):
        plot.band(ax, [1, 2, 3], RUNS.T, "mine")
    with pytest.raises(ValueError, match="'mine' must hold one number a run"):
        plot.intervals(ax, {"mine": RUNS})
    with pytest.raises(TypeError, match="rows must be a dict"):
        plot.intervals(ax, RUNS)
