"""Comparing a run with the accepted one."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from tdbook.build import chance
from tdbook.build.baseline import ORDER, Record
from tdbook.records.entries import Entries, Entry
from tdbook.records.marks import Mark, Marks

RELATIVE = {"exact": 1e-9, "probe": 1e-5, "stack": 2e-4}  # absolute below 1
SEEDED = 0.1  # standard errors
CHECKSUM = 1e-5  # of a mark's largest number


def tolerance(old: Entry, chaotic_numbers: int) -> float:
    """How far a new value may lie from `old`. Nothing in the new run bears on it."""
    size = max(abs(old.value), 1)
    if old.kind == "seeded":
        return max(SEEDED * old.se, RELATIVE["exact"] * size)
    if old.kind == "chaotic":
        return chance.tolerance(old, chaotic_numbers)
    return RELATIVE.get(old.kind, 0.0) * size


def count_chaotic(records: Iterable[Record]) -> int:
    return sum(entry.kind == "chaotic" for record in records for entry in record.numbers.values())


def _interval(claim: Entry) -> str:
    return f"difference {claim.value:.4g}, 95% interval {claim.low:.4g} to {claim.high:.4g}"


def faults(numbers: Entries, *, accepting: bool = False) -> Iterator[str]:
    """What is wrong whatever the baseline says: NaN, or a false claim."""
    for name, entry in numbers.items():
        if not math.isfinite(entry.value + entry.se):
            yield f"{name} is NaN or infinite"
        elif entry.kind == "fact" and not entry.value:
            yield f"the claim {name} is false"
        elif entry.kind == "claim" and entry.value <= 0:
            yield f"the claim {name} is false ({_interval(entry)})"
        elif entry.kind == "claim" and accepting and entry.low <= 0:
            yield f"the claim {name} is not significant ({_interval(entry)})"


def narrow_claims(records: Mapping[str, Record]) -> Iterator[str]:
    """The trained claims that must go, the weakest first, for the rest to be safe together."""
    risks = [
        (chance.flip_chance(entry), section, entry)
        for section, record in records.items()
        for entry in record.numbers.values()
        if entry.kind == "claim" and entry.samples
    ]
    risks.sort(key=lambda risk: risk[0])
    while sum(risk for risk, _, _ in risks) > chance.CLAIM_ALARMS:
        risk, section, claim = risks.pop()
        yield (
            f"{section}: the claim {claim.name} has too little margin ({_interval(claim)}): a "
            f"correct book would flip it {risk:.2%} of the time. Give it more runs, or state the "
            "interval alone"
        )


def _same(old: Entry, new: Entry) -> bool:
    return math.isclose(old.value, new.value, rel_tol=1e-10, abs_tol=1e-12)


def replayed(old: Entries, new: Entries) -> bool:
    """Whether a page's networks trained just as they did when accepted, as on a like machine.

    Then nothing that follows from them has any excuse to differ.
    """
    trained = [entry for entry in old.values() if entry.kind == "chaotic"]
    scores = [entry for entry in trained if entry.name.startswith("study.")] or trained
    same = all(entry.name in new and _same(entry, new[entry.name]) for entry in scores)
    return same and any(len(set(entry.samples)) > 2 for entry in scores)  # or it may be chance


def _number_change(old: Entry, new: Entry, chaotic_numbers: int, exactly: bool) -> str | None:
    if old.kind != new.kind:
        return f"was {old.kind} and is now {new.kind}"
    if old.kind in ("claim", "fact") or not math.isfinite(new.value + new.se):
        return None
    if old.runs != new.runs:
        return f"had {old.runs:,} runs and now has {new.runs:,}"
    if exactly and old.kind == "chaotic":
        old = replace(old, kind="seeded", samples=())
    values = f"old {old.value:.10g}, new {new.value:.10g}"
    if dead := chance.dead_runs(old, new):
        return f"drifted: {values}, with {dead} of {new.runs} runs below every accepted run"
    allowed = tolerance(old, chaotic_numbers)
    if abs(chance.mean_without_strays(old, new) - old.value) > allowed:
        rounded = any(round(new.value, places) == old.value for places in range(2, 12))
        hint = " (old is new, rounded: did a spreadsheet save the baseline?)" * rounded
        return f"drifted: {values}, tolerance {allowed:.3g}{hint}"
    return None


def number_changes(baseline: Entries, numbers: Entries, chaotic_numbers: int) -> Iterator[str]:
    """Each number that is new, missing or outside its tolerance."""
    exactly = replayed(baseline, numbers)
    for name in {**baseline, **numbers}:
        if name not in baseline:
            yield f"{name} is new ({numbers[name].value:.10g})"
        elif name not in numbers:
            yield f"{name} is missing (old {baseline[name].value:.10g})"
        elif change := _number_change(baseline[name], numbers[name], chaotic_numbers, exactly):
            yield f"{name} {change}"


def _exactly(old: Record, new: Record) -> bool:
    """Whether every mark must be as it was."""
    trains = count_chaotic([old]) or any(mark.kind == "trained" for mark in old.marks.values())
    return not trains or replayed(old.numbers, new.numbers)


def _is_loose(mark: Mark, exactly: bool) -> bool:
    return mark.kind in ("trained", "either") and not exactly


def uncompared(old: Record, new: Record) -> int:
    """How many marks show trained results that have neither replayed nor an interval."""
    exactly = _exactly(old, new)
    return sum(_is_loose(m, exactly) and bool(m.data) and not m.values for m in old.marks.values())


def _point_change(old: Mark, new: Mark) -> str | None:
    if len(old.values) != len(new.values):
        return f"had {len(old.values)} points with intervals, and now has {len(new.values)}"
    allowed = chance.point_tolerances(old.values, old.margins)
    for i, (was, now, most) in enumerate(zip(old.values, new.values, allowed, strict=True), 1):
        if abs(now - was) > most:
            return f"drifted: at point {i}, old {was:.4g}, new {now:.4g}, tolerance {most:.3g}"
    return None


def _mark_change(old: Mark, new: Mark, exactly: bool) -> str | None:
    if old.kind != new.kind:
        return f"was {old.kind} and is now {new.kind}"
    if old.kind == "file":  # the file itself is compared, by `figure_changes`
        return None
    if old.look != new.look and not (old.kind == "either" and not exactly):
        return f"changed: was “{old.look}”, now “{new.look}”"
    if _is_loose(old, exactly):
        return _point_change(old, new) if old.values else None
    if abs(old.checksum - new.checksum) > CHECKSUM:
        same = "in its details, though not in its range and mean"
        return f"drifted: {f'old {old.data}, new {new.data}' if old.data != new.data else same}"
    return None


def _quote_change(name: str, old: Mark | None, new: Mark | None) -> Iterator[str]:
    was, now = (int(mark.checksum) if mark else 0 for mark in (old, new))
    if was != now:
        hint = ": was a number typed in its place?" if now < was else ""
        yield f"the prose {name} {now} time{'s' * (now != 1)}, not {was}{hint}"


def mark_changes(old: Record, new: Record) -> Iterator[str]:
    """Each thing that a reader sees which is new, missing or not as it was."""
    exactly = _exactly(old, new)
    requoted = list[str]()
    for name, either in {**old.marks, **new.marks}.items():
        was = old.marks.get(name)
        now = new.marks.get(name)
        place = f", at {new.places[name]}" if name in new.places else ""
        if either.kind == "quote":
            requoted += _quote_change(name, was, now)
        elif was is None or now is None:
            yield f"{name} is {'new' if now else 'missing'} ({either.look or either.data}){place}"
        elif change := _mark_change(was, now, exactly):
            yield f"{name} {change}{place}"
    yield from requoted
    if not requoted and old.marks.get(ORDER, ())[:3] != new.marks.get(ORDER, ())[:3]:
        yield "the prose quotes its values in another order: is each still in its own sentence?"


def figure_changes(accepted: Marks, committed: Iterable[Mark]) -> Iterator[str]:
    """Each file in figures/ that is not the one that was accepted with the figure's marks."""
    wanted = {name: mark.look for name, mark in accepted.items() if mark.kind == "file"}
    found = {mark.name: mark.look for mark in committed}
    for name in {**wanted, **found}:
        if name not in wanted:
            yield f"{name} is no figure of this section"
        elif found.get(name) != wanted[name]:
            yield f"{name} {'no longer matches the book' if name in found else 'has been deleted'}"
