"""build, check and accept."""

import contextlib
from collections.abc import Iterator

from filelock import FileLock, Timeout

from tdbook.build import drift, references, tools
from tdbook.build.editions import fill
from tdbook.build.project import Project
from tdbook.build.render import render, restore_book
from tdbook.build.results import Result, load_fresh
from tdbook.build.sources import BuildError, Page
from tdbook.entries import Entries, to_csv
from tdbook.files import write_atomically
from tdbook.settings import Settings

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


def _results(project: Project, pages: list[Page]) -> dict[Page, Result]:
    references.check(project)
    fresh = {page: result for page in pages if (result := load_fresh(project, page))}
    if stale := [page for page in pages if page not in fresh]:
        from tdbook.build.execute import execute  # slow to import, and often not needed

        fresh |= execute(project, stale)
    return {page: fresh[page] for page in pages}


def _count_chaotic(baselines: dict[Page, Entries]) -> int:
    return sum(
        entry.kind == "chaotic" for entries in baselines.values() for entry in entries.values()
    )


def _problems(results: dict[Page, Result], baselines: dict[Page, Entries] | None) -> list[str]:
    problems: list[str] = []
    for page, result in results.items():
        problems += drift.faults(page, result)
        if baselines is not None:
            problems += drift.changes(
                page, baselines[page], result.numbers, _count_chaotic(baselines)
            )
    return problems


def _baselines(project: Project) -> dict[Page, Entries] | None:
    """None at another seed or scale, where the numbers are meant to differ."""
    if project.settings != Settings():
        return None
    return {page: project.baseline(page) for page in project.pages}


def build(project: Project, section: str | None = None, printed: bool = True) -> None:
    """Run what is stale and render. Drift is reported, but does not stop the book."""
    tools.require("quarto")
    pages, draft = project.select(section), project.settings.draft
    with _alone(project):
        baselines, results = _baselines(project), _results(project, pages)
        others = {
            p: result
            for p in project.pages
            if p not in pages and (result := load_fresh(project, p))
        }
        render(project, results | others, printed and not draft)
    problems = [] if draft else _problems(results, baselines)
    for problem in problems[:MOST_LINES_IN_BUILD]:
        print(problem)
    if problems and baselines is None:
        print("The prose does not fit the results at this seed and scale.")
    elif problems:
        print(f"Drift: {len(problems)} results differ from the baseline. The prose may not fit.")
        print("`make check` lists them all, and `make accept` makes them the baseline.")
    print(f"The {'draft' if draft else 'book'} is at _book/index.html")


def check(project: Project, section: str | None = None) -> None:
    """Run what is stale, and fail on any drift. With another seed or scale, check claims alone."""
    if project.settings.draft:
        raise BuildError("a draft cannot be checked: unset TDBOOK_DRAFT")
    pages = project.select(section)
    with _alone(project):
        baselines, results = _baselines(project), _results(project, pages)
    if problems := _problems(results, baselines):
        advice = "Find the cause. If the change is meant, `make accept` records it."
        raise BuildError("\n".join(["the check failed", *problems, advice]))
    for filled in fill(project, results).values():
        filled.markdown("html")  # raises for a broken inline value
    kinds = [entry["kind"] for result in results.values() for entry in result.entries]
    claims = kinds.count("claim") + kinds.count("fact")
    compared = f"{len(kinds) - claims} numbers match the baseline"
    if baselines is None:
        compared = "numbers are not compared at another seed or scale"
    print(f"{claims} claims hold, and {compared}.")


def accept(project: Project, section: str | None = None) -> None:
    """Make this run the baseline, and say what that changes."""
    if project.settings != Settings():
        raise BuildError(
            "only the book's own settings can be accepted: unset the draft, seed and scale"
        )
    with _alone(project):
        results = _results(project, project.select(section))
        if problems := [
            p for page, r in results.items() for p in drift.faults(page, r, accepting=True)
        ]:
            raise BuildError("\n".join(["nothing was accepted", *problems]))
        old = {page: _old_baseline(project, page) for page in project.pages}
        chaotic = _count_chaotic(old | {page: result.numbers for page, result in results.items()})
        for page, result in results.items():
            for change in (
                drift.changes(page, old[page], result.numbers, chaotic) if old[page] else ()
            ):
                print(change)
            _write_accepted(project, page, result, chaotic)
    print(f"Accepted {sum(len(result.entries) for result in results.values())} results.")


def _old_baseline(project: Project, page: Page) -> Entries:
    try:
        return project.baseline(page)
    except ValueError as error:  # accepting is how a damaged baseline is mended
        print(error)
        return Entries()


def _write_accepted(project: Project, page: Page, result: Result, chaotic: int) -> None:
    numbers, folder = result.numbers, project.root / "figures"
    wanted = {folder / f"{page.section}-{name}.svg": svg for name, svg in result.figures()}
    if numbers:
        tolerances = {
            name: drift.tolerance(entry, entry, chaotic) for name, entry in numbers.items()
        }
        wanted[project.baseline_path(page)] = to_csv(numbers, tolerances)
    for path, text in wanted.items():
        if not path.exists() or path.read_bytes() != text.encode():
            write_atomically(path, text)
            print(f"wrote {path.relative_to(project.root).as_posix()}")
    for path in [*folder.glob(f"{page.section}-*.svg"), project.baseline_path(page)]:
        if path not in wanted and path.exists():
            path.unlink()
            print(f"removed {path.relative_to(project.root).as_posix()}")
