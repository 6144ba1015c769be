"""What a report has to tell its reader about its input."""

from typing import Literal, get_args

import pandas as pd

from wwblab._text import encodable

Kind = Literal["damaged", "left out", "stored score", "mixed", "one seed", "played", "regraded"]


class Notes:
    """Remarks in the order made, each once."""

    def __init__(self) -> None:
        self._rows: dict[tuple[str, str, str], None] = {}

    def add(self, kind: Kind, subject: object, reason: object) -> None:
        self._rows[kind, encodable(subject), encodable(reason)] = None

    def damaged(self, subject: object, error: Exception) -> None:
        """Name what could not be read, without saying its name twice."""
        self.add("damaged", subject, str(error).removeprefix(str(subject)).lstrip(",: "))

    def frame(self) -> pd.DataFrame:
        """Return the notes, the gravest kind first."""
        rows = sorted(self._rows, key=lambda row: get_args(Kind).index(row[0]))
        return pd.DataFrame(rows, columns=["kind", "subject", "reason"])
