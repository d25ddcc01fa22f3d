"""Who sent each file, as far as the platform's names for files say."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePosixPath

import yaml

from tdbook.classroom.platforms.files import File

_MOODLE = re.compile(r"(.*)_(\d+)_assignsubmission_[a-z]+")
_BLACKBOARD = re.compile(r"(.+)_attempt_(\d{4}(?:-\d\d){5})(?:_|\.txt$)")
_CANVAS = re.compile(
    r"(?:(?P<name>\w+?)_)??(?P<late>LATE_)?(?P<id>\d+|anon_[a-zA-Z0-9]{5})_"
    r"(?:(?P<serial>\d+)_|text\.|link\.)"
)
_GRADESCOPE = "submission_metadata.yml"


@dataclass(frozen=True)
class Sender:
    label: str
    platform: str = ""  # or none, if all that is known is a folder's or a file's name
    ids: tuple[str, ...] = ()
    name: str = ""
    late: bool = False
    time: datetime | None = None
    serial: int = 0  # higher for a later upload


def _bare(part: str) -> str:
    return re.sub(r"(?i)\.(zip|ipynb)$", "", part)


def _ruby_time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(re.sub(r" (?=[Z+-])", "", text)) if text else None


def _gradescope(file: File) -> dict[str, list[Sender]]:
    try:
        entries = yaml.load(
            file.content, yaml.BaseLoader
        ).items()  # as text: an id may begin with 0
        return {
            folder: [
                Sender(
                    f"{who[':name']} ({who.get(':email') or who.get(':sid')})",
                    "Gradescope",
                    tuple(filter(None, (who.get(":sid"), who.get(":email")))),
                    time=_ruby_time(entry.get(":created_at")),
                )
                for who in entry[":submitters"]
            ]
            for folder, entry in entries
        }
    except (yaml.YAMLError, KeyError, TypeError, AttributeError, ValueError) as error:
        raise ValueError(f"{_GRADESCOPE} is not as Gradescope writes it ({error!r})") from None


def _blackboard_title(files: Sequence[File]) -> str:
    """What comes before the username. Either may hold an underscore."""
    heads = set()
    for file in files:
        if match := _BLACKBOARD.match(file.parts[-1]):
            receipt = (
                re.match(rb"\W*Name: .*\((.+)\)", file.content) if file.suffix == ".txt" else None
            )
            if receipt and match[1].endswith(user := receipt[1].decode(errors="replace")):
                return match[1].removesuffix(user)
        heads |= {match[1] for part in file.parts if (match := _BLACKBOARD.match(part))}
    shared = os.path.commonprefix(sorted(heads))
    return shared[: shared.rfind("_") + 1]


class Senders:
    """Reads each file's name in the light of the whole export."""

    def __init__(self, files: Sequence[File], zipped: bool) -> None:
        described = [file for file in files if file.parts[-1] == _GRADESCOPE]
        self.gradescope = _gradescope(described[0]) if described else {}
        self.title = _blackboard_title(files)
        tops = {file.parts[0] for file in files}
        nested = all(len(file.parts) > 1 for file in files)
        # Zipping a folder puts that folder around everything.
        self.wrapped = len(tops) == 1 and nested and (zipped or _bare(min(tops)) != min(tops))

    def own_name(self, file: File) -> str:
        """A file's name as the student had it, without what the platform put before it."""
        name = file.parts[-1]
        match = _BLACKBOARD.match(name) or re.match(f"{_MOODLE.pattern}_", name)
        match = match or (_CANVAS.match(name) if len(file.parts) == 1 + self.wrapped else None)
        return name[match.end() :] or name if match else name

    def of(self, file: File) -> list[Sender]:
        """Several, if the platform says that a group sent it. None, if it is the platform's own."""
        if file.parts[-1] == _GRADESCOPE:
            return []
        for part in file.parts:
            if _bare(part) in self.gradescope or part in self.gradescope:
                return self.gradescope.get(part) or self.gradescope[_bare(part)]
            if match := _MOODLE.match(part):
                return [Sender(f"{match[1]}_{match[2]}", "Moodle", (match[2],), match[1])]
            if match := _BLACKBOARD.match(part):
                user = match[1].removeprefix(self.title)
                time = datetime.strptime(match[2], "%Y-%m-%d-%H-%M-%S")
                return [Sender(user, "Blackboard", (user,), time=time)]
        first, *rest = file.parts[self.wrapped :]
        # Canvas makes no folders, so this is never tried on a name inside a student's own.
        match = _CANVAS.match(first) if not rest or first.lower().endswith(".zip") else None
        if match and not re.search(r"_(19|20)\d\d_[01]\d_[0-3]\d(?!\d)", first[: match.end() + 3]):
            label = "_".join(filter(None, (match["name"], match["id"])))
            late = bool(match["late"])
            serial = int(match["serial"] or 0)
            return [
                Sender(label, "Canvas", (match["id"],), match["name"] or "", late, None, serial)
            ]
        path = [first, *rest]
        zips = [i + 1 for i, part in enumerate(path) if part.lower().endswith(".zip")]
        folders = path[: zips[0]] if zips else path[:-1]
        return [Sender("/".join(map(_bare, folders)) or PurePosixPath(first).stem)]
