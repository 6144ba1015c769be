"""Spell DataFrames and Parquet files as text, so that they are read by the same rules."""

import ast
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from wwblab.studies.reading.formats.sheet import Sheet, check_bytes, check_size
from wwblab.studies.spelling import tidy

MAX_DEPTH = 20


def sheet_from_frame(frame: Any, source: str = "the DataFrame", first: int = 0) -> Sheet:
    """Spell a DataFrame, with a column for each field of its nested records."""
    named = any(name is not None and name not in frame.columns for name in frame.index.names)
    if named or (frame.index.name is None and frame.index.inferred_type == "string"):
        frame = frame.reset_index(allow_duplicates=True)
    check_size(source, *frame.shape)
    header, columns = [], []
    for name, cells in _flattened(frame, source, 0):
        header.append(tidy(name))
        check_size(source, len(frame), len(header))
        columns.append(list(map(spell, cells)))
    rows = list(map(list, zip(*columns, strict=True)))
    orders = {
        str(name): list(map(spell, kind.categories))
        for name, kind in frame.dtypes.items()
        if getattr(kind, "ordered", False)
    }
    lines = list(range(first, first + len(rows)))
    return Sheet(source, header, rows, lines, orders=orders, unwritable="not separated text")


def with_dicts_flattened(sheet: Sheet) -> Sheet:
    """Give a column to each key of the dicts that a table's cells spell."""
    records = [
        {name: dict_in(cell) or cell or None for name, cell in zip(sheet.header, row, strict=True)}
        for row in ([cell.replace("{}", "") for cell in row] for row in sheet.rows)
    ]
    flat = sheet_from_frame(frame_of(records, sheet.source), sheet.source)
    return replace(sheet, header=flat.header, rows=flat.rows, unwritable="a table of dicts")


def dict_in(text: str) -> dict[str, str]:
    """Read a dict as Python prints it, without running anything. Empty if it is not one."""
    if not re.match(r"""\{['"].*\}$""", text):
        return {}
    try:
        with warnings.catch_warnings(action="ignore"):  # About escapes in the user's strings.
            tree = ast.parse(text, mode="eval").body
        pairs = zip(tree.keys, tree.values, strict=True) if isinstance(tree, ast.Dict) else ()
        return {_literal(key): _literal(value) for key, value in pairs if key}
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}


def _literal(node: ast.expr) -> str:
    return str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)


def _flattened(frame: Any, source: str, depth: int) -> Iterator[tuple[str, list[Any]]]:
    if depth > MAX_DEPTH:
        raise ValueError(f"{source} is above the limit of {MAX_DEPTH} levels of nesting")
    for label, column in frame.items():
        name = " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)
        cells = column.astype(object).where(column.notna(), None).tolist()
        if str(column.dtype).lower() in ("float32", "float[pyarrow]"):  # Widening adds digits.
            cells = [None if cell is None else float(str(np.float32(cell))) for cell in cells]
        records = _records(cells) if column.dtype == object else None
        if records is None:
            yield name, cells
            continue
        for field, values in _flattened(frame_of(records, source), source, depth + 1):
            yield f"{name}.{field}", values


def _records(cells: list[Any]) -> list[Mapping[Any, Any]] | None:
    """Return a column's cells if they are records. MLflow and Parquet list a record's pairs."""
    records: list[Mapping[Any, Any]] = []
    for cell in cells:
        if isinstance(cell, list) and cell and all(_is_pair(item) for item in cell):
            cell = dict(i if isinstance(i, tuple) else (i["key"], i["value"]) for i in cell)
        if not (cell is None or isinstance(cell, Mapping)):
            return None
        records.append(cell or {})
    # Keys that are not names, as in class_weight={0: 1, 1: 5}, make one level and no columns.
    named = any(isinstance(key, str) and not key.isdecimal() for r in records for key in r)
    return records if named else None


def _is_pair(item: Any) -> bool:
    if isinstance(item, dict):
        return isinstance(item.get("key"), str) and "value" in item
    return isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], str)


def frame_of(records: Sequence[Mapping[Any, Any]], source: str) -> Any:
    """Make a DataFrame of records, if it is within the limits."""
    import pandas as pd

    names = list(dict.fromkeys(name for record in records for name in record))
    check_size(source, len(records), len(names))
    return pd.DataFrame(list(map(dict, records)), columns=names, dtype=object)


def spell(value: object) -> str:
    """Spell one cell's value."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, timedelta):  # As a spreadsheet shows it.
        minutes, seconds = divmod(value.total_seconds(), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:012.9f}"
        return clock.rstrip("0").removesuffix(".")
    if isinstance(value, datetime) and value.time() == time():  # A spreadsheet has no bare date.
        return str(value.date())
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, np.ndarray):
        return str(value.tolist())
    if not isinstance(value, float):
        return str(value)
    text = str(value).removesuffix(".0")
    if text[-4:-3] == "." and re.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}", text):
        return text + "0"  # Beside a text cell such as 0,5 it could pass for thousands.
    return text


def parquet_sheet(content: bytes | Path, source: str) -> Sheet:
    """Read a Parquet file or a folder of them, once the footers show that it is within limits."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def opened(**options: Any) -> Any:
        file = pa.BufferReader(content) if isinstance(content, bytes) else content
        return pq.ParquetDataset(file, **options)

    try:
        footers = [part.metadata for part in opened().fragments]
        groups = [f.row_group(i) for f in footers for i in range(f.num_row_groups)]
        chunks = [group.column(i) for group in groups for i in range(group.num_columns)]
        check_size(source, sum(f.num_rows for f in footers), footers[0].num_columns)
        check_bytes(source, sum(chunk.total_uncompressed_size for chunk in chunks))
        check_size(source, sum(chunk.num_values for chunk in chunks) // 10, 10)
        # Text that is stored once must not be copied into each row that has it.
        texts = {c.path_in_schema for c in chunks if c.physical_type == "BYTE_ARRAY"}
        ordered = {field.name for field in opened().schema if getattr(field.type, "ordered", False)}
        table = opened(read_dictionary=sorted(texts - ordered)).read()
        table.validate(full=True)
        return sheet_from_frame(table.to_pandas(), source, 1)
    except Exception as error:  # Damaged metadata fails in pandas, in any way.
        if str(error).startswith(f"{source} is above"):
            raise
        raise ValueError(f"{source} is not a readable Parquet file or folder: {error}") from None
