import numpy as np
import pytest

from tdbook import stats
from tdbook.book.recording import Ledger
from tdbook.build import chance, drift, reproduction
from tdbook.records.entries import Entries, Entry, read_csv, to_csv


def entry(kind, value, se=0.0, runs=32):
    return Entry("x", kind, value, se, value - 2 * se, value + 2 * se, runs)


def trained(runs, name="x"):
    value, se, low, high, count = stats.mean(runs)
    return Entry(name, "chaotic", value, se, low, high, count, list(runs))


def drifts(old, new, count=1):
    return list(drift.number_changes(Entries.of([old]), Entries.of([new]), count))


@pytest.mark.parametrize(
    ("kind", "value", "se", "allowed"),
    [
        ("exact", 500, 0, 5e-7),
        ("exact", 0, 0, 1e-9),
        ("probe", 3, 0, 3e-5),
        ("stack", 3, 0, 6e-4),
        ("seeded", 7, 2, 0.2),
        ("chaotic", 200, 0, 3.6335 * 6 / 4),  # Student's t for 31 degrees, at 0.001
        ("chaotic", 0, 1, 3.6335 * 2**0.5),
    ],
)
def test_tolerances_follow_from_the_kind(kind, value, se, allowed):
    assert not drifts(entry(kind, value, se), entry(kind, value + 0.99 * allowed, se))
    assert drifts(entry(kind, value, se), entry(kind, value - 1.01 * allowed, se))


def test_a_new_runs_spread_does_not_widen_its_tolerance():
    assert drifts(entry("chaotic", 98.8, 0.3, runs=16), entry("chaotic", 55.6, 11, runs=16), 200)


@pytest.mark.parametrize(("runs", "spread"), [(16, 12), (32, 20), (64, 30)])
def test_a_quarter_of_the_runs_going_dead_is_caught(runs, spread):
    old, new = np.random.default_rng(0).normal(150, spread, (2, runs))
    assert not drifts(trained(old), trained(new), 200)
    new[::4] = 22
    assert "runs below every accepted run" in drifts(trained(old), trained(new), 200)[0]


def test_a_rare_failure_is_forgiven_but_a_common_one_is_not():
    perfect = trained([200.0] * 64)
    assert not drifts(perfect, trained([200.0] * 61 + [9.0] * 3), 200)
    assert drifts(perfect, trained([200.0] * 52 + [9.0] * 12), 200)


def test_a_correct_book_of_chaotic_numbers_passes_99_times_in_100():
    rng, failures = np.random.default_rng(0), 0
    for _ in range(300):
        pairs = np.minimum(rng.normal(150, 30, (50, 2, 32)), 170)
        failures += any(drifts(trained(old), trained(new), count=50) for old, new in pairs)
    assert failures <= 3


def test_where_the_agents_replay_what_follows_from_them_must_too():
    scores, other_scores = np.random.default_rng(0).normal(150, 20, (2, 32))
    old = Entries.of([trained(scores, "study.a.score"), trained(scores / 2)])
    for agents, expected in [(scores, 1), (other_scores, 0)]:
        new = Entries.of([trained(agents, "study.a.score"), trained(0.99 * agents / 2)])
        assert len(list(drift.number_changes(old, new, 2))) == expected


def test_a_skewed_statistic_is_allowed_its_long_tail():
    def rare(seed):
        runs = np.random.default_rng(seed).normal(0.7, 1, 64)
        return Ledger(Entries(), "chaotic").statistic("x", lambda r: np.exp(-15 * r.mean()), runs)

    assert not any(drifts(rare(0), rare(seed)) for seed in range(1, 20))


def test_the_chance_of_a_flip_is_what_repeated_studies_show():
    rng = np.random.default_rng(0)
    first, second = rng.normal(rng.uniform(-2, 3, (1, 200_000, 1)), 1, (2, 200_000, 16))
    near = np.abs(stats.mean(first.T).value / stats.mean(first.T).se - 2.5) < 0.2
    flipped = np.mean(second[near].mean(axis=1) <= 0)
    assert chance.flip_chance(entry("claim", 2.5, 1, runs=16)) == pytest.approx(flipped, rel=0.2)


def test_entries_print_to_the_precision_of_their_interval():
    shown = [
        entry("seeded", -26.977, 0.07),
        entry("chaotic", 154.41, 3.8),
        entry("exact", 1.0125),
        entry("exact", 1e-15),
    ]
    assert [str(e).replace("\u00a0", " ") for e in shown] == [
        "−26.98 ± 0.14",
        "154 (147 to 162)",
        "1.0125",
        "0",
    ]


@pytest.fixture
def saved(tmp_path):
    ledger = Ledger(Entries())
    ledger.mean("a.mean", [1, 2, 4])
    ledger.exact("a.third", 1 / 3)

    def resave(change):
        text = to_csv(ledger.entries, dict.fromkeys(ledger.entries, 0.1))
        (tmp_path / "a.csv").write_bytes(change(text))
        return list(drift.number_changes(read_csv(tmp_path / "a.csv"), ledger.entries, 0))

    return resave


def test_a_baseline_saved_by_a_spreadsheet_reads_the_same(saved):
    assert (
        saved(
            lambda text: (text.upper() + ",,,,,,,,,\n\n").replace("\n", "\r\n").encode("utf-8-sig")
        )
        == []
    )
    assert "spreadsheet" in saved(lambda text: text.replace("0.333333333333", "0.3333").encode())[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace(",", ";").encode(), "semicolons"),
        (lambda text: text.encode("utf-16"), "UTF-8"),
        (lambda text: text.replace("2.33333333333", '"2,33"').encode(), "line 2: value"),
        (lambda text: text.replace("a.third", "a.mean").encode(), "twice"),
    ],
)
def test_an_ambiguous_baseline_names_the_cause(saved, change, message):
    with pytest.raises(ValueError, match=message):
        saved(change)


def test_verdicts_are_computed():
    row = {"name": "x", "published": "12.0", "published_runs": "1", "maximum": ""}
    span = reproduction.repeat_range(row, Entries.of([entry("seeded", 10, 0.1, runs=99)]))
    assert span == pytest.approx((8.04, 11.96))
    assert reproduction.verdict(row, *span) == "within range"
    assert "outside" in reproduction.verdict(row | {"published": "12.1"}, *span)
    assert "differs" in reproduction.verdict(row | {"published": "5"}, 5.2, 5.2)
