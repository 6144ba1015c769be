"""Find the tables in JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from wwblab.studies.reading.frames import MAX_DEPTH, frame_of, sheet_from_frame
from wwblab.studies.reading.sheet import Sheet, check_size


def json_sheets(text: str, source: str) -> list[Sheet]:
    """Return the tables of a JSON document, or the one table of JSON Lines."""
    check_size(source, text.count(",") // 40, 10)
    try:
        documents, lines, cut = _documents(text, source)
        if len(documents) == 1:
            found = list(_tables(documents[0], source, "", 0))
            if found or not isinstance(documents[0], dict):
                return found
        if all(isinstance(document, list) for document in documents):
            return list(_tables([row for rows in documents for row in rows], source, "", 0))
        if not all(isinstance(document, dict) for document in documents):
            raise ValueError(f"{source}: each line of JSON Lines must be one record, in braces")
        if all(isinstance(document.get("results"), list) for document in documents):
            joined = [row for document in documents for row in document["results"]]
            if found := list(_tables(joined, source, "", 0)):
                return found
        sheet = sheet_from_frame(frame_of(documents, source), source)
    except RecursionError:
        raise ValueError(f"{source} is above the limit of {MAX_DEPTH} levels of nesting") from None
    sheet.lines = lines
    if cut:
        sheet.notes.append(f"The last line is cut short, and does not count: row {cut}.")
    return [sheet]


def _documents(text: str, source: str) -> tuple[list[Any], list[int], int]:
    """Return the documents, the line of each, and that of a last one which was not finished."""
    decoder, gap = json.JSONDecoder(), re.compile(r"[\s,]*")
    documents: list[Any] = []
    lines: list[int] = []
    line, counted, end = 1, 0, 0
    while (start := end + len(gap.match(text, end)[0])) < len(text):  # type: ignore[index]
        line, counted = line + text.count("\n", counted, start), start
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            if len(documents) > 1 and "\n" not in text[start:].strip():
                return documents, lines, line
            raise ValueError(f"{source} is not valid JSON: {error}") from None
        documents.append(document)
        lines.append(line)
        check_size(source, len(lines), 1)
    return documents, lines, 0


def _tables(document: Any, source: str, title: str, depth: int) -> Iterator[Sheet]:
    """Yield each table in a document: as records, as columns, or as a header and rows."""
    if depth > MAX_DEPTH:
        raise ValueError(f"{source} is above the limit of {MAX_DEPTH} levels of nesting")
    if records := _as_records(document, source):
        sheet = sheet_from_frame(frame_of(records, source), source, 1)
        sheet.title = title
        yield sheet
    if isinstance(document, dict) and not (records and _all_are(document.values(), list)):
        if records and depth < MAX_DEPTH and _all_are(document.values(), dict):
            return
        for key, value in document.items():
            yield from _tables(value, source, f"{title}.{key}".lstrip("."), depth + 1)


def _as_records(document: Any, source: str) -> list[Mapping[Any, Any]]:
    if isinstance(document, list):
        if _all_are(document, list) and _all_are(document[0], str):
            return _as_records({"columns": document[0], "data": document[1:]}, source)
        return document if _all_are(document, dict) else []
    if not isinstance(document, dict) or len(document) < 2:
        return []
    names, rows, values = document.get("columns"), document.get("data"), list(document.values())
    if isinstance(names, list) and isinstance(rows, list) and _all_are(rows, list):
        if short := [i for i, row in enumerate(rows, 1) if len(row) != len(names)]:
            raise ValueError(f"{source}, row {short[0]}: its cells do not match the columns")
        return [dict(zip(map(str, names), row, strict=True)) for row in rows]
    if _all_are(values, list) and len(set(map(len, values))) == 1:
        if all(_all_are(value, dict) for value in values):
            return [{"name": key} | row for key, rows in document.items() for row in rows]
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if not _all_are(values, dict) or not any(values[0].keys() & other for other in values[1:]):
        return []
    if all(key.isdecimal() for value in values for key in value):  # As pandas writes by default.
        keys = list(dict.fromkeys(key for value in values for key in value))
        check_size(source, len(keys), len(values))
        return [{name: cells.get(key) for name, cells in document.items()} for key in keys]
    label = "key" if any("name" in value for value in values) else "name"
    return [{label: key} | value for key, value in document.items()]


def _all_are(items: Any, kind: type) -> bool:
    return bool(items) and all(isinstance(item, kind) for item in items)
