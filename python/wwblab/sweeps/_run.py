"""Running a sweep: shard by shard, into a summary and, if asked, a folder."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

import wwbcore
from wwbcore._internal import as_integer, refuse_a_grid
from wwblab._runner import run_jobs
from wwblab.sweeps._folder import SweepFolder, is_sweep_folder, open_for_writing
from wwblab.sweeps._plan import plan
from wwblab.sweeps._resuming import check_methods, check_software
from wwblab.sweeps._rows import Job, play, play_on_worker
from wwblab.sweeps._shards import DamagedShardError, schema
from wwblab.sweeps._summary import RunningSummary
from wwblab.sweeps._synthetic import Synthetic
from wwblab.sweeps._tables import FunctionTask, tasks_of
from wwblab.sweeps.budgets import Budget
from wwblab.sweeps.manifest import Manifest, Shard

MAX_THREADS = 1024


@dataclass(frozen=True, eq=False)
class Sweep:
    """What a finished sweep found."""

    summary: pd.DataFrame
    """A row for each track, method, level of noise and budget."""
    records: int
    """How many episodes the sweep has."""
    resumed: int
    """How many of those were already in its folder."""


def run_sweep(
    tasks: Iterable[Any] | Callable[[Any], float] | Synthetic | None = None,
    methods: Iterable[Any] | None = None,
    budgets: Iterable[Budget] | None = None,
    seeds: int | None = None,
    *,
    preset: str | None = None,
    out: str | os.PathLike[str] | None = None,
    purchases: bool = False,
    threads: int = 1,
    scheduler: str | None = None,
    progress: bool = False,
    noise: float | Iterable[float] = 0.0,
    same_methods: bool = False,
    space: wwbcore.Space | None = None,
    goal: str = "effects",
    batch: int = 1,
    intervals: float | None = None,
    timed: bool = False,
) -> Sweep:
    """Play every method on every task, at every budget, for the seeds 0 to ``seeds - 1``.

    This is ``wwb sweep``.

    Parameters
    ----------
    tasks : tasks, tables, functions or Synthetic
        By default, the built-in catalog. Tables are an array, a list or a mapping from names.
        Functions need ``space``, as do tables with more levels.
    methods : list
        Each as for ``wwbcore.Method.of``. Different methods that would share a name are all kept,
        and their names get the settings in which they differ.
    budgets : list
        Runs beyond the two anchors, or shares of each table, such as ``"25%"`` or ``0.25``.
    seeds : int
    preset : "paper"
        The paper's methods, budgets and seeds, where those are not given.
    out : path
        Each episode becomes a row in this folder, and the same call resumes it.
    purchases : bool
        Keep the masks bought in each row.
    threads : int
    scheduler : str
        The address of a Dask cluster.
    progress : bool
        Show progress on standard error.
    same_methods : bool
        Resume although a method's digest has changed: you know that it plays as it did.
    noise, space, goal, batch, intervals
        As for ``wwbcore.sweep``.
    timed : bool
        Add the column ``cpu_seconds``. Unlike the others, it differs from run to run.

    Examples
    --------
    >>> sweep = run_sweep(Synthetic(100, n_factors=4), ["gp-effect"], budgets=[4, 14])
    >>> sweep.records, sweep.summary["strict"].tolist()[-1]
    (200, 1.0)
    """
    if purchases and out is None:
        raise ValueError("purchases are kept in the rows, so they need a folder: give --out")
    threads = as_integer(threads, "threads", 1, MAX_THREADS)
    if space and isinstance(tasks, Synthetic):
        raise ValueError("generated tables have two levels: leave out space")
    source = tasks if isinstance(tasks, Synthetic) else tasks_of(tasks, space)
    begun = SweepFolder(out) if out is not None and is_sweep_folder(out) else None
    stored = begun.manifest.methods if begun and begun.shards else []
    options: dict[str, Any] = {
        "purchases": purchases,
        "goal": goal,
        "batch": batch,
        "intervals": intervals,
    }
    planned, resolved = plan(
        source, methods, budgets, seeds, preset, noise, stored, timed=timed, **options
    )
    if space is None and (shape := getattr(tasks, "shape", ())):
        refuse_a_grid(shape, min(min(grid.budgets) for grid in planned.grids))
    named = {} if isinstance(source, Synthetic) else {task.name: task for task in source}
    entries = {entry.name: entry for entry in planned.tasks}

    def job(shard: Shard) -> Job:
        own = [named[name] for name in shard.grid.tasks[shard.tables.start : shard.tables.stop]]
        given = options | {"threads": threads, "noise": shard.grid.noise, "bounds": manifest.bounds}
        tables: Any = source
        if own:
            given |= {"bounds": own[0].bounds, "rules": own[0].rules, "space": own[0].space}
            tables = [task.function for task in own if isinstance(task, FunctionTask)] or np.array(
                [task.table for task in own]
            )
        methods = [resolved[name] for name in shard.grid.methods]
        played = [entries[task.name] for task in own]
        return Job(shard, tables, played, methods, given, wanted, manifest.shares, planned.versions)

    with ExitStack() as stack:
        folder = None if out is None else stack.enter_context(open_for_writing(Path(out), planned))
        manifest: Manifest = folder.manifest if folder else planned
        totals, wanted, done, write = RunningSummary(manifest), schema(manifest), set(), None
        if folder:
            done = _add_finished(folder, totals, progress)
            if not same_methods:
                check_methods(folder, planned, resolved, len(done) == manifest.shard_count)
            check_software(folder, planned, resolved, done, lambda shard: play(job(shard)))
            write = stack.enter_context(_writer(folder))
        else:
            wanted = pa.schema(map(wanted.field, totals.means))
        resumed = totals.rows

        def keep(shard: Shard, rows: pa.Table) -> None:
            if write:
                write(shard, rows)
            totals.add(shard, rows)

        run_jobs(
            play if scheduler is None else play_on_worker,
            ((shard, job(shard)) for shard in manifest.shards() if shard.number not in done),
            keep,
            scheduler=scheduler,
            label="Episodes" if progress else None,
            total=manifest.rows - resumed,
            weight=lambda job: job.shard.rows,
        )
    return Sweep(totals.summary(), totals.rows, resumed)


def _add_finished(folder: SweepFolder, totals: RunningSummary, progress: bool) -> set[int]:
    """Add the undamaged shards to the totals, and return their numbers."""
    done = set()

    def add(shard: Shard) -> None:
        try:
            totals.add(shard, folder.read(shard))
            done.add(shard.number)
        except DamagedShardError as error:
            logging.getLogger(__name__).warning("warning: %s; computing it again", error)

    jobs, label = list(enumerate(folder.shards)), "Checking" if progress and folder.shards else None
    run_jobs(add, jobs, lambda *_: None, label=label, weight=lambda shard: shard.rows)
    return done


@contextmanager
def _writer(folder: SweepFolder) -> Iterator[Callable[[Shard, pa.Table], None]]:
    """Write each shard while the next is computed, since waiting for the disk takes no core."""
    writing: list[Future[None]] = []

    def finish() -> None:
        try:
            while writing:
                writing.pop().result()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error.strerror
            raise OSError(
                error.errno,
                f"cannot write {error.filename}: {cause}. "
                "The finished shards are kept, and the same command resumes",
            ) from error

    def write(shard: Shard, rows: pa.Table) -> None:
        finish()
        writing.append(pool.submit(folder._write, shard, rows))

    with ThreadPoolExecutor(1) as pool:
        yield write
        finish()
