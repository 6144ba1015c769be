"""Spell records, DataFrames and Parquet files as text, so that they are read by the same rules."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, time, timedelta
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from wwblab.studies.reading.formats.sheet import Sheet, blaming, check_bytes, check_size
from wwblab.studies.spelling import tidy

MAX_DEPTH = 20
Cells = list[Any]


def sheet_from_frame(frame: Any, source: str = "the DataFrame", first: int = 0) -> Sheet:
    """Spell a DataFrame, with its index if that has a name or holds names."""
    named = any(name is not None and name not in frame.columns for name in frame.index.names)
    if named or (frame.index.name is None and frame.index.inferred_type == "string"):
        frame = frame.reset_index(allow_duplicates=True)
    check_size(source, *frame.shape)
    columns, orders = [], {}
    for label, column in frame.items():
        name = " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)
        single = str(column.dtype).lower() in ("float32", "float[pyarrow]")  # Widening adds digits.
        cells = column.astype(object).where(column.notna(), None).tolist()
        columns.append(
            (name, [c and float(str(np.float32(c))) for c in cells] if single else cells)
        )
        if getattr(column.dtype, "ordered", False):
            orders[name] = list(map(spell, column.dtype.categories))
    return replace(sheet_of(columns, source, first), orders=orders)


def sheet_of(columns: Iterable[tuple[str, Cells]], source: str, first: int = 1) -> Sheet:
    """Spell named columns, with a column for each field of their nested records."""
    flat = []
    for name, cells in _flattened(columns, source, 0):
        flat.append((tidy(name), list(map(spell, cells))))
        check_size(source, len(cells), len(flat))
    rows = list(map(list, zip(*(texts for _, texts in flat), strict=True)))
    lines = list(range(first, first + len(rows)))
    return Sheet(source, [name for name, _ in flat], rows, lines, unwritable="not separated text")


def fields_of(
    records: Sequence[Mapping[Any, Any]], prefix: str = ""
) -> Iterator[tuple[str, Cells]]:
    for key in dict.fromkeys(key for record in records for key in record):
        yield f"{prefix}{key}", [record.get(key) for record in records]


def _flattened(
    columns: Iterable[tuple[str, Cells]], source: str, depth: int
) -> Iterator[tuple[str, Cells]]:
    if depth > MAX_DEPTH:
        raise ValueError(f"{source} is above the limit of {MAX_DEPTH} levels of nesting")
    for name, cells in columns:
        records = list(takewhile(lambda record: isinstance(record, Mapping), map(_record, cells)))
        # Keys that are not names, as in class_weight={0: 1, 1: 5}, make one level and no columns.
        named = any(isinstance(key, str) and not key.isdecimal() for r in records for key in r)
        if named and len(records) == len(cells):
            yield from _flattened(fields_of(records, f"{name}."), source, depth + 1)
        else:
            yield name, cells


def _record(cell: Any) -> Any:
    """MLflow and Parquet list a record's pairs."""
    if isinstance(cell, list) and cell and isinstance(cell[0], dict | tuple):
        with suppress(KeyError, TypeError, ValueError):
            return dict(i if isinstance(i, tuple) else (i["key"], i["value"]) for i in cell)
    return {} if cell is None else cell


def dict_in(text: str) -> dict[str, Any]:
    """Read a dict as Python prints it, without running anything. Empty if it is not one."""

    def value(node: ast.expr) -> Any:
        if isinstance(node, ast.Dict):
            return {
                str(value(k)): value(v) for k, v in zip(node.keys, node.values, strict=True) if k
            }
        return str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)

    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        if re.match(r"""\{['"].*\}$""", text):
            with warnings.catch_warnings(action="ignore"):  # About escapes in the user's strings.
                found = value(ast.parse(text, mode="eval").body)
            return found if isinstance(found, dict) else {}
    return {}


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
        return pq.ParquetDataset(file, page_checksum_verification=True, **options)

    with blaming(source, "is not a readable Parquet file or folder"):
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
