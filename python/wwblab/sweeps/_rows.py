"""One shard's job: all that a worker needs to play its episodes, and the rows that result."""

import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, DTypeLike, NDArray

import wwbcore
from wwblab.sweeps._identity import traits_of
from wwblab.sweeps._manifest import SYNTHETIC, Shard, TaskEntry
from wwblab.sweeps._plan import BOUNDS, TOLERANCE
from wwblab.sweeps._shards import SCORES, schema
from wwblab.sweeps._summary import MEANS
from wwblab.sweeps._synthetic import Synthetic

# The axes of a shard. This is the order in which the kernels write, so scores need no copying.
_METHOD, _BUDGET, _SEED, _TABLE = range(4)


@dataclass(frozen=True, eq=False)
class Job:
    """It carries its tables or their recipe, so a worker needs no disk."""

    shard: Shard
    tables: NDArray[np.float64] | Synthetic
    tasks: Sequence[TaskEntry]  # empty for generated tables
    methods: Sequence[wwbcore.Method]
    threads: int
    purchases: bool
    summary_only: bool
    noise: float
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
        tables = tables.tables(shard.tables.start, shard.tables.stop, job.threads)
    calls = [(job.methods, budgets)]
    if job.purchases and any(traits_of(method).reads_budget for method in job.methods):
        # One call gives one order of purchases, and such a design has another for each budget.
        calls = [([method], (budget,)) for method in job.methods for budget in budgets]
    rows = pa.concat_tables([_played(job, tables, *call) for call in calls])
    if job.summary_only:
        return rows
    columns = _keys(job) | dict(zip(rows.column_names, rows.columns, strict=True))
    return pa.table(columns, schema=schema(not job.tasks, job.purchases, bool(job.shares)))


def _played(
    job: Job, tables: NDArray[np.float64], methods: Sequence[wwbcore.Method], budgets: Sequence[int]
) -> pa.Table:
    rules = job.tasks[0].rules if job.tasks else ()
    result = wwbcore.sweep(
        tables,
        methods,
        budgets,
        job.shard.seeds,
        bounds=BOUNDS if not job.tasks or job.tasks[0].bounded else None,
        threads=job.threads,
        rules=[wwbcore.Rule(factor, when=dict(when)) for factor, when in rules],
        tolerance=TOLERANCE,
        purchases=job.purchases,
        noise=job.noise,
        names=[task.name for task in job.tasks] or job.shard.tables,
    )
    columns = {name: _score(result, name) for name in (MEANS if job.summary_only else SCORES)}
    if result.purchases is not None:
        columns["purchases"] = _purchases(result.purchases, result.bought)
    return pa.table(columns)


def _score(result: wwbcore.SweepResult, name: str) -> pa.Array:
    scores = np.moveaxis(getattr(result, name), 0, -1)
    return pa.array(np.ascontiguousarray(scores, SCORES[name].to_pandas_dtype()).ravel())


def _keys(job: Job) -> dict[str, pa.Array]:
    """Return the columns that say which episode each row is."""
    shard, grid = job.shard, job.shard.grid
    shape = len(grid.methods), len(grid.budgets), len(shard.seeds), len(shard.tables)

    def along(axis: int, values: ArrayLike, dtype: DTypeLike) -> pa.Array:
        column = np.expand_dims(np.asarray(values, dtype), tuple(range(1, _TABLE - axis + 1)))
        return pa.array(np.broadcast_to(column, shape).ravel())

    def labels(axis: int, texts: Sequence[str]) -> pa.Array:
        codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
        indices = along(axis, [codes[text] for text in texts], np.int32)
        return pa.DictionaryArray.from_arrays(indices, pa.array(codes, pa.string()), safe=False)

    columns = {
        "method": labels(_METHOD, grid.methods),
        "budget": along(_BUDGET, grid.budgets, np.int32),
        "seed": along(_SEED, np.arange(shard.seeds.start, shard.seeds.stop), np.int64),
    }
    if job.shares:
        columns["share"] = along(_BUDGET, job.shares, np.float64)
    if not job.tasks:
        columns["task"] = along(_TABLE, np.arange(shard.tables.start, shard.tables.stop), np.int64)
        return columns | dict.fromkeys(("family", "source", "track"), labels(_TABLE, [SYNTHETIC]))
    columns["task"] = labels(_TABLE, [task.name for task in job.tasks])
    for name in ("family", "source", "track"):
        columns[name] = labels(_TABLE, [getattr(task, name) for task in job.tasks])
    return columns


def _purchases(orders: NDArray[np.int64], bought: NDArray[np.int16]) -> pa.Array:
    """Give each budget its share of the one order of purchases that serves them all."""
    counts = np.moveaxis(bought, 0, -1)
    masks = np.moveaxis(orders, 0, -2)[:, None].astype(np.int32)
    spent = np.arange(masks.shape[-1], dtype=np.int16) < counts[..., None]
    offsets = np.zeros(counts.size + 1, np.int32)
    np.cumsum(counts, dtype=np.int32, out=offsets[1:])
    return pa.ListArray.from_arrays(offsets, np.broadcast_to(masks, spent.shape)[spent])
