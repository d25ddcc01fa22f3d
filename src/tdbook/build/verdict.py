"""All that is wrong with a run of the book, section by section."""

from collections.abc import Iterator, Mapping

from tdbook.build import baseline, drift
from tdbook.build.baseline import Record
from tdbook.build.sources import Page
from tdbook.records.entries import Entries

FIRST_FORM = (
    "The baseline is from tdbook 0.1, which kept no figures, tables or single runs. "
    "Run `make accept` once to add them."
)


def _predates_marks(page: Page, accepted: Mapping[Page, Record]) -> bool:
    return not accepted[page].marks and any(record.first_form for record in accepted.values())


def changes(page: Page, new: Record, accepted: Mapping[Page, Record]) -> Iterator[str]:
    old = accepted[page]
    chaotic = drift.count_chaotic(accepted.values())
    if _predates_marks(page, accepted):
        known = Entries.of(entry for entry in new.numbers.values() if entry.name in old.numbers)
        yield from drift.number_changes(old.numbers, known, chaotic)
    else:
        yield from drift.number_changes(old.numbers, new.numbers, chaotic)
        yield from drift.mark_changes(old, new)
        committed = baseline.committed_figures(page, list(accepted))
        yield from drift.figure_changes(old.marks, committed.values())


def problems(records: Mapping[Page, Record], accepted: Mapping[Page, Record] | None) -> list[str]:
    """With no baseline, only those that need none."""
    found = []
    for page, new in records.items():
        own = [*drift.faults(new.numbers), *(changes(page, new, accepted) if accepted else ())]
        found += [f"{page.section}: {problem}" for problem in own]
    if accepted and any(_predates_marks(page, accepted) for page in records):
        found.append(FIRST_FORM)
    return found
