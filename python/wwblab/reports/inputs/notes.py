"""What a report has to tell its reader about its input."""

from collections.abc import Iterable
from itertools import islice
from typing import Literal, get_args

import pandas as pd

Kind = Literal["damaged", "left out", "stored score", "mixed", "one seed", "played", "regraded"]
NAMED = 12


class Notes:
    """Remarks in the order made, each once."""

    def __init__(self) -> None:
        self._rows: dict[tuple[str, str, str], None] = {}

    def add(self, kind: Kind, subject: object, reason: object) -> None:
        self._rows[kind, as_text(subject), as_text(reason)] = None

    def damaged(self, subject: object, error: Exception) -> None:
        """Name what could not be read, without saying its name twice."""
        self.add("damaged", subject, str(error).removeprefix(str(subject)).lstrip(",: "))

    def frame(self) -> pd.DataFrame:
        """Return the notes, the gravest kind first."""
        rows = sorted(self._rows, key=lambda row: get_args(Kind).index(row[0]))
        return pd.DataFrame(rows, columns=["kind", "subject", "reason"])


def as_text(value: object) -> str:
    """Return text that a frame can hold, though a file's name may not be Unicode."""
    return str(value).encode(errors="replace").decode()


def counted(count: int, noun: str) -> str:
    """Return ``"1 task"`` or ``"2 tasks"``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[object], count: int) -> str:
    """Join the first few of ``count`` names."""
    first = ", ".join(map(str, islice(names, NAMED)))
    return f"{first} and {count - NAMED:,} more" if count > NAMED else first
