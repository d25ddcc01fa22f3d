import numpy as np
import pytest
import scipy.stats

from tdbook import stats

A, B = np.random.default_rng(0).normal(size=12), np.random.default_rng(1).normal(1, 3, size=30)


def test_intervals_match_scipy():
    assert stats.mean(A)[2:4] == pytest.approx(
        tuple(scipy.stats.ttest_1samp(A, 0).confidence_interval())
    )
    welch = scipy.stats.ttest_ind(A, B, equal_var=False).confidence_interval()
    assert stats.difference(A, B)[2:4] == pytest.approx(tuple(welch))
    paired = scipy.stats.ttest_rel(A, B[:12]).confidence_interval()
    assert stats.difference(A, B[:12])[2:4] == pytest.approx(tuple(paired))
    resampled = scipy.stats.bootstrap([B], np.mean, method="percentile", rng=0).confidence_interval
    assert stats.bootstrap_mean(B)[2:4] == pytest.approx(tuple(resampled), abs=0.1)


def test_moving_mean_and_wrong_rankings():
    assert stats.moving_mean([1, 3, 5, 9], 2).tolist() == [1, 2, 4, 7]
    assert stats.wrong_ranking(np.array([0, 2]), np.array([1]), seeds=1) == pytest.approx(
        0.5, abs=0.03
    )
    assert stats.wrong_ranking(np.array([0, 9]), np.array([1]), seeds=3) == pytest.approx(
        1 / 8, abs=0.03
    )


def test_the_interquartile_mean_is_scipys_and_resamples_within_tasks():
    tasks = np.random.default_rng(0).exponential(size=(3, 5, 2))
    wanted = scipy.stats.trim_mean(np.concatenate(tasks), 0.25)
    assert stats.interquartile_mean(*tasks).value == pytest.approx(wanted)
    steady = stats.interquartile_mean([0] * 4, [1] * 4, [10] * 4)  # pooled draws would vary
    assert steady.low == steady.high == pytest.approx(14 / 6)


def test_curves_of_unequal_run_counts_are_compared_point_by_point():
    a = np.column_stack([A, A**2, np.zeros(12)])
    b = np.column_stack([B, -B, np.zeros(30)])
    low, high = stats.difference(a, b)[2:4]
    wanted = scipy.stats.ttest_ind(a[:, :2], b[:, :2], equal_var=False).confidence_interval()
    assert np.allclose([low[:2], high[:2]], wanted) and low[2] == high[2] == 0
    assert np.isnan(stats.difference(A[:1], B).low)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (stats.moving_mean, (A, 0), "window must be at least 1"),
        (stats.moving_mean, (3.0, 2), "curves must be an array"),
        (stats.bootstrap, (np.mean,), "no samples"),
        (stats.bootstrap, (A, B), "statistic must be a function"),
        (stats.interquartile_mean, (), "no samples"),
        (stats.difference, (A, A[:, None]), "the same axes"),
        (stats.unanimous, (50, 10), "0 or 100"),
        (stats.wrong_ranking, ([1, np.nan], B, 3), "hold NaN"),
        (stats.wrong_ranking, (np.ones((4, 4)), B, 3), "one score a run"),
        (stats.wrong_ranking, ([], B, 3), "at least one run"),
    ],
)
def test_what_would_give_nonsense_is_refused(function, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        function(*arguments)
