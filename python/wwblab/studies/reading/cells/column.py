"""A column: its texts, the levels that they spell, and its role."""

import re
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wwbcore._internal import MAX_LEVELS
from wwblab.studies import spelling, units
from wwblab.studies.factors import Flags, Floats, Integers, NamedFactor, is_blank
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells import dates, order

Levels = tuple[tuple[str, ...], Integers, Floats]


@dataclass(eq=False)
class Column:
    """A column of a file, or one spelled inside another. ``which`` has each row's text."""

    name: str
    texts: list[str]
    which: Integers
    place: tuple[int, int | None] | None = None
    """Its column in the file and, in a column of masks, its position."""
    decimal: str = "."
    unit: str = ""
    order: Sequence[str] = ()
    """Its levels, if the format holds their order."""
    role: str = ""
    """Empty while it is open; or "response", "factor", "block", "ignored" or a `Schema`'s role."""
    note: str = ""
    """Why it is ignored, or else how it was read."""
    stated: bool = False
    """Whether the user named it, so that no guess touches it."""
    marked: bool = False
    """Whether the tool that wrote the file marks it as a setting."""
    incidental: bool = False
    """Whether it counts only if it tells rows apart, as the headings inside a table do."""
    declared: NamedFactor | None = None
    log: bool | None = None
    """Whether it is on a log scale if it is a range, where a tool says."""
    rounded: bool = False
    """Whether its readings were joined into set points."""
    centred: bool = False
    """Whether the middle one of its three values marks centre points."""
    reference: str | None = None
    """In a leave-one-out table, its level in the system that the variants change."""

    @classmethod
    def of(cls, name: str, cells: Sequence[str], **fields: Any) -> "Column":
        seen = {text: code for code, text in enumerate(dict.fromkeys(cells))}
        return cls(name, list(seen), np.fromiter(map(seen.get, cells), np.int64), **fields)

    def each(self, function: Callable[[str], Any], dtype: Any = bool) -> NDArray[Any]:
        """Apply a function to each row's text."""
        return np.array(list(map(function, self.texts)), dtype=dtype)[self.which]

    def respelled(self, texts: Iterable[str], **changes: Any) -> "Column":
        """Put another text in the place of each one. Those that become the same are joined."""
        new = Column.of("", list(texts))
        return replace(self, texts=new.texts, which=new.which[self.which], **changes)

    def at(self, rows: Flags | Integers) -> "Column":
        if rows.dtype == bool and rows.all():
            return copy(self)
        used, which = np.unique(self.which[rows], return_inverse=True)
        return replace(self, texts=[self.texts[i] for i in used], which=which)

    def ignore(self, reason: str) -> None:
        self.role, self.note = "ignored", reason

    @cached_property
    def _levels(self) -> Levels:
        return _many_levels(self) if len(self.texts) > 4 * MAX_LEVELS else _few_levels(self)

    @property
    def labels(self) -> tuple[str, ...]:
        return self._levels[0]

    @property
    def codes(self) -> Integers:
        """Each row's level, or -1 if it has none."""
        return self._levels[1]

    @property
    def sizes(self) -> Floats:
        """Each level's size, or NaN if it is no amount."""
        return self._levels[2]

    @property
    def amounts(self) -> Floats:
        return self.sizes[~np.isnan(self.sizes)]

    @property
    def values(self) -> Floats:
        return np.append(self.sizes, np.nan)[self.codes]

    @cached_property
    def blank(self) -> Flags:
        return self.each(is_blank)

    @cached_property
    def counts(self) -> Integers:
        return np.bincount(self.codes + 1, minlength=len(self.labels) + 1)[1:]

    @cached_property
    def numeric(self) -> bool:
        """Whether all levels are amounts, but for one such as "none"."""
        return len(self.amounts) >= max(1, len(self.sizes) - (len(self.sizes) > 2))


def _few_levels(column: Column) -> Levels:
    """Join the spellings of each level under the commonest, and put the levels in order."""
    keys = _keys(column)
    blanks, count = column.each(lambda text: text not in keys).sum(), len(set(keys.values()))
    # A tool writes None as a blank, and a paper leaves out the tick. A few gaps are only gaps.
    common = count == 1 or (blanks > 1 and 2 * blanks * count >= len(column.which) - blanks)
    has_off = count == 2 and False in map(order.switch, keys)
    if count and (column.marked or (common and not has_off)):
        nothing = (k for t, k in keys.items() if t.casefold() in ("none", spelling.EMPTY_LEVEL))
        keys = dict.fromkeys(column.texts, next(nothing, "")) | keys
    spelt: dict[float | str, str] = {}
    for _, text in sorted(zip(-np.bincount(column.which), column.texts, strict=True)):
        if text in keys:
            spelt.setdefault(keys[text], spelling.with_plain_minus(text))
    found = order.in_order(spelt, column.order)
    places = {key: place for place, key in enumerate(found)}
    codes = column.each(lambda text: places[keys[text]] if text in keys else -1, np.int64)
    sizes = np.array([key if isinstance(key, float) else np.nan for key in found])
    return tuple(spelt[key] for key in found), codes, sizes


def _many_levels(column: Column) -> Levels:
    """Far more quickly, read a column of too many values for a factor with levels."""
    try:
        sizes = np.array([text or "nan" for text in column.texts], dtype=float)
    except ValueError:
        wordy = sum(bool(units.amount(text, column.decimal)) for text in column.texts[:20]) < 15
        found = {} if wordy else _sizes(column.texts, column.decimal)
        sizes = np.array([found.get(text, np.nan) for text in column.texts])
    if 2 * (known := np.isfinite(sizes)).sum() < len(sizes):
        return tuple(column.texts), column.which, np.full(len(sizes), np.nan)
    codes = np.full(len(sizes), -1)
    sizes, first, codes[known] = np.unique(sizes[known], return_index=True, return_inverse=True)
    return tuple(column.texts[i] for i in np.flatnonzero(known)[first]), codes[column.which], sizes


def _sizes(texts: Sequence[str], decimal: str) -> dict[str, float]:
    """Return the size of each text that is an amount, if all are in units that compare."""
    decimal = spelling.own_decimal(texts, decimal)
    found = {text: amount for text in texts if (amount := units.amount(text, decimal))}
    converted = units.in_one_unit(list(found.values()))
    return dict(zip(found, converted[0], strict=True)) if converted else {}


def _keys(column: Column) -> dict[str, float | str]:
    """Return what identifies the level of each text that is no blank: its size, if it has one."""
    texts = [text for text in column.texts if not spelling.is_missing(text)]
    if firsts := {tuple(map(moments.index, moments)) for moments in dates.readings(texts)}:
        joined = firsts.pop() if len(firsts) == 1 else range(len(texts))
        return {text: texts[first] for text, first in zip(texts, joined, strict=True)}
    numbers = list(filter(spelling.is_number, texts))
    if len(numbers) > 1 and {*texts} - {*numbers} == {"-"}:
        texts = numbers  # Beside numbers, a dash is a blank.
    if len(numbers) > 1 and all(re.fullmatch(r"\d+\.\d{1,3}", text) for text in numbers):
        minors = {text.partition(".")[2] for text in numbers if float(text) >= 1}
        shown = {"10", "20"} & minors and min(map(len, minors)) == 1  # As 3.10 beside 3.9.
        if shown or vocabulary.is_version(column.name):
            return {text: "v" + text for text in texts}
    decimal = spelling.own_decimal(texts, column.decimal)
    unmarked = {text: text.rstrip(spelling.FOOTNOTES) for text in texts}
    unmarked = {text: own if spelling.is_number(own) else text for text, own in unmarked.items()}
    keys = {text: spelling.level_key(unmarked[text], decimal) for text in texts}
    switches = {t: order.switch(f"{k:g}" if isinstance(k, float) else t) for t, k in keys.items()}
    if None not in switches.values() and len(set(keys.values())) > 2:
        return {text: str(on) for text, on in switches.items()}
    sizes = _sizes([text for text in texts if ":" not in str(keys[text])], decimal)
    keys |= sizes if len(texts) - len(sizes) < 2 else {}
    folded = {t: spelling.folded(key) if isinstance(key, str) else key for t, key in keys.items()}
    # Letter case counts only where it makes the levels, as with the alleles a and A.
    cased = len(set(folded.values())) == 1 and all(len(text) <= 2 for text in texts)
    return keys if cased and None in switches.values() else folded
