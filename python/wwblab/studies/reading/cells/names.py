"""Settings that are spelled inside a name: as name=value, as arguments, or in Yates's letters."""

import re
from collections.abc import Callable, Sequence

from wwblab.studies.factors import MAX_FACTORS
from wwblab.studies.reading import vocabulary
from wwblab.studies.reading.formats.frames import dict_in
from wwblab.studies.reading.table import Column
from wwblab.studies.spelling import is_missing

Parts = dict[str, str]
"""The settings in one name. Under the empty key stands the rest of the name."""

_LONGEST = 2_000
_NUMBER = r"\d+(?:\.\d+)?(?:e[+-]?\d+)?"
_BEFORE_KEY = re.compile(r"[,;/&|\s(\[{]")
_ARGUMENT = re.compile(r"(?<!\S)--?([A-Za-z][\w-]*)(?:(?:=| (?!--?[A-Za-z]))(\S+))?")
_GLUED = re.compile(rf"(?:^|[_/-])([A-Za-z]+)[_-]?({_NUMBER})(?=$|[_/-])")
_POSITIONAL = re.compile(r"([A-Za-z_][\w.:]*(?:<[^<>]*>)?)(?:/([^\s]+)|\[([^\[\]]+)\])")
_SEEDED = re.compile(r"([^=]{1,200}?)[ _/,-]{1,2}(seed|fold|rep)[ _-]?(\d+)", re.IGNORECASE)
_FILE_TYPE = re.compile(r"\.(json|log|txt|csv|pt|pth|ckpt|out)$")
_UNTREATED = ("(1)", "1", "(-1)", "0", "-", "control", "none", "nil")


def settings_in(column: Column) -> list[Column]:
    """Return a column for each setting that the names in ``column`` spell, if they spell any."""
    texts = [text for text in column.texts if not is_missing(text)]
    if len(texts) < 2 or max(map(len, texts)) > _LONGEST:
        return []
    parsers: list[Callable[[str], Parts]] = [dict_in, _of_arguments, _of_pairs, _of_places]
    for parse in (*parsers, _of_glued):
        if not any(set(parse(text)) - {""} for text in texts[:3]):
            continue
        parsed = dict(zip(texts, map(parse, texts), strict=True))
        keys = list(dict.fromkeys(key for parts in parsed.values() for key in parts))
        held = sum(bool(set(parts) - {""}) for parts in parsed.values())
        alike = all(len(parts) == len(keys) for parts in parsed.values())
        if parse in (_of_glued, _of_places) and not alike:
            continue
        if held >= max(2, len(texts) - 1) and len(keys) <= MAX_FACTORS + 1:
            return _columns(column, parsed, keys, f"a part of the names in {column.name}")
    return _of_letters(column, texts)


def without_seed(column: Column) -> list[Column]:
    """Split names such as no_ema_seed2 into the name and the seed. Empty if they are not such."""
    if not all(map(_SEEDED.fullmatch, column.texts)):
        return []
    found = [match for text in column.texts if (match := _SEEDED.fullmatch(text))]
    if len({match[2].lower() for match in found}) != 1 or len({m[1] for m in found}) == len(found):
        return []
    name = found[0][2]
    note = f"{name} is a part of the names in {column.name}."
    return [
        column.respelled((match[1] for match in found), place=None),
        column.respelled((match[3] for match in found), name=name, place=None, note=note),
    ]


def _columns(
    column: Column, parsed: dict[str, Parts], keys: Sequence[str], how: str
) -> list[Column]:
    columns = []
    for key in keys:
        name = f"{column.name}[{key}]" if key.isdecimal() else key or column.name
        texts = (parsed.get(text, {}).get(key, "") for text in column.texts)
        note = f"{name} is {how}."
        columns.append(
            column.respelled(texts, name=name, place=None, incidental=not key, note=note)
        )
    return columns


def _of_pairs(text: str) -> Parts:
    """Read ``lr=0.1,batch_size=8``, ``BM_Sum/aligned:0/stride:8`` or ``run_lr=0.1_opt=sgd``."""
    text = _FILE_TYPE.sub("", text)
    pieces = re.split(r" ?= ?" if "=" in text else r"(?<=[A-Za-z_]): ?(?![:/\\])", text)
    if len(pieces) < 2:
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
    untreated = [text for text in texts if text.casefold() in _UNTREATED]
    if not untreated and "".join(texts).isalpha():  # The identity, as I or O among small letters.
        untreated = [
            t for t in texts if t in ("I", "O") and "".join(texts).replace(t, "").islower()
        ]
    labels = {text: text.casefold() for text in texts if text not in untreated}
    if len(texts) < 4 or not all(re.fullmatch(r"[a-z]{1,12}", word) for word in labels.values()):
        return []
    if len(untreated) > 1 or any(len(set(word)) < len(word) for word in labels.values()):
        return []
    letters = sorted({letter for word in labels.values() for letter in word})
    named = re.match(r"(treat|trt|combin|yates|label|tc$|run$)", vocabulary.words(column.name))
    # Ordinary words have more letters between them than a design has room for.
    if len(letters) >= len(texts) or max(map(len, labels.values())) < 2:
        return []
    shares = [sum(letter in word for word in labels.values()) / len(texts) for letter in letters]
    if "(1)" not in untreated and not ((named or untreated) and set(shares) == {0.5}):
        return []
    upper = all(text.isupper() for text in labels)
    keys = [letter.upper() if upper else letter for letter in letters]
    parsed = {
        text: {key: "yes" if key.lower() in labels.get(text, "") else "no" for key in keys}
        for text in texts
    }
    return _columns(column, parsed, keys, f"on where its letter stands in {column.name}")


def without_levels(column: Column, factors: Sequence[Column]) -> Column:
    """Return what is left of each name once the words that are its row's levels are taken out."""
    stems = []
    first = dict(zip(column.which.tolist()[::-1], range(len(column.which))[::-1], strict=True))
    for index, text in enumerate(column.texts):
        for level in sorted((f.texts[f.which[first[index]]] for f in factors), key=len)[::-1]:
            text = text.replace(level, "") if level else text
        stems.append(" ".join(text.split()))
    # A level such as 1 may also have been taken out of the rest, so digits tell no names apart.
    usual = {re.sub(r"[\W\d_]+", "", stem): stem for stem in sorted(stems, key=len)}
    return column.respelled((usual[re.sub(r"[\W\d_]+", "", stem)] for stem in stems), place=None)
