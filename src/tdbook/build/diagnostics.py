"""Turning Quarto's complaints into a message that names the source's file and line."""

import re
from collections.abc import Iterator

from tdbook.build.errors import BuildError
from tdbook.build.project import Project
from tdbook.build.sources import Page, without_code

_UNKNOWN = {
    "cross reference": r"Unable to resolve crossref @([^\s]+)",
    "citation": r"citation (\S+) not found",
}
_COMPLAINT = re.compile(
    r"(?ms)^\W*(?:WARN|ERROR|Error|error).*?(?=^Stack trace|^\s*\[ ?\d+/\d+\]|\Z)"
)


def _places(project: Project, pattern: str) -> Iterator[tuple[Page, int]]:
    for page in project.pages:
        for match in re.finditer(pattern, without_code(page.text)):
            yield page, page.line_at(match.start())


def _unpaired_fence(page: Page) -> tuple[int, str] | None:
    opened = []
    for number, line in enumerate(without_code(page.text).split("\n"), 1):
        if re.match(r"\s*:{3,}\s*[^:\s]", line):
            opened.append(number)
        elif re.fullmatch(r"\s*:{3,}\s*", line):
            if not opened:
                return number, "this ::: closes nothing"
            opened.pop()
    return (opened[-1], "this ::: is never closed") if opened else None


def explain(project: Project, log: str) -> BuildError:
    if ":::" in log or "unclosed" in log:
        for page in project.pages:
            if fence := _unpaired_fence(page):
                return page.error(*fence)
    for what, pattern in _UNKNOWN.items():
        for key in re.findall(pattern, log):
            for page, line in _places(project, rf"@{re.escape(key)}(?![\w-])"):
                return page.error(line, f"unknown {what} @{key}")
    for target in re.findall(r"(?:resolve link target:|Could not fetch resource) (\S+?):?\s", log):
        for page, line in _places(project, rf"{re.escape(target.rsplit('/', 1)[-1])}[#) ]"):
            return page.error(line, f"the book has no {target}")
    complaints = "\n".join(found.strip() for found in _COMPLAINT.findall(log)) or log.strip()
    return BuildError(f"Quarto reported a problem:\n{complaints[:4000]}")
