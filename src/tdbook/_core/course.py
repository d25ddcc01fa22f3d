"""course.toml, the one file that an instructor edits to make the book their own."""

import re
import tomllib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from tdbook._core.files import read_text


@dataclass(frozen=True)
class Course:
    title: str = ""  # empty keeps the title in _quarto.yml
    repository: str = ""
    seed: int = 0  # of the assignments' maps, rewards and hand calculations


def read_course(root: Path) -> Course:
    path = root / "course.toml"
    try:
        given = tomllib.loads(read_text(path)) if path.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"course.toml: {error} (text needs straight double quotes)") from None
    kinds: dict[str, Any] = {field.name: type(field.default) for field in fields(Course)}
    values: dict[str, Any] = {}
    for key, value in given.items():
        name = key.lower()
        if name not in kinds or name in values:
            raise ValueError(
                f"course.toml: unexpected setting {key!r}; it takes {', '.join(kinds)}, once each"
            )
        if type(value) is not kinds[name] or name == "seed" and value < 0:
            kind = "a whole number from 0, without quotes" if name == "seed" else "text in quotes"
            raise ValueError(f"course.toml: {name} must be {kind}, got {value!r}")
        values[name] = value.strip() if isinstance(value, str) else value
    if address := values.get("repository"):
        if not re.fullmatch(r"https://[\w.:-]+(/[\w.~-]+)+/?", address):
            raise ValueError(
                f"course.toml: repository must be an https:// address, got {address!r}"
            )
        values["repository"] = address.rstrip("/").removesuffix(".git")
    return Course(**values)
