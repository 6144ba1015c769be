"""What an outline is made of, and how much of it a display has room for."""

from dataclasses import dataclass
from typing import NamedTuple

from wwblab.studies.views.table import Table


class Command(str):
    """A line to paste into a shell, which is never wrapped."""


class Item(str):
    """One of a list that belongs to the paragraph before it."""


class Note(str):
    """What a reader must know before trusting the figures."""


Part = str | Table


class Section(NamedTuple):
    key: str
    title: str
    parts: list[Part]


@dataclass(frozen=True)
class Room:
    """How much a display shows: characters in a line, and rows of each kind."""

    width: int
    factors: int
    rows: int
    levels: int
    extremes: bool
    """Whether to name the backgrounds in which a reversing effect is at its extremes."""


BRIEF = Room(width=78, factors=15, rows=5, levels=8, extremes=False)
FULL = Room(width=150, factors=100, rows=15, levels=32, extremes=True)
