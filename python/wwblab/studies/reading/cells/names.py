"""Settings that are spelled inside a name: as name=value, as arguments, or in Yates's letters."""

import re
from collections.abc import Mapping

from wwblab.studies.factors import MAX_FACTORS
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.cells.column import Column
from wwblab.studies.reading.formats.frames import dict_in
from wwblab.studies.spelling import is_missing

Parts = dict[str, str]
"""The settings in one name. Under the empty key stands the rest of the name."""

_NUMBER = r"\d+(?:\.\d+)?(?:e[+-]?\d+)?"
_BEFORE_KEY = re.compile(r"[,;/&|\s(\[{]")
_ARGUMENT = re.compile(r"(?<!\S)--?([A-Za-z][\w-]*)(?:(?:=| (?!--?[A-Za-z]))(\S+))?")
_GLUED = re.compile(rf"(?:^|[_/-])([A-Za-z]+)[_-]?({_NUMBER})(?=$|[_/-])")
_POSITIONAL = re.compile(r"([A-Za-z_][\w.:]*(?:<[^<>]*>)?)(?:/([^\s]+)|\[([^\[\]]+)\])")
_SEEDED = re.compile(r"([^=]{1,200}?)[ _/,-]{1,2}(seed|fold|rep)[ _-]?(\d+)", re.IGNORECASE)
_FILE_TYPE = re.compile(r"\.(json|log|txt|csv|pt|pth|ckpt|out)$")
_UNTREATED = re.compile(r"\(-?1\)|[01IO-]|(?i:control|none|nil)")


def columns_of(column: Column, parsed: Mapping[str, Parts], note: str = "") -> list[Column]:
    """Return a column for each of the parts that the names in ``column`` were split into."""
    columns = []
    for key in dict.fromkeys(key for parts in parsed.values() for key in parts):
        name = f"{column.name}[{key}]" if key.isdecimal() else key or column.name
        texts = (str(parsed.get(text, {}).get(key, "")) for text in column.texts)
        told = note or f"{name} is a part of the names in {column.name}."
        columns.append(column.respelled(texts, name=name, place=None, note=told))
        columns[-1].incidental = not key
    return columns


def settings_in(column: Column) -> list[Column]:
    """Return a column for each setting that the names in ``column`` spell, if they spell any."""
    texts = [text for text in column.texts if not is_missing(text)]
    if column.stated or len(texts) < 2 or max(map(len, texts)) > 2_000:
        return []
    for parse in (dict_in, _of_arguments, _of_pairs, _of_places, _of_glued):
        if not any(set(parse(text)) - {""} for text in texts[:3]):
            continue
        parsed = {text: parse(text) for text in texts}
        keys = set().union(*parsed.values())
        # Where no sign marks a key, every name must have them all.
        least = len(keys) if parse in (_of_glued, _of_places) else 0
        held = sum(bool(set(parts) - {""}) for parts in parsed.values())
        alike = min(map(len, parsed.values())) >= least and held >= max(2, len(texts) - 1)
        if alike and len(keys) <= MAX_FACTORS + 1:
            return columns_of(column, parsed)
    return _of_letters(column, texts)


def without_seed(column: Column) -> list[Column]:
    """Split names such as no_ema_seed2 into the name and the seed. Empty if they are not such."""
    if not all(map(_SEEDED.fullmatch, column.texts)):
        return []
    found = {text: match for text in column.texts if (match := _SEEDED.fullmatch(text))}
    parts = columns_of(column, {t: {column.name: m[1], m[2]: m[3]} for t, m in found.items()})
    return parts if len(parts) == 2 and len(parts[0].texts) < len(found) else []


def _of_pairs(text: str) -> Parts:
    """Read ``lr=0.1,batch_size=8``, ``BM_Sum/aligned:0/stride:8`` or ``run_lr=0.1_opt=sgd``."""
    text = _FILE_TYPE.sub("", text)
    pieces = re.split(r" ?= ?" if "=" in text else r"(?<=[A-Za-z_]): ?(?![:/\\])", text)
    if len(pieces) < (2 if re.search(r"[=\d]", text) else 3):  # A:b is one name.
        return {}
    parts, key = {}, ""
    for index, piece in enumerate(pieces[:-1]):
        edge = max((match.end() for match in _BEFORE_KEY.finditer(piece)), default=0)
        end = edge
        if not edge and index:  # The value ends at the first joint after which a name can start.
            joint = re.search(r"(?<!^)(?:[_+-]|(?<=\d)\.)(?=[A-Za-z])", piece)
            end, edge = joint.span() if joint else (0, 0)
        elif not edge and (counted := re.match(r".*\d[_-]|(?:run|exp|trial)[_-](?=.)", piece)):
            end = edge = counted.end()
        parts[key], key = piece[:end].rstrip(",;/&| ([{_-") or piece[:edge][:1], piece[edge:]
        key = key.lstrip("-+")
        if not re.fullmatch(r"[^\W\d][\w.-]*", key) or key in parts:
            return {}
    last = re.match(r"[^,;/&|\s)\]}]*", pieces[-1])[0]  # type: ignore[index]
    # Ray ends a trial's folder with its date.
    parts[key] = re.sub(r"_\d{4}-\d\d-\d\d_[\d-]+$", "", last)
    parts[""] += pieces[-1][len(last) :].strip(")]}")
    return parts


def _of_arguments(text: str) -> Parts:
    """Read ``train.py --lr 0.1 --amp``."""
    if " --" not in " " + text:
        return {}
    parts = {key: value or "yes" for key, value in _ARGUMENT.findall(text)}
    return {"": " ".join(_ARGUMENT.sub("", text).split())} | parts


def _of_places(text: str) -> Parts:
    """Read ``BM_Copy/8/64`` or ``test_sort[True-100]``."""
    match = _POSITIONAL.fullmatch(text)
    if match is None or not (match[3] or re.match(r"\d", match[2])):
        return {}
    values = match[2].split("/") if match[2] else re.split(r"(?<!\de)(?<![-\[])-", match[3])
    return {"": match[1]} | {str(place): value for place, value in enumerate(values, 1)}


def _of_glued(text: str) -> Parts:
    """Read ``resnet_lr0.1_bs32``."""
    text = _FILE_TYPE.sub("", text)
    found = _GLUED.findall(text)
    if len(found) < 2 or len(dict(found)) < len(found):
        return {}
    return {"": _GLUED.sub("", text).strip("_-/")} | dict(found)


def _of_letters(column: Column, texts: list[str]) -> list[Column]:
    """Read Yates's labels, in which a letter says that its factor is on: (1), a, b, ab."""
    words = {text: text.casefold() for text in texts if not _UNTREATED.fullmatch(text)}
    if not all(word.isalpha() and len(set(word)) == len(word) for word in words.values()):
        return []
    letters = sorted(set("".join(words.values())))
    # Ordinary words have more letters between them than a design has room for.
    if not 1 < len(letters) < len(texts) <= len(words) + 1 or max(map(len, words)) < 2:
        return []
    named = re.match(r"(treat|trt|combin|yates|label|tc$|run$)", vocabulary.words(column.name))
    even = all(2 * "".join(words.values()).count(letter) == len(texts) for letter in letters)
    if len(texts) < 4 or not ("(1)" in texts or (even and (named or len(words) < len(texts)))):
        return []
    keys = [letter.upper() for letter in letters] if "".join(words).isupper() else letters
    parsed = {t: {k: "yes" if k.lower() in words.get(t, "") else "no" for k in keys} for t in texts}
    return columns_of(column, parsed, f"A factor is on where its letter stands in {column.name}.")
