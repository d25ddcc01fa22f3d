"""build, check and accept."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from filelock import FileLock, Timeout

from tdbook._core.files import write_atomically
from tdbook._core.settings import Settings
from tdbook.build import baseline, drift, support, tools, verdict
from tdbook.build.baseline import Record
from tdbook.build.cell_outputs import write_cell_outputs
from tdbook.build.errors import BuildError
from tdbook.build.project import Project
from tdbook.build.render import render, restore_book
from tdbook.build.results import Result, load_fresh
from tdbook.build.sources import Page
from tdbook.records import entries, marks

MOST_LINES_IN_BUILD = 10


@contextlib.contextmanager
def _alone(project: Project) -> Iterator[None]:
    """One command at a time in a book. The system frees the lock if its holder is killed."""
    project.work.mkdir(exist_ok=True)
    lock = FileLock(project.work / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        print("Waiting for another build of this book to finish.", flush=True)
        lock.acquire()
    try:
        restore_book(project)
        yield
    finally:
        lock.release()


def _results(project: Project, pages: list[Page], *, strictly: bool) -> dict[Page, Result]:
    support.refuse_unsupported(project)
    fresh = {p: result for p in pages if (result := load_fresh(project, p, strictly=strictly))}
    if stale := [page for page in pages if page not in fresh]:
        from tdbook.build.execute import execute  # slow to import, and often not needed

        fresh |= execute(project, stale)
        del project.files  # a cell may have written one
    return {page: fresh[page] for page in pages}


def _many(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def _records(results: Mapping[Page, Result]) -> dict[Page, Record]:
    return {page: baseline.of_run(page, result) for page, result in results.items()}


def _accepted(project: Project) -> dict[Page, Record] | None:
    """None at another seed or scale, where the numbers are meant to differ."""
    if project.settings != Settings():
        return None
    return {page: baseline.accepted(page) for page in project.pages}


def build(
    project: Project, section: str | None = None, printed: bool = True, preview: bool = False
) -> None:
    """Run what is stale and render. Drift is reported, but does not stop the book."""
    tools.require("quarto")
    pages = project.select(section)
    draft = project.settings.draft
    with _alone(project):
        accepted = _accepted(project)
        results = _results(project, pages, strictly=False)
        others = {
            p: result
            for p in project.pages
            if p not in pages and (result := load_fresh(project, p, strictly=False))
        }
        render(project, results | others, printed and not draft, preview)
    problems = [] if draft else verdict.problems(_records(results), accepted)
    if problems and accepted and all(record == Record() for record in accepted.values()):
        problems = verdict.problems(_records(results), None)
        print("There is no baseline yet: `make accept`, or `tdbook accept`, records one.")
    for problem in problems[:MOST_LINES_IN_BUILD]:
        print(problem)
    if problems and accepted is None:
        print("The prose does not fit the results at this seed and scale.")
    elif problems and problems != [verdict.FIRST_FORM]:
        print(f"Drift: {_many(len(problems), 'change')} from the baseline. The prose may not fit.")
        print("`make check` lists them all, and `make accept` makes them the baseline.")
    if not preview:
        print(f"The {'draft' if draft else 'book'} is at _book/index.html")


def check(project: Project, section: str | None = None) -> None:
    """Run what is stale, and fail on any drift. With another seed or scale, check claims alone."""
    if project.settings.draft:
        raise BuildError("a draft cannot be checked: unset TDBOOK_DRAFT")
    pages = project.select(section)
    with _alone(project):
        accepted = _accepted(project)
        results = _results(project, pages, strictly=True)
    records = _records(results)
    if problems := verdict.problems(records, accepted):
        advice = ["Find the cause. If the change is meant, `make accept` records it."]
        raise BuildError(
            "\n".join(["the check failed", *problems, *advice * (problems != [verdict.FIRST_FORM])])
        )
    write_cell_outputs(project, results)  # raises for a broken inline value
    kinds = [entry.kind for record in records.values() for entry in record.numbers.values()]
    claims = kinds.count("claim") + kinds.count("fact")
    if accepted is None:
        print(
            f"Passed: {_many(claims, 'claim')}. Numbers are not compared at another seed or scale."
        )
        return
    skipped = sum(drift.uncompared(accepted[page], record) for page, record in records.items())
    shown = sum(len(record.marks) for record in records.values()) - skipped
    print(
        f"Passed: {_many(claims, 'claim')}. {_many(len(kinds) - claims, 'number')} and "
        f"{_many(shown, 'mark')} in figures, tables and prose match the baseline."
    )
    if skipped:
        print(
            f"Networks trained differently here, so {skipped} more had only their labels checked."
        )


def accept(project: Project, section: str | None = None) -> None:
    """Make this run the baseline, and say what that changes."""
    if project.settings != Settings():
        raise BuildError(
            "only the book's own settings can be accepted: unset the draft, seed and scale"
        )
    with _alone(project):
        results = _results(project, project.select(section), strictly=True)
        old = {page: _old_record(page) for page in project.pages}
        records = _records(results)
        problems = [
            f"{page.section}: {fault}"
            for page, record in records.items()
            for fault in drift.faults(record.numbers, accepting=True)
        ]
        whole = {page.section: record for page, record in (old | records).items()}
        if problems := problems or list(drift.narrow_claims(whole)):
            raise BuildError("\n".join(["nothing was accepted", *problems]))
        write_cell_outputs(project, results)
        for page, record in records.items():
            for change in verdict.changes(page, record, old) if old[page] != Record() else ():
                print(f"{page.section}: {change}")
            _write_accepted(
                project, page, results[page], record, drift.count_chaotic(whole.values())
            )
    print(f"Accepted {sum(len(r.numbers) + len(r.marks) for r in records.values())} results.")


def _old_record(page: Page) -> Record:
    try:
        return baseline.accepted(page)
    except ValueError as error:  # accepting is how a damaged baseline is mended
        print(error)
        return Record()


def _write_accepted(
    project: Project, page: Page, result: Result, record: Record, chaotic: int
) -> None:
    wanted: dict[Path, str] = {baseline.figure_path(page, n): svg for n, svg in result.figures()}
    if record.numbers:
        tolerances = {name: drift.tolerance(e, chaotic) for name, e in record.numbers.items()}
        wanted[baseline.numbers_path(page)] = entries.to_csv(record.numbers, tolerances)
    if record.marks:
        wanted[baseline.marks_path(page)] = marks.to_csv(record.marks)
    for path, text in wanted.items():
        if not path.exists() or path.read_bytes() != text.encode():
            write_atomically(path, text)
            print(f"wrote {path.relative_to(project.root).as_posix()}")
    owned = [baseline.numbers_path(page), baseline.marks_path(page)]
    for path in [*baseline.committed_figures(page, project.pages), *owned]:
        if path not in wanted and path.exists():
            path.unlink()
            print(f"removed {path.relative_to(project.root).as_posix()}")
