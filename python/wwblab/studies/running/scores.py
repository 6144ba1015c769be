"""Find a response's value in a program's output. Where it is in doubt, there is no score."""

import re
from collections.abc import Sequence

from wwblab.studies.factors import MAX_VALUE
from wwblab.studies.spelling import plain, tidy
from wwblab.studies.units import Amount, amount, conversions, is_unit

_LONGEST = 200  # characters after a name that can belong to its value

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_GROUPED = r"[-+]?[1-9]\d{0,2}(?:[ '\u2019_]\d{3})+(?:\.\d+)?(?!\d)"
# Before Python 3.11.5, a group under *+ that fails halfway loses its place unless it is atomic.
_WORD = r"(?:%|\u00b0?[^\W\d_]++)(?>(?: ?/ ?| per )[^\W\d_]++)*+|/[^\W\d_]++"
_WRAPPER = r"(?>[\"']|(?:tensor|array|(?:np|numpy)\.\w+)\()*+"
_LEADING = re.compile(
    r"(?P<clock>(?:\d+(?: days?, |-))?\d+(?::\d\d){1,2}(?:\.\d+)?)"
    rf"|(?P<grouped>{_GROUPED})|{_NUMBER}"
)
_PART = re.compile(r" ?\d+(?:\.\d+)? ?([^\W\d_]++),?(?: and)?")
_SPREAD = re.compile(rf" ?(?:\u00b1|\+/?-) ?{_NUMBER}%?")
_UNIT = re.compile(rf" ?(?:[(\[]({_WORD})[)\]]|({_WORD})(?![\w-]| ?[:=]))")
# What follows a number that is only part of a value, as in 1,234, 1.2.3 and 3/4, or 2 x 10^3.
_GOES_ON = re.compile(r"\w|[,.:/'\u2019+-]\d")
_SCALED = re.compile(r" ?[x\u00d7*^]+ ?\d| [eE][-+]?\d")
_ALONE = re.compile(
    rf"{_WRAPPER}[-+]?(?:[\d.,]*\d\.?(?:[eE][-+]?\d+)?|nan|inf(?:inity)?)(?:(?:, \w+=.*)?\))?", re.I
)
_NOT_UNITS = re.compile(
    "a|an|after|and|as|at|by|for|from|in|is|of|on|out|over|to|using|vs|was|with|"
    "best|done|fail(ed)?|good|bad|improved|new|ok|pass(ed)?",
    re.IGNORECASE,
)


class NoScore(ValueError):
    """The output gives no value of a response, or leaves it in doubt."""


class ScoreFinder:
    """Reads one response: by ``pattern``, else by its name or, if ``alone``, as a bare number."""

    def __init__(self, name: str, pattern: str | None = None, alone: bool = True) -> None:
        try:
            self._pattern = None if pattern is None else re.compile(pattern, re.MULTILINE)
        except re.error as error:
            raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None
        self.name, self._alone = name, alone
        label = rf"(?<!\w)(?i:{re.escape(plain(name))})(?: ?[(\[]([^()\[\]]{{1,16}})[)\]])?"
        self._named = re.compile(rf"{label}[\"']?\s*+[:=]\s*+")

    def __call__(self, lines: Sequence[str]) -> Amount:
        found = self._by_pattern(lines) if self._pattern else self._by_convention(lines)
        if not abs(found.value) <= MAX_VALUE:
            raise NoScore(f"{self.name} is beyond {MAX_VALUE:g}")
        return found

    def _by_pattern(self, lines: Sequence[str]) -> Amount:
        assert self._pattern is not None
        text, group, last = "\n".join(lines), min(self._pattern.groups, 1), None
        for last in self._pattern.finditer(text):  # noqa: B007
            pass
        if last is None or not (caught := (last[group] or "").strip()):
            raise self._missing(lines[-1] if lines else "", "--pattern does not match it")
        # A pattern may catch the number alone. Its unit, or its further digits, still count.
        start, end = last.span(group)
        after = text[end : end + _LONGEST].partition("\n")[0]
        if _alone(caught) is None or re.search(r"(\d[.,]|\d[eE][-+]?|\d)$", text[:start][-3:]):
            raise self._missing(caught, "--pattern must catch one whole number")
        # Only the pattern's author can tell that a comma or a colon ends the number.
        if last.end() > end and re.match(r"[,:/]\d", after):
            after = ""
        whole = _leading(plain(last[group].lstrip() + after), any_word=False)
        if whole is None:
            raise self._missing(caught + after, "--pattern must catch one whole number")
        return whole[0]

    def _by_convention(self, lines: Sequence[str]) -> Amount:
        for line in map(plain, reversed(lines)):
            if named := [*self._named.finditer(line)][-1:]:
                found, unit = self._read(line[named[0].end() :]), named[0][1] or ""
                return Amount(found.value, found.unit or (unit if is_unit(unit) else ""))
        later: tuple[str, Amount] | None = None  # An amount with a unit, on a line of its own.
        for line in map(plain, reversed(lines if self._alone else ())):
            if len(line) <= _LONGEST and _ALONE.fullmatch(line):
                if later:
                    raise self._missing(f"{line} ... {later[0]}", "either could be meant")
                return self._read(line)
            if not later and (found_alone := _alone(line)):
                later = line, found_alone
        if later:
            return later[1]
        raise self._missing(lines[-1] if lines else "")

    def _read(self, text: str) -> Amount:
        if (found := _leading(text[:_LONGEST], any_word=True)) is None:
            raise self._missing(text)
        return found[0]

    def _missing(self, seen: str, advice: str = "") -> NoScore:
        bare = "a number on a line of its own, or " if self._alone else ""
        advice = advice or f"print {bare}'{self.name}: 1.5', or pass --pattern"
        return NoScore(f"no {self.name} in its output ({seen[:80]!r}); {advice}")


def lines_of(output: bytes) -> list[str]:
    """Return the lines that a person would see."""
    return [text for line in output.decode(errors="replace").splitlines() if (text := tidy(line))]


def converted(found: Amount, unit: str) -> float | None:
    """Express an amount in ``unit``. None if that measures something else."""
    if found.unit == unit or not (found.value or found.unit):
        return found.value
    if found.unit.removesuffix("s") == unit.removesuffix("s") and len(unit) > 2:
        return found.value  # As in 1 error and 2 errors.
    if (sizes := conversions({found.unit, unit})) is None:
        return None
    return float(f"{found.value * sizes[found.unit] / sizes[unit]:.15g}")


def _alone(text: str) -> Amount | None:
    found = _leading(plain(text), any_word=False) if len(text) <= _LONGEST else None
    return found[0] if found and not found[1].strip(")\"' ") else None


def _leading(text: str, any_word: bool) -> tuple[Amount, str] | None:
    """Read the amount that opens a text, and return the rest too.

    With ``any_word``, a word that we do not know is its unit: if it is one, and changes from run
    to run, dropping it would falsify the score.
    """
    text = re.sub(r"(?<=\d)(\t|\s\s+)(?=\d)", "; ", text)  # Two columns, not a group of digits.
    text = re.sub(rf"^{_WRAPPER}", "", re.sub(r"\s+", " ", text))
    if duration := _duration(text):
        return duration
    if not (start := _LEADING.match(text)):
        return None
    found, rest = amount(start[0].replace("_", "")), text[start.end() :]
    if _SCALED.match(rest):
        return None
    if spread := _SPREAD.match(rest):
        rest = rest[spread.end() :]
    unit = ""
    if after := _UNIT.match(rest):
        word = _spelled(after[1] or after[2])
        attached = not rest.startswith((" ", "(", "["))
        remark = _NOT_UNITS.fullmatch(word) or re.match(r" \d", rest[after.end() :])  # epoch 3
        if _is_known(word) or attached or (any_word and after[2] and not remark):
            unit, rest = word, rest[after.end() :]
    unclear = start["grouped"] and " " in start[0] and unit and not _is_known(unit)
    unfinished = unit in ("d", "h", "min") and re.match(r" \d", rest)  # As in 1 min 55.
    if found is None or unclear or unfinished or _GOES_ON.match(rest):
        return None
    return (Amount(found.value, unit) if unit and not start["clock"] else found), rest


def _duration(text: str) -> tuple[Amount, str] | None:
    """Read a duration in parts, such as 1 min 55 s or 0m1.5s."""
    ends = [0]
    while (part := _PART.match(text, ends[-1])) and conversions({part[1], "s"}):
        ends.append(part.end())
    if len(ends) < 3 or re.match(r"[\d.]+ ?.?s(ec\w*)?,", text):  # As in "12 s, 3 ms of it idle".
        return None
    found = amount(text[: ends[-1]].replace(" and", "").rstrip(","))
    return None if found is None else (found, text[ends[-1] :])


def _spelled(word: str) -> str:
    """Spell a unit as `amount` does, with one stroke for "per"."""
    word = re.sub(r" ?/ ?| per ", "/", word)
    word = {"thousand": "k", "million": "M", "billion": "G"}.get(word.lower(), word)
    found = amount(f"1 {word}")
    return word if found is None else found.unit


def _is_known(word: str) -> bool:
    return is_unit(word) or word in ("h", "m", "d", "k", "K", "M", "G", "T", "B", "W", "J")
