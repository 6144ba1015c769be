"""Read a column's texts as levels: which are the same, in what order, and what a blank means."""

import re
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from itertools import cycle, islice

import numpy as np

from wwbcore._internal import MAX_LEVELS
from wwblab.studies import spelling, units
from wwblab.studies.factors import Integers, NamedFactor, key_of, label
from wwblab.studies.phrases import flag, some
from wwblab.studies.reading import order, vocabulary
from wwblab.studies.reading.table import CodedColumn, CodedTable

# What a row holds, besides a level's code or CENTRE.
MISSING, OTHER = -2, -3

_MOST_SPELLINGS = 4 * MAX_LEVELS
_DOTTED = re.compile(r"(\d+)\.(\d{1,3})")
_VERSIONED = re.compile(
    r"(\w+_)?(version|ver|release|revision)|py|python|cuda|go|gcc|clang|llvm|(py)?torch|tensorflow"
    r"|numpy|pandas|rustc?|ruby|php|julia|node|java|jdk|openssl"
)

Key = float | str


@dataclass(frozen=True, eq=False)
class Levels:
    """A column's levels in their order, and each row's code."""

    column: CodedColumn
    labels: tuple[str, ...]
    codes: Integers
    sizes: tuple[float | None, ...]
    """Each level's size, if it is an amount."""
    notes: tuple[str, ...] = ()
    """What to say of how the levels were read, if the column is used."""
    declared: NamedFactor | None = None

    @property
    def name(self) -> str:
        return self.column.name

    @cached_property
    def numeric(self) -> bool:
        """Whether all levels are amounts, but for one such as "none"."""
        return self.sizes.count(None) <= (len(self.sizes) > 2) and bool(self.sizes)

    @cached_property
    def counts(self) -> Integers:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.labels))

    @property
    def has_strays(self) -> bool:
        """Whether it has two levels, but for a few cells that may be typing errors."""
        counts, rows = np.sort(self.counts)[::-1], len(self.codes)
        if len(counts) < 3 or counts[1] < max(3, rows / 4):
            return False
        return bool(counts[2:].sum() <= max(1, rows // 16))

    @property
    def factor(self) -> NamedFactor:
        if self.declared is not None:
            return self.declared
        versions = all(re.fullmatch(r"v?\d+(\.\d+)+", level) for level in self.labels)
        ordered = len(self.labels) > 2 and (None not in self.sizes or versions)
        return NamedFactor(self.name, self.labels, ordered)


def declared_levels(column: CodedColumn, factor: NamedFactor, decimal: str, source: str) -> Levels:
    """Code a column by levels that the user gave. They keep their order."""
    spelled = {
        spelling.bare(spelling.tidy(label(level))): code for code, level in enumerate(factor.levels)
    }
    folded = {text.casefold(): code for text, code in spelled.items()}
    none = [code for code, level in enumerate(factor.levels) if order.is_none(label(level))]

    def code(text: str) -> int:
        if text in spelled:
            return spelled[text]
        for spelt in (text, spelling.level_key(text, decimal)):
            try:
                return factor.code(spelt)
            except ValueError:
                continue
        if len(folded) == len(spelled) and text.casefold() in folded:
            return folded[text.casefold()]
        if not text and none and factor.levels[none[0]] in (None, "None"):
            return none[0]  # As pandas writes it.
        return MISSING if spelling.is_missing(text) else OTHER

    codes = column.each(code, np.int64)
    labels = tuple(map(label, factor.levels))
    if len(codes) and (codes < 0).all():
        raise ValueError(
            f"{source}: {column.name} is never {' or '.join(map(repr, factor.levels))}; "
            f"it holds {some(column.texts, 6)}"
        )
    sizes = tuple(map(spelling.number, labels))
    return Levels(column, labels, codes, sizes, declared=replace(factor, name=column.name))


def read_levels(column: CodedColumn, decimal: str) -> Levels:
    """Find a column's levels. Past the most that a factor can have, each text is one."""
    texts, tally = column.texts, np.bincount(column.which, minlength=len(column.texts))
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
    spelt: dict[Key, str] = {}
    for i in sorted(range(len(texts)), key=lambda i: (-tally[i], texts[i])):
        if texts[i] in keys:
            spelt.setdefault(keys[texts[i]], spelling.with_plain_minus(texts[i]))
    found, labels = list(spelt), list(spelt.values())
    sizes = [key if isinstance(key, float) else None for key in found]
    clocks = [key if re.fullmatch(r"\d+:\d\d:\d\d", str(key)) else spelt[key] for key in found]
    places = order.in_order(list(map(str, clocks)), sizes)
    if len(dated := order.date_orders(labels)) == 1:
        places = list(dated.pop())
    code = {found[place]: rank for rank, place in enumerate(places)}
    return Levels(
        column,
        tuple(labels[place] for place in places),
        column.each(lambda text: code[keys[text]] if text in keys else MISSING, np.int64),
        tuple(sizes[place] for place in places),
        tuple(notes),
    )


def _many(column: CodedColumn, decimal: str) -> Levels:
    sample = [units.amount(t, decimal) for t in column.texts[:50] if not spelling.status_of(t)]
    known = [amount.value for amount in sample if amount] if all(sample) else []
    # Only the kind of such a column matters, so a sample of its sizes stands for all.
    sizes = tuple(islice(cycle(known or [None]), len(column.texts)))
    return Levels(column, tuple(column.texts), column.which, sizes)


def _blank_is_level(column: CodedColumn, keys: dict[str, Key], blanks: int) -> bool:
    """A tool writes None as a blank, and a paper leaves out the tick. A few gaps are only gaps."""
    levels, rows = len(set(keys.values())), len(column.which)
    if not levels or column.marked:
        return bool(levels)
    if any(order.switch(text) is False for text in keys) and levels == 2:
        return False  # "Off" has a spelling of its own.
    return levels == 1 or (blanks > 1 and 2 * blanks * levels >= rows - blanks)


def _keys(texts: list[str], name: str, decimal: str) -> tuple[dict[str, Key], list[str]]:
    """Return what identifies each text's level: its size if it has one. Also return any note."""
    if _are_versions(texts, name):
        ordinary = _VERSIONED.fullmatch(vocabulary.words(name))
        note = f"{name} is read as versions, so that x.1 and x.10 differ, and x.10 follows x.9."
        return {text: "v" + text for text in texts}, [] if ordinary else [note]
    keys: dict[str, Key] = {text: key_of(spelling.level_key(text, decimal)) for text in texts}
    switches = {t: order.switch(f"{k:g}" if isinstance(k, float) else t) for t, k in keys.items()}
    if None not in switches.values() and len(set(keys.values())) > 2:
        return {text: str(on) for text, on in switches.items()}, []
    found = {t: units.amount(t, decimal) for t in texts if ":" not in str(keys[t])}
    amounts = {text: amount for text, amount in found.items() if amount is not None}
    sized = any(unit for _, unit in amounts.values()) and len(texts) - len(amounts) < 2
    if sized and (converted := units.in_one_unit(list(amounts.values()))):
        keys |= dict(zip(amounts, converted[0], strict=True))
    folded = {
        text: spelling.folded(key) if isinstance(key, str) else key for text, key in keys.items()
    }
    # Letter case counts only where it makes the levels, as with the alleles a and A, or aa and aA.
    cased = len(set(folded.values())) == 1 and all(len(text) <= 2 for text in texts)
    return keys if cased and None in switches.values() else folded, []


def _are_versions(texts: list[str], name: str) -> bool:
    dotted = [match for text in texts if (match := _DOTTED.fullmatch(text))]
    if len(dotted) < 2 or any(spelling.is_number(t) and not _DOTTED.fullmatch(t) for t in texts):
        return False
    if _VERSIONED.fullmatch(vocabulary.words(name)):
        return True
    minors = [match[2] for match in dotted if int(match[1]) > 0]
    return bool({"10", "20"} & set(minors)) and any(len(minor) == 1 for minor in minors)


def checked(levels: Levels, table: CodedTable) -> list[str]:
    """Stop at levels that cannot be what was meant, and return notes on those that may not be."""
    name, labels, counts = levels.name, levels.labels, levels.counts
    if levels.declared is not None:
        return []
    if len(order.date_orders(labels)) > 1:
        raise ValueError(
            f"{table.source}: in {name}, either of {labels[0]} and {labels[1]} may be the later "
            f"date. Pass {flag('factor', f'{name}=EARLIER,LATER')}, or other --factors"
        )
    notes = list(levels.notes)
    amounts = [amount for level in labels if (amount := units.amount(level))]
    if len(amounts) == len(labels) and None in levels.sizes and units.in_one_unit(amounts) is None:
        listed = flag("factor", f"{name}={','.join(labels[::-1])}")
        notes.append(f"The units of {name} do not compare. To turn its order round, pass {listed}.")
    if not levels.has_strays:
        lone = np.flatnonzero(counts == 1)
        if len(lone) == 1 and len(counts) > 2 and np.sort(counts)[1] > 3:
            row = table.rows_named(levels.codes == lone[0])
            notes.append(f"{name} is {labels[lone[0]]!r} only in {row}. Is that a typing error?")
        return notes
    first, second, *strays = np.argsort(-counts, kind="stable")
    finding = (
        f"{name} is {labels[first]!r} or {labels[second]!r}, but {labels[strays[0]]!r} "
        f"in {table.rows_named(levels.codes == strays[0])}"
    )
    if _mistyped(levels, strays[0], first, second):
        listed = flag("factor", f"{name}={','.join(labels)}")
        raise ValueError(
            f"{table.source}: {finding}. Correct it, or pass {listed} if it is a level, "
            "or --factors without this column"
        )
    return [*notes, f"{finding}. It counts as a level; is it a typing error?"]


def _mistyped(levels: Levels, stray: int, first: int, second: int) -> bool:
    labels, sizes = levels.labels, levels.sizes
    if sizes[stray] is not None or levels.column.marked or order.is_none(labels[stray]):
        return False
    if sizes[first] is not None or sizes[second] is not None:
        return None not in (sizes[first], sizes[second])

    def likeness(one: int, other: int) -> float:
        a, b = (re.sub(r"[\W_]+", "", labels[i][:100].casefold()) for i in (one, other))
        return SequenceMatcher(None, a, b).ratio()

    nearest = max(likeness(stray, first), likeness(stray, second))
    return nearest >= 0.8 and nearest > likeness(first, second)
