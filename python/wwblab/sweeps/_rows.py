"""One shard's job: all that a worker needs to play its episodes, and the rows that result."""

import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

import wwbcore
from wwbcore._internal import plays_anew
from wwblab.sweeps._shards import LABEL
from wwblab.sweeps._synthetic import Synthetic
from wwblab.sweeps.manifest import SYNTHETIC, Shard, TaskEntry

# The axes of a shard. This is the order in which the kernels write, so scores need no copying.
_METHOD, _BUDGET, _SEED, _TABLE = range(4)


@dataclass(frozen=True, eq=False)
class Job:
    """It carries its tables, their recipe or its functions, so a worker needs no disk."""

    shard: Shard
    tables: Any
    tasks: Sequence[TaskEntry]  # empty for generated tables
    methods: Sequence[wwbcore.Method]
    options: Mapping[str, Any]  # of wwbcore.sweep
    schema: pa.Schema  # of the rows that are wanted
    shares: tuple[float, ...]
    versions: Mapping[str, str]  # what a cluster's worker must have


def play_on_worker(job: Job) -> pa.Table:
    """Play on a cluster's worker, which refuses if it would give other rows than are promised."""
    if wwbcore.__version__ != (version := job.versions["wwbcore"]):
        raise ValueError(f"a worker has wwbcore {wwbcore.__version__}; the sweep has {version}")
    if wwbcore.backend_name() != (backend := job.versions["backend"]):
        raise ValueError(
            f"a worker runs the {wwbcore.backend_name()} backend, and the sweep the {backend} "
            f"one: start every worker with WWBCORE_BACKEND={backend}"
        )
    try:
        return play(job)
    except Exception as error:
        raise _portable(error) from None


def _portable(error: Exception) -> Exception:
    """Return the error or, if it would not survive the way back, one with its words and notes."""
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        plain = RuntimeError(f"{type(error).__name__}: {error}")
        plain.__notes__ = getattr(error, "__notes__", [])
        return plain.with_traceback(error.__traceback__)
    return error


def play(job: Job) -> pa.Table:
    """Run a shard's episodes. Its rows run by method, budget, seed and then table."""
    shard, tables, budgets = job.shard, job.tables, job.shard.grid.budgets
    if isinstance(tables, Synthetic):
        tables = tables.tables(shard.tables.start, shard.tables.stop, job.options["threads"])
    calls = [(job.methods, budgets)]
    anew = any(plays_anew(method, budgets, job.options["batch"]) for method in job.methods)
    # One call gives one time and one order of purchases, where each budget may have its own.
    if "cpu_seconds" in job.schema.names or (job.options["purchases"] and anew):
        calls = [([method], (budget,)) for method in job.methods for budget in budgets]
    rows = pa.concat_tables([_played(job, tables, *call) for call in calls])
    columns = dict(zip(rows.column_names, rows.columns, strict=True))
    return pa.table(columns | _keys(job), schema=job.schema)


def _played(
    job: Job, tables: Any, methods: Sequence[wwbcore.Method], budgets: Sequence[int]
) -> pa.Table:
    names = [task.name for task in job.tasks] or job.shard.tables
    result = wwbcore.sweep(tables, methods, budgets, job.shard.seeds, names=names, **job.options)
    columns = {}
    for field in job.schema:
        if field.name == "cpu_seconds":
            columns[field.name] = np.full(result.bought.size, result.cpu_seconds.item())
        elif field.name == "purchases":
            columns[field.name] = _purchases(result.purchases, result.bought)
        elif (scores := getattr(result, field.name, None)) is not None:
            kind = field.type.to_pandas_dtype()
            columns[field.name] = np.ascontiguousarray(np.moveaxis(scores, 0, -1), kind).ravel()
    return pa.table(columns)


def _keys(job: Job) -> dict[str, pa.Array]:
    """Return the columns that say which episode each row is."""
    shard, grid = job.shard, job.shard.grid
    shape = len(grid.methods), len(grid.budgets), len(shard.seeds), len(shard.tables)

    def spread(axis: int, values: Any, kind: pa.DataType) -> pa.Array:
        """Repeat the values of one axis along all the others."""
        if kind == LABEL:
            coded = pa.array(values, pa.string()).dictionary_encode()
            indices = spread(axis, coded.indices, pa.int32())
            return pa.DictionaryArray.from_arrays(indices, coded.dictionary, safe=False)
        column = np.asarray(values, kind.to_pandas_dtype()).reshape(-1, *[1] * (_TABLE - axis))
        return pa.array(np.broadcast_to(column, shape).ravel())

    tables = np.arange(shard.tables.start, shard.tables.stop)
    keys: dict[str, tuple[int, Any]] = {
        "method": (_METHOD, grid.methods),
        "noise": (_METHOD, [grid.noise]),
        "budget": (_BUDGET, grid.budgets),
        "share": (_BUDGET, job.shares),
        "seed": (_SEED, np.arange(shard.seeds.start, shard.seeds.stop)),
        "task": (_TABLE, [task.name for task in job.tasks] or tables),
    }
    for name in ("family", "source", "track"):
        keys[name] = _TABLE, [getattr(task, name) for task in job.tasks] or [SYNTHETIC]
    return {f.name: spread(*keys[f.name], f.type) for f in job.schema if f.name in keys}


def _purchases(orders: Any, bought: NDArray[np.int16]) -> pa.Array:
    """Give each budget its share of the one order of purchases that serves them all."""
    counts = np.moveaxis(bought, 0, -1)
    masks = np.moveaxis(orders, 0, -2)[:, None].astype(np.int32)
    spent = np.arange(masks.shape[-1], dtype=np.int16) < counts[..., None]
    offsets = np.zeros(counts.size + 1, np.int32)
    np.cumsum(counts, dtype=np.int32, out=offsets[1:])
    return pa.ListArray.from_arrays(offsets, np.broadcast_to(masks, spent.shape)[spent])
