"""Tell what one column holds: two levels, two and a centre, masks, or something else."""

import re
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher

import numpy as np
from numpy.typing import NDArray

from wwblab.studies import spelling
from wwblab.studies.factors import NamedFactor, key_of
from wwblab.studies.phrases import rows_named, some
from wwblab.studies.reading.sheet import Sheet
from wwblab.studies.schema import CENTRE

# What a row holds, besides a level's code or CENTRE.
MISSING, OTHER = -2, -3

_MOST_SPELLINGS = 64
_MASK_NAME = re.compile(r"(mask|genotype|haplotype|bit.?string|pattern)s?$", re.IGNORECASE)
_LISTED_BITS = re.compile(r"[(\[]?[01]((, ?|[ _-])[01]){2,}[)\]]?")
_DATE_OR_TIME = re.compile(r"\d+([-/.:])\d+\1\d+.*|\d+:\d\d.*")
_YEAR_LAST = re.compile(r"\w{1,9}[-/. ]\w{1,9},?[-/. ](\d{4}|(?<=[-/])\d\d)( [\d:]+)?")
_STATUS_NAME = re.compile(r"status|state|outcome|(exit|return)[ _]?code", re.IGNORECASE)


@dataclass
class Candidate:
    """A column, or one position in a column of masks, that can serve as a factor."""

    factor: NamedFactor
    column: int
    codes: NDArray[np.int8]
    position: int | None = None


@dataclass
class Column:
    """The distinct texts of a column, and which of them each row holds."""

    sheet: Sheet
    index: int
    decimal: str
    texts: list[str] = field(init=False)
    which: NDArray[np.intp] = field(init=False)

    def __post_init__(self) -> None:
        seen: dict[str, int] = {}
        which = [seen.setdefault(row[self.index], len(seen)) for row in self.sheet.rows]
        self.texts, self.which = list(map(spelling.tidy, seen)), np.array(which, dtype=np.intp)

    @property
    def name(self) -> str:
        return self.sheet.header[self.index] or f"column {self.index + 1}"

    def declared(self, factor: NamedFactor) -> Candidate:
        """Code the column by levels that the user gave."""

        def code(text: str) -> int:
            for spelt in (text, spelling.level_key(text, self.decimal)):
                try:
                    return factor.code(spelt)
                except ValueError:
                    continue
            return MISSING if spelling.is_missing(text) else OTHER

        codes = self._coded([code(text) for text in self.texts])
        if len(codes) and (codes < 0).all():
            raise ValueError(
                f"{self.sheet.source}: {self.name} is never {factor.off!r} or {factor.on!r}; "
                f"it holds {some(self.texts, 6)}"
            )
        return Candidate(replace(factor, name=self.name), self.index, codes)

    def read(self, named: bool) -> list[Candidate] | str:
        """Return the factors in this column, or why it holds none. ``named``: the user chose it."""
        present = {text for text in self.texts if not spelling.is_missing(text)}
        if (
            len(present) == 3
            and "+" not in present
            and all(map(spelling.is_number, present - {"-"}))
        ):
            present.discard("-")  # Beside two numbers, a dash is a gap.
        if not present:
            return "it is empty"
        if ticked := self._ticked(present, named):
            return ticked
        absent = self._coded([text not in present for text in self.texts]).sum()
        if absent * 4 > max(len(self.which), 4) and (not named or len(present) == 1):
            reason = f"it is empty in {absent:,} of {len(self.which):,} rows"
            if len(present) > 1:
                return reason
            # As pandas writes an option that is None or 5.
            pair = f"{min(set(self.texts) - present)},{min(present)}"
            return f"{reason}; if that is a level, pass --factor '{self.name}={pair}'"
        if masks := self._positions(present, named):
            return masks
        if len(present) > _MOST_SPELLINGS:
            return f"it has {len(present):,} different values"
        keys = self._keys(present)
        counts: Counter[float | str] = Counter()
        spelt: dict[float | str, str] = {}
        tally = np.bincount(self.which)
        for i in sorted(range(len(tally)), key=lambda i: (-tally[i], self.texts[i])):
            if self.texts[i] in keys:
                counts[keys[self.texts[i]]] += int(tally[i])
                spelt.setdefault(keys[self.texts[i]], spelling.with_plain_minus(self.texts[i]))
        levels = sorted(counts, key=spelling.level_order)
        if len(levels) == 1:
            return f"it is always {spelt[levels[0]]}"
        if len(levels) > 2 and not _has_centre(levels, counts):
            return self._too_many(counts, keys, spelt)
        if len(levels) == 2:
            levels = self._by_date(levels, [spelt[level] for level in levels])
        code = dict.fromkeys(levels, CENTRE) | {levels[0]: 0, levels[-1]: 1}
        codes = self._coded([code[keys[text]] if text in keys else MISSING for text in self.texts])
        factor = NamedFactor(self.name, (spelt[levels[0]], spelt[levels[-1]]))
        return [Candidate(factor, self.index, codes)]

    def tells_status(self) -> bool:
        """Tell whether the column looks like a record of which runs worked."""
        return bool(_STATUS_NAME.fullmatch(self.name)) or any(
            spelling.status_of(text) in ("failed", "impossible") and not spelling.is_missing(text)
            for text in self.texts[:_MOST_SPELLINGS]
        )

    def _coded(self, codes: list[int] | list[bool]) -> NDArray[np.int8]:
        return np.array(codes, dtype=np.int8)[self.which]

    def _ticked(self, present: set[str], named: bool) -> list[Candidate]:
        """Read a column that is either marked or left blank. Empty if this is not such."""
        marks = present - {spelling.EMPTY_LEVEL}
        if "" not in self.texts or len({mark.casefold() for mark in marks}) != 1:
            return []
        mark = min(marks)
        blanks = ("", spelling.EMPTY_LEVEL)
        codes = self._coded(
            [1 if t in marks else 0 if t in blanks else MISSING for t in self.texts]
        )
        # An x in a few rows is more likely to flag them, as outliers say.
        crossed = mark in ("x", "X") and (codes == 1).mean() > 0.25
        if mark in spelling.TICKS or crossed or (named and isinstance(key_of(mark), str)):
            return [Candidate(NamedFactor(self.name, ("", mark)), self.index, codes)]
        return []

    def _by_date(self, levels: list[float | str], texts: list[str]) -> list[float | str]:
        answers = spelling.later_dates(*texts) if all(map(_YEAR_LAST.fullmatch, texts)) else set()
        if len(answers) > 1:
            raise ValueError(
                f"{self.sheet.source}: in {self.name}, either of {texts[0]} and {texts[1]} may be "
                f"the later date. Pass --factor '{self.name}=EARLIER,LATER', or other --factors"
            )
        return levels[::-1] if answers == {False} else levels

    def _rows(self, texts: Container[str]) -> str:
        rows = np.flatnonzero(self._coded([text in texts for text in self.texts]))
        return rows_named([self.sheet.lines[row] for row in rows])

    def _keys(self, present: set[str]) -> dict[str, float | str]:
        texts = list(present)
        if None not in (spans := list(map(spelling.seconds, texts))):
            return {text: key_of(span) for text, span in zip(texts, spans, strict=True)}
        clock = any(":" in str(key_of(text)) for text in texts)  # 12 pm comes before 1 pm.
        bare = zip(texts, texts if clock else spelling.without_unit(texts), strict=True)
        keys = {text: key_of(spelling.level_key(numeral, self.decimal)) for text, numeral in bare}
        folded = {
            text: key.casefold() if isinstance(key, str) else key for text, key in keys.items()
        }
        # Letter case counts only where it makes the two levels, as with the alleles a and A.
        cased = len(set(keys.values())) == 2 and all(len(text) == 1 for text in present)
        return keys if cased else folded

    def _positions(self, present: set[str], named: bool) -> list[Candidate] | str:
        """Split masks or genotypes into their varying positions. Empty if these are not such."""
        strings = {text: spelling.plain(text) for text in present}
        width = max(map(len, strings.values()))
        listed = all(map(_LISTED_BITS.fullmatch, strings.values()))
        hinted = listed or _MASK_NAME.search(self.name) is not None
        binary = not any(string.strip("01") for string in strings.values())
        if width < 2 or len(present) < (1 if hinted and binary else 3):
            return []
        if any(len(string) != width for string in strings.values()):
            if not binary:
                [(usual, _)] = Counter(map(len, strings.values())).most_common(1)
                odd = {text for text, string in strings.items() if len(string) != usual}
                reason = f"its strings have {usual} letters, except in {self._rows(odd)}"
                return reason if hinted and len(present) > 2 else []
            if not (named or hinted):
                return (
                    "it may hold masks that lost their leading zeros; if so, name it in --factors"
                )
            self.sheet.notes.append(f"{self.name} lost leading zeros; its masks were padded.")
            strings = {text: string.zfill(width) for text, string in strings.items()}
        elif not (binary or hinted) and any(
            spelling.is_number(string) or _DATE_OR_TIME.fullmatch(string) or " " in string
            for string in spelling.without_unit(list(strings.values()))
        ):
            return []
        letters = np.array(list(strings.values())).view("U1").reshape(len(strings), width)
        varying = np.flatnonzero((letters != letters[0]).any(axis=0))
        alphabets = {int(p): list(map(str, np.unique(letters[:, p]))) for p in varying[:100]}
        for position, alphabet in alphabets.items():
            if len(alphabet) > 2:
                rarest = Counter(letters[:, position].tolist()).most_common()[-1][0]
                odd = {text for text, string in strings.items() if string[position] == rarest}
                reason = f"its position {position + 1} has a third letter, {rarest!r} in "
                return reason + self._rows(odd) if hinted or named else []
        if not (binary or hinted or named) and len(present) == 3:
            return []  # Three labels, such as Jan, Jun and Jul, often fit by chance.
        if binary and (hinted or named):
            alphabets = {position: ["0", "1"] for position in range(min(width, 100))}
        found = []
        for position, alphabet in alphabets.items():
            off, on = sorted(alphabet, key=lambda letter: spelling.level_order(key_of(letter)))
            codes = [strings[t][position] == on if t in strings else MISSING for t in self.texts]
            # In "[0, 1, 1]" the digits are counted, not the characters.
            before = sum(map(str.isdigit, letters[0, :position])) if listed else position
            factor = NamedFactor(f"{self.name}[{before + 1}]", (off, on))
            found.append(Candidate(factor, self.index, self._coded(codes), position))
        return found

    def _too_many(
        self,
        counts: Counter[float | str],
        keys: dict[str, float | str],
        spelt: dict[float | str, str],
    ) -> str:
        """Explain a column with more than two values, and stop at what must be a typing error."""
        (first, _), (second, fewer), *strays = counts.most_common()
        rare = sum(count for _, count in strays)
        if fewer < 3 or rare > max(1, len(self.which) // 16) or fewer * 4 < len(self.which):
            shown = [spelt[level] for level in sorted(counts, key=spelling.level_order)]
            return f"it has {len(counts)} values: {some(shown, 5)}"
        stray = strays[0][0]
        finding = (
            f"{self.name} is {spelt[first]!r} or {spelt[second]!r}, but {spelt[stray]!r} "
            f"in {self._rows({text for text, key in keys.items() if key == stray})}"
        )
        if _mistyped(stray, first, second):
            raise ValueError(
                f"{self.sheet.source}: {finding}. Correct it, or pass --factors without this column"
            )
        self.sheet.notes.append(f"{finding}, so it is not a factor. Is that a typing error?")
        return f"it has {len(counts)} values"


def _has_centre(levels: list[float | str], counts: Counter[float | str]) -> bool:
    """Tell three numbers from two and a stray one beyond them, as 11 typed for 1."""
    if len(levels) != 3 or not all(isinstance(level, float) for level in levels):
        return False
    low, middle, high = (counts[level] for level in levels)
    return 3 * min(low, high) > min(middle, max(low, high))


def _mistyped(stray: float | str, first: float | str, second: float | str) -> bool:
    if isinstance(stray, float):
        return False
    if isinstance(first, float) or isinstance(second, float):
        return isinstance(first, float) and isinstance(second, float)

    def likeness(one: str, other: str) -> float:
        one, other = (re.sub(r"[\W_]+", "", text[:100]) for text in (one, other))
        return SequenceMatcher(None, one, other).ratio()

    nearest = max(likeness(stray, first), likeness(stray, second))
    return nearest >= 0.8 and nearest > likeness(first, second)
