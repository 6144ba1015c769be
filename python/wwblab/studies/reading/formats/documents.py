"""Find the tables in JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

from wwblab.studies.reading.formats.frames import MAX_DEPTH, fields_of, sheet_of
from wwblab.studies.reading.formats.sheet import MAX_ROWS, Sheet, check_size, matches

_GAP = re.compile(r"(?:[\s,]+|(?:#|//|```).*)*+")


def json_sheets(text: str, source: str, response: str | None) -> list[Sheet]:
    """Return the tables of a JSON document, or the one table of JSON Lines."""
    check_size(source, text.count(",") // 40, 10)  # Before parsing takes the memory.
    notes: list[str] = []
    try:
        numbered = list(islice(_documents(text, source, notes), MAX_ROWS + 1))
        documents = [document for _, document in numbered]
        if len(documents) == 1:
            found = list(_tables(documents[0], source, response))
            if found or not isinstance(documents[0], dict):
                return found
        if not all(isinstance(document, dict) for document in documents):
            raise ValueError(f"{source}: each line of JSON Lines must be one record, in braces")
        sheet = sheet_of(fields_of(documents), source)
    except RecursionError:
        raise ValueError(f"{source} is above the limit of {MAX_DEPTH} levels of nesting") from None
    return [replace(sheet, lines=[line for line, _ in numbered], notes=notes)]


def _documents(text: str, source: str, notes: list[str]) -> Iterator[tuple[int, Any]]:
    """Yield each document, after the line on which it starts."""
    decoder, line, counted, end = json.JSONDecoder(), 1, 0, 0
    while (start := end + len(_GAP.match(text, end)[0])) < len(text):  # type: ignore[index]
        line, counted = line + text.count("\n", counted, start), start
        try:
            document, end = decoder.raw_decode(text, start)
        except ValueError as error:
            # A job that was killed leaves half a record under its whole ones.
            if line > 2 and re.fullmatch(r"\{.*[^},]", text[start:].strip()):
                notes.append(f"The last line is cut short, and does not count: row {line}.")
                return
            raise ValueError(f"{source} is not valid JSON, or is cut short: {error}") from None
        yield line, document


def _tables(document: Any, source: str, response: str | None, title: str = "") -> Iterator[Sheet]:
    """Yield each table in a document: as records, as columns, or in a layout of pandas."""
    if records := _as_records(document, source, response):
        yield replace(sheet_of(fields_of(records), source), title=title)
    if isinstance(document, dict) and not (records and len({*map(type, document.values())}) == 1):
        for key, value in document.items():
            yield from _tables(value, source, response, f"{title}.{key}".lstrip("."))


def _as_records(document: Any, source: str, response: str | None) -> list[Mapping[Any, Any]]:
    if isinstance(document, list):
        return document if _all_are(document, dict) else []
    if not isinstance(document, dict) or len(document) < 2:
        return []
    names, rows, values = document.get("columns"), document.get("data"), list(document.values())
    if isinstance(names, list) and isinstance(rows, list) and _all_are(rows, list):
        if short := [i for i, row in enumerate(rows, 1) if len(row) != len(names)]:
            raise ValueError(f"{source}, row {short[0]}: its cells do not match the columns")
        keys = document.get("index")
        keys = keys if isinstance(keys, list) and len(keys) == len(rows) else [0] * len(rows)
        records = (dict(zip(map(str, names), row, strict=True)) for row in rows)
        return [_index(key) | record for key, record in zip(keys, records, strict=True)]
    columns = _all_are(values, list) and not all(_all_are(value, dict) for value in values)
    if columns and len(set(map(len, values))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if not _all_are(values, dict) or not any(values[0].keys() & other for other in values[1:]):
        return []
    if response and matches(list(document), response):  # By columns, as pandas does by default.
        keys = list(dict.fromkeys(key for value in values for key in value))
        check_size(source, len(keys), len(values))
        return [_index(key) | {n: cells.get(key) for n, cells in document.items()} for key in keys]
    label = "key" if any("name" in value for value in values) else "name"
    return [_index(key, label) | value for key, value in document.items()]


def _index(key: Any, name: str = "index") -> dict[str, Any]:
    """Give a row's key a column, or one for each part if it is from a pandas MultiIndex."""
    if isinstance(key, str) and re.fullmatch(r"\(.+, .+\)", key):
        key = [part.strip("'") for part in key[1:-1].split(", ")]
    if isinstance(key, list):
        return {f"{name}[{place}]": part for place, part in enumerate(key, 1)}
    return {} if str(key).isdecimal() else {name: key}


def _all_are(items: Any, kind: type) -> bool:
    return bool(items) and all(isinstance(item, kind) for item in items)
