"""Read a column's texts as levels: which are the same, in what order, and what a blank means."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wwbcore._internal import MAX_LEVELS
from wwblab._text import first_few
from wwblab.studies import spelling, units
from wwblab.studies.factors import Floats, Integers, NamedFactor, NamedRange, key_of, label
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells import order
from wwblab.studies.reading.table import Column

# What a row holds, besides a level's code or CENTRE.
MISSING, OTHER = -2, -3

_MOST_SPELLINGS = 4 * MAX_LEVELS
_DOTTED = re.compile(r"(\d+)\.(\d{1,3})")
_VERSIONED = re.compile(
    r"(\w+_)?(version|ver|release|revision)|py|python|cuda|go|gcc|clang|llvm|(py)?torch|tensorflow"
    r"|numpy|pandas|rustc?|ruby|php|julia|node|java|jdk|openssl"
)


@dataclass(frozen=True, eq=False)
class Levels:
    """A column's levels in their order, and each row's code."""

    column: Column
    labels: tuple[str, ...]
    codes: Integers
    sizes: Floats
    """Each level's size, or NaN if it is no amount."""
    notes: tuple[str, ...] = ()
    """What to say of how the levels were read, if the column is used."""
    declared: NamedFactor | None = None

    @property
    def name(self) -> str:
        return self.column.name

    @cached_property
    def amounts(self) -> Floats:
        return self.sizes[~np.isnan(self.sizes)]

    @property
    def numeric(self) -> bool:
        """Whether all levels are amounts, but for one such as "none"."""
        return len(self.amounts) >= max(1, len(self.sizes) - (len(self.sizes) > 2))

    @property
    def values(self) -> Floats:
        """Each row's size, or NaN."""
        return np.append(self.sizes, np.nan)[np.maximum(self.codes, -1)]

    @cached_property
    def counts(self) -> Integers:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.labels))


def declared_levels(column: Column, factor: NamedFactor, decimal: str, source: str) -> Levels:
    """Code a column by levels that the user gave. They keep their order."""
    if isinstance(factor, NamedRange):
        return _in_range(column, factor, decimal)
    labels = tuple(map(label, factor.levels))
    spelled = {spelling.bare(spelling.tidy(text)): code for code, text in enumerate(labels)}
    folded = {text.casefold(): code for text, code in spelled.items()}

    def code(text: str) -> int:
        if text in spelled:
            return spelled[text]
        for spelt in (text or "None", spelling.level_key(text, decimal)):  # pandas writes no None.
            with suppress(ValueError):
                return factor.code(spelt)
        if len(folded) == len(spelled) and text.casefold() in folded:
            return folded[text.casefold()]
        return MISSING if spelling.is_missing(text) else OTHER

    codes = column.each(code, np.int64)
    if len(codes) and (codes < 0).all():
        raise ValueError(
            f"{source}: {column.name} is never {' or '.join(map(repr, factor.levels))}; "
            f"it holds {first_few(column.texts, 6)}"
        )
    sizes = np.array(list(map(spelling.number, labels)), dtype=float)
    return Levels(column, labels, codes, sizes, declared=replace(factor, name=column.name))


def _in_range(column: Column, factor: NamedRange, decimal: str) -> Levels:
    """Each number that the column has in the range is a level, with that size."""
    decimal = spelling.own_decimal(column.texts, decimal)
    keys = [spelling.level_key(text, decimal) for text in column.texts]
    numbers = [factor.code(key) if factor.has(key) else None for key in keys]
    places = {
        number: code for code, number in enumerate(sorted({x for x in numbers if x is not None}))
    }
    absent = [MISSING if spelling.is_missing(text) else OTHER for text in column.texts]
    codes = np.array(list(map(places.get, numbers, absent)), dtype=np.int64)[column.which]
    labels, sizes = tuple(map(str, places)), np.array(list(places), dtype=float)
    return Levels(column, labels, codes, sizes, declared=replace(factor, name=column.name))


def read_levels(column: Column, decimal: str) -> Levels:
    """Find a column's levels."""
    texts, tally = column.texts, np.bincount(column.which, minlength=len(column.texts))
    decimal = spelling.own_decimal(texts, decimal)
    if len(texts) > _MOST_SPELLINGS:
        return _many(column, decimal)
    present = [text for text in texts if not spelling.is_missing(text)]
    if len(present) > 2 and "+" not in present and all(map(spelling.is_number, {*present} - {"-"})):
        present = [text for text in present if text != "-"]  # Beside numbers, a dash is a blank.
    keys, notes = _keys(present, column.name, decimal)
    blanks = [i for i, text in enumerate(texts) if text not in keys]
    if blanks and _blank_is_level(column, keys, int(tally[blanks].sum())):
        nothing = (k for t, k in keys.items() if t.casefold() in ("none", spelling.EMPTY_LEVEL))
        keys |= dict.fromkeys((texts[i] for i in blanks), next(nothing, ""))
        if not any(order.is_tick(text) or text in ("x", "X") for text in present):
            notes.append(f"A blank in {column.name} is read as a level of its own.")
    spelt: dict[float | str, str] = {}
    for i in sorted(range(len(texts)), key=lambda i: (-tally[i], texts[i])):
        if texts[i] in keys:
            spelt.setdefault(keys[texts[i]], spelling.with_plain_minus(texts[i]))
    found, labels = list(spelt), list(spelt.values())
    sizes = [key if isinstance(key, float) else None for key in found]
    clocks = [key if re.fullmatch(r"\d+:\d\d:\d\d", str(key)) else spelt[key] for key in found]
    places = order.in_order(list(map(str, clocks)), sizes)
    if len(dated := order.date_orders(labels)) == 1:
        places = list(dated.pop())
    if set(labels) <= set(column.order):
        places.sort(key=lambda place: column.order.index(labels[place]))
    code = {found[place]: rank for rank, place in enumerate(places)}
    codes = column.each(lambda text: code[keys[text]] if text in keys else MISSING, np.int64)
    ordered = tuple(labels[place] for place in places)
    return Levels(column, ordered, codes, np.array(sizes, dtype=float)[places], tuple(notes))


def _many(column: Column, decimal: str) -> Levels:
    """Read a column of more values than a factor has levels. Each number or text is one."""
    sizes = np.full(len(column.texts), np.nan)
    with suppress(ValueError):  # Far quicker, where all are plain numbers.
        sizes = np.array([text or "nan" for text in column.texts], dtype=float)
    if (
        np.isnan(sizes).all()
        and sum(bool(units.amount(t, decimal)) for t in column.texts[:20]) > 15
    ):
        found = {i: a for i, text in enumerate(column.texts) if (a := units.amount(text, decimal))}
        sizes[list(found)] = (units.in_one_unit(list(found.values())) or [np.nan])[0]
    known = np.isfinite(sizes)
    if 2 * known.sum() < len(sizes):
        return Levels(column, tuple(column.texts), column.which, np.full(len(sizes), np.nan))
    codes = np.full(len(sizes), MISSING)
    sizes, first, codes[known] = np.unique(sizes[known], return_index=True, return_inverse=True)
    labels = tuple(column.texts[i] for i in np.flatnonzero(known)[first].tolist())
    return Levels(column, labels, codes[column.which], sizes)


def _blank_is_level(column: Column, keys: dict[str, float | str], blanks: int) -> bool:
    """A tool writes None as a blank, and a paper leaves out the tick. A few gaps are only gaps."""
    levels, rows = len(set(keys.values())), len(column.which)
    if not levels or column.marked:
        return bool(levels)
    if any(order.switch(text) is False for text in keys) and levels == 2:
        return False  # "Off" has a spelling of its own.
    return levels == 1 or (blanks > 1 and 2 * blanks * levels >= rows - blanks)


def _keys(texts: list[str], name: str, decimal: str) -> tuple[dict[str, float | str], list[str]]:
    """Return what identifies each text's level: its size if it has one. Also return any note."""
    named = _VERSIONED.fullmatch(vocabulary.words(name)) is not None
    if _are_versions(texts, named):
        note = f"{name} is read as versions, so that x.1 and x.10 differ, and x.10 follows x.9."
        return {text: "v" + text for text in texts}, [] if named else [note]
    keys = {text: spelling.level_key(text, decimal) for text in texts}
    keys = {text: key_of(key) if isinstance(key, str) else key for text, key in keys.items()}
    switches = {t: order.switch(f"{k:g}" if isinstance(k, float) else t) for t, k in keys.items()}
    if None not in switches.values() and len(set(keys.values())) > 2:
        return {text: str(on) for text, on in switches.items()}, []
    found = {t: units.amount(t, decimal) for t in texts if ":" not in str(keys[t])}
    amounts = {text: amount for text, amount in found.items() if amount is not None}
    sized = any(unit for _, unit in amounts.values()) and len(texts) - len(amounts) < 2
    if sized and (converted := units.in_one_unit(list(amounts.values()))):
        keys |= dict(zip(amounts, converted[0], strict=True))
    folded = {t: spelling.folded(key) if isinstance(key, str) else key for t, key in keys.items()}
    # Letter case counts only where it makes the levels, as with the alleles a and A, or aa and aA.
    cased = len(set(folded.values())) == 1 and all(len(text) <= 2 for text in texts)
    return keys if cased and None in switches.values() else folded, []


def _are_versions(texts: list[str], named: bool) -> bool:
    dotted = [match for text in texts if (match := _DOTTED.fullmatch(text))]
    if len(dotted) < 2 or any(spelling.is_number(t) and not _DOTTED.fullmatch(t) for t in texts):
        return False
    minors = [match[2] for match in dotted if int(match[1]) > 0]
    return named or (bool({"10", "20"} & set(minors)) and any(len(minor) == 1 for minor in minors))
