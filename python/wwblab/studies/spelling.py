"""What the text of one cell means: a number, a level, a run that gave no value."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal

from wwblab._text import unguard_formula

Status = Literal["done", "pending", "failed", "impossible"]

# An empty cell would read back as a missing level, so a level with no text is written as this.
EMPTY_LEVEL = "(none)"
FOOTNOTES = "*\N{DAGGER}\N{DOUBLE DAGGER} "

_DASHES = str.maketrans(dict.fromkeys("\u2212\u2010\u2011\u2012\u2013\u2014", "-"))
_COLOUR = re.compile("\x1b\\[[0-9;]{0,40}[mK]")
_INVISIBLE = re.compile(f"{_COLOUR.pattern}|[\x00\u200b\u2060\ufeff]")
# Other control characters stay visible, but no terminal obeys them. Lone surrogates come from JSON.
_CONTROL = re.compile("[\x01-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
_MISSING = re.compile(r"|na|<na>|n/a|n\.a\.|nan|\?|#[a-z/0]+[!?]|#n/a")
_FAILED = re.compile(
    r"fail(ed|ure|ing)?|crash(ed)?|err(or|ored)?|exception|time[d_ -]{0,2}out|oom([_ -]?killed)?"
    r"|out[_ -]of[_ -](memory|time)|killed|pruned|cancell?ed|abandoned|aborted|pre-?empted|evicted"
    r"|interrupted|diverged|dnf|segfault|(node|boot)_fail|early[_ -]?stop(ped)?"
    r"|stopped([_ -]early)?|incomplete|unfinished|did not (finish|converge)|[+-]?inf(inity)?|nan"
)
_NO_VALUE = re.compile(
    r"-+|\.+|null|none|nil|nd|n\.d\.|tbd|todo|pending|missing|\*|running|queued|waiting|skipped"
)
_SIMPLE = re.compile(r"-?\d{1,15}(\.\d{1,30})?", re.ASCII)
_BOLD = re.compile(r"\*\*([^*]+)\*\*")
# Such as tensor(0.71, device='cuda:0'), np.float64(0.71), array([1., 2.]) and c(1, 2).
_WRAPPED = re.compile(
    r"(?:(?:np|numpy|jnp|torch|tf|mx)\.\w{1,12}|(?:Device|Metric)?(?:[Tt]ensor|[Aa]rray)"
    r"|[Ff]loat\d{0,2}|Decimal|Some|Optional)\(([^()=]*?)(?:, {0,40}[a-z_]{1,20}=[^\n]{0,200})?\)"
    r"|<tf\.Tensor: [^\n]{0,80}numpy=([^<>]*)>|np\.(True|False)_"
)
_CLOCK = re.compile(r"(\d{1,2})(?::(\d\d))?(?::(\d\d))? ?(?:([ap])\.?m\.?)?")
_PAIRS = [("0", "1"), ("-1", "1"), ("-1", "+1"), ("-", "+"), ("no", "yes"), ("n", "y")]
_PAIRS += [("false", "true"), ("off", "on")]


def _number_pattern(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+|\d+"
    body = rf"(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[+-]?(?:{body})(?:[eE][+-]?\d+)?", re.ASCII)


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def tidy(text: str) -> str:
    """Return a cell as its author saw it, without the guard against formulas."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _CONTROL.sub("\ufffd", _INVISIBLE.sub("", text)))
    return unguard_formula(text.strip())


def without_colours(text: str) -> str:
    """Remove the codes that colour a program's output."""
    return _COLOUR.sub("", text)


def bare(text: str) -> str:
    """Return a tidy cell without emphasis, and without the type that a program printed around it.

    >>> bare("**12**"), bare("tensor(0.71, device='cuda:0')"), bare("np.str_('relu')")
    ('12', '0.71', 'relu')
    """
    if text.startswith("**"):
        text = _BOLD.sub(r"\1", text, count=1)
    if text.endswith((")", ">", "_")) and (wrapped := _WRAPPED.fullmatch(" ".join(text.split()))):
        return (wrapped[1] or wrapped[2] or wrapped[3] or text).strip("'\" ")
    return text


def plain(text: str) -> str:
    """Replace typographic minus signs and full-width characters by their plain forms."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_DASHES)


def folded(text: str) -> str:
    """Return words without what typing varies: letter case, width, spacing and a final stop.

    >>> folded("Label  Smoothing."), folded("1.")
    ('label smoothing', '1.')
    """
    words = " ".join(plain(text).casefold().split())
    return words[:-1] if words.endswith(".") and words[-3:-1].isalpha() else words


def with_plain_minus(text: str) -> str:
    """Replace a leading typographic minus."""
    return text[:1].translate(_DASHES) + text[1:]


def number(text: str, decimal: str = ".") -> float | None:
    """Return the finite number that ``text`` spells with this decimal mark, if it spells one."""
    if decimal == "." and _SIMPLE.fullmatch(text):
        return float(text)
    text = plain(text)
    if not _NUMBERS[decimal].fullmatch(text):
        return None
    value = float(re.sub(rf"[^\deE+\-{decimal}]", "", text).replace(",", "."))
    return value if math.isfinite(value) else None


def is_number(text: str) -> bool:
    """Tell whether ``text`` is a number with either decimal mark."""
    return number(text) is not None or number(text, ",") is not None


def decimal_marks(texts: Iterable[str]) -> dict[str, str]:
    """Map each decimal mark to the first text that is a number with that mark only."""
    proofs: dict[str, str] = {}
    for text in map(plain, texts):
        marks = [mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(text)]
        if len(marks) == 1:
            proofs.setdefault(marks[0], text)
    return proofs


def own_decimal(texts: Sequence[str], otherwise: str) -> str:
    """Return the decimal mark that a column's first texts show, if they show just one."""
    proofs = decimal_marks(texts[:200])
    return next(iter(proofs)) if len(proofs) == 1 else otherwise


def is_missing(text: str) -> bool:
    """Tell whether a factor's cell is empty or says so. "None", "-" and sodium are real levels."""
    return text != "Na" and _MISSING.fullmatch(text.casefold()) is not None


def status_of(text: str) -> Status | None:
    """Return why a response cell holds no number, if it is one of the usual ways to say so."""
    word = plain(text).casefold()
    if word in ("impossible", "invalid", "infeasible"):
        return "impossible"
    if _FAILED.fullmatch(word):
        return "failed"
    return "pending" if _MISSING.fullmatch(word) or _NO_VALUE.fullmatch(word) else None


def level_key(text: str, decimal: str = ".") -> float | str:
    """Return what identifies a level, so that 1, +1, 1.0 and + are one, and 9:00 is 09:00."""
    text = plain(text)
    signed = re.sub(r"^\(?([+-]) ?([^()]*)\)?$", r"\1\2", text)  # As in (+) and (- 1).
    if signed in ("+", "-"):
        return float(signed + "1")
    signed = re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", signed)  # As accounts write a minus.
    for mark in (decimal, ".", ","):
        if (value := number(signed, mark)) is not None:
            return value
    clock = _CLOCK.fullmatch(text.casefold())
    if clock and (clock[2] or clock[4]):
        hours = int(clock[1]) % 12 + 12 * (clock[4] == "p") if clock[4] else int(clock[1])
        return f"{hours}:{clock[2] or '00'}:{clock[3] or '00'}"
    return text


def usual_levels(text: str, neighbours: Iterable[tuple[str, str]]) -> tuple[str, str] | None:
    """Complete a factor of which only the level ``text`` was seen, from a familiar pair."""
    word = text.casefold()
    known = [pair for pair in neighbours if (pair[0].casefold(), pair[1].casefold()) in _PAIRS]
    for off, on in (*known, *_PAIRS):
        if word in (off.casefold(), on.casefold()):
            return (text, on) if word == off.casefold() else (off, text)
    return None
