"""Shard files: their columns, and how they are written and read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from wwblab._files import atomic_path
from wwblab.sweeps.manifest import VERSION, Manifest, Shard

LABEL = pa.dictionary(pa.int32(), pa.string())
LABELS = ("family", "source", "track", "method")
# The columns that wwbcore.sweep fills in every folder.
SCORES = {
    "bought": pa.int32(),
    "recovery": pa.float64(),
    "effect_mae": pa.float64(),
    "interaction_mae": pa.float64(),
    "grid_mae": pa.float64(),
    "max_effect_error": pa.float64(),
    "unmeasured_error": pa.float64(),
    "regret": pa.float64(),
    "mean_effect": pa.float64(),
    "range": pa.float64(),
    "selected": pa.int32(),
    "exact": pa.bool_(),
    "near": pa.bool_(),
    "strict": pa.bool_(),
}
# Scores are close to random bits: a dictionary or a codec costs more than an episode and saves
# little. The counters shrink to almost nothing as differences.
_COUNTERS = ("budget", "seed", "bought", "selected")


class DamagedShardError(ValueError):
    """A shard cannot be read. Running its sweep again replaces it."""


def schema(manifest: Manifest) -> pa.Schema:
    """Return the columns of a sweep. A generated table's ``task`` is its number."""
    columns = {
        "task": pa.int64() if manifest.synthetic else LABEL,
        **dict.fromkeys(LABELS, LABEL),
        "budget": pa.int32(),
        "seed": pa.int64(),
        **SCORES,
    }
    optional = {
        "best_run_regret": "best_run_regret" not in manifest.lacks,
        **dict.fromkeys(("coverage", "interval_width", "interval_score"), manifest.intervals),
        "cpu_seconds": manifest.timed,
        "noise": len(manifest.noises) > 1,
        "share": manifest.shares,
    }
    columns |= {name: pa.float64() for name, wanted in optional.items() if wanted}
    if manifest.purchases:
        columns["purchases"] = pa.list_(pa.field("element", pa.int32(), nullable=False))
    return pa.schema([pa.field(name, kind, nullable=False) for name, kind in columns.items()])


def write_shard(path: Path, rows: pa.Table) -> None:
    labels = [field.name for field in rows.schema if field.type == LABEL]
    counters = [name for name in ("task", *_COUNTERS) if name not in labels]
    with atomic_path(path) as scratch, pa.OSFile(str(scratch), "wb") as file:
        pq.write_table(
            rows,
            file,
            compression={"purchases.list.element": "lz4"},
            use_dictionary=[*labels, "share", "noise"],
            column_encoding=dict.fromkeys(counters, "DELTA_BINARY_PACKED"),
            write_statistics=False,
            write_page_checksum=True,
            write_batch_size=2**16,
        )


def read_shard(
    folder: Path, shard: Shard, expected: pa.Schema, columns: Sequence[str] | None
) -> pa.Table:
    """Read one shard, checking its metadata, its columns, its length and its checksums."""
    path = folder / shard.name
    with _as_damage(path):
        file = pq.ParquetFile(path, page_checksum_verification=True)
    with file:
        with _as_damage(path):
            found = file.schema_arrow
        stamp = found.metadata or {}
        if stamp.get(b"wwb.version", b"1") not in [b"%d" % (v + 1) for v in range(VERSION)]:
            raise ValueError(f"{path} has a format version above {VERSION}: upgrade wwbcore")
        if not stamp.items() >= expected.metadata.items():
            raise ValueError(f"{path} is not shard {shard.number} of this sweep: move it away")
        with _as_damage(path):
            if not found.equals(expected):
                raise ValueError("its columns are not those of a sweep")
            rows = file.read(columns, use_threads=False)
            if len(rows) != shard.rows:
                raise ValueError(f"it has {len(rows):,} rows, not {shard.rows:,}")
            rows.validate(full=True)
            # Checksums leave out a page's header, whose count could cut the last list short.
            if {"purchases", "bought"} <= set(rows.column_names) and not (
                pc.list_value_length(rows["purchases"]).equals(rows["bought"])
            ):
                raise ValueError("its purchases are not as many as were bought")
    return rows.replace_schema_metadata()


@contextmanager
def _as_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError) as error:
        # Arrow reports bad bytes as an OSError too, but without the system's error number.
        if isinstance(error, OSError) and error.errno:
            raise
        raise DamagedShardError(f"{path} is damaged: {' '.join(str(error).split())}") from None
