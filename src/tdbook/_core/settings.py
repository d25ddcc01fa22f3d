"""The environment variables that set how much is run, and on how many cores."""

import math
import os
from dataclasses import dataclass


def _read(name: str, default: float, least: float, whole: bool = True) -> float:
    text = os.environ.get(name) or str(default)
    try:
        value = int(text) if whole else float(text)
    except ValueError:
        value = math.nan
    if not least <= value < math.inf:
        kind = "a whole number" if whole else "a number"
        raise ValueError(f"{name} must be {kind} of at least {least:g}, got {text!r}")
    return value


def workers() -> int:
    """TDBOOK_WORKERS, or else the cores that this process may use."""
    import joblib

    return int(_read("TDBOOK_WORKERS", joblib.cpu_count(), least=1))


@dataclass(frozen=True)
class Settings:
    """What changes the book's numbers, besides its code."""

    seed: int = 0
    scale: float = 1.0
    draft: bool = False

    @classmethod
    def read(cls) -> Settings:
        return cls(
            seed=int(_read("TDBOOK_SEED", 0, least=0)),
            scale=float(_read("TDBOOK_SCALE", 1, least=0.01, whole=False)),
            draft=bool(_read("TDBOOK_DRAFT", 0, least=0)),
        )
