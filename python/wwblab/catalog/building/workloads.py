"""Running configurations, for the built-in workflows and for users' functions alike."""

import hashlib
import time
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wwblab._runner import run_jobs
from wwblab._stored import software_versions
from wwblab.catalog.storage.progress import Cell, Progress, ProgressLine

Switches = dict[str, bool]

_LIBRARIES = (
    "numpy",
    "scipy",
    "scikit-learn",
    "scikit-image",
    "pillow",
    "networkx",
    "statsmodels",
    "wfdb",
)


class WorkflowError(ValueError):
    """A configuration raised, or gave no finite score. The finished ones were kept."""


class Failure(NamedTuple):
    task: str
    mask: int
    message: str


class Configuration(NamedTuple):
    task: str
    mask: int
    n_factors: int
    switches: Switches


class Workload(NamedTuple):
    """A job. ``measure`` carries its data with it, since a worker may not share our disk."""

    measure: Callable[[Switches], Cell]
    configurations: Sequence[Configuration]
    code_sha256: str | None = None


Outcome = tuple[dict[str, ProgressLine], list[Failure]]


def configuration(
    task: str, mask: int, factors: Sequence[str], off: Iterable[str] = ()
) -> Configuration:
    """Spell out a mask as named switches, adding those in ``off`` that it does not set."""
    levels = (bit == "1" for bit in format(mask, f"0{len(factors)}b"))
    switches = dict.fromkeys(off, False) | dict(zip(factors, levels, strict=True))
    return Configuration(task, mask, len(factors), switches)


def run_workload(workload: Workload) -> Outcome:
    """Measure each configuration. One that fails costs no other its result."""
    cells: dict[str, dict[int, Cell]] = {}
    failures = []
    # A four-factor task and its six-factor variant ask for some of the very same switches.
    measure = cache(lambda levels: _timed(workload.measure, dict(levels)))
    for task, mask, n_factors, switches in workload.configurations:
        try:
            cell = measure(tuple(switches.items()))
        except Exception as error:
            on = ", ".join(name for name in switches if switches[name]) or "nothing"
            message = f"task {task}, mask {mask:0{n_factors}b} ({on} on): {_describe(error)}"
            failures.append(Failure(task, mask, message))
        else:
            cells.setdefault(task, {})[mask] = cell
    libraries = software_versions(*_LIBRARIES)
    entry = partial(ProgressLine, libraries=libraries, code_sha256=workload.code_sha256)
    return {task: entry(cells=found) for task, found in cells.items()}, failures


def run_workloads(
    workloads: Iterable[Workload],
    progress_by_task: Mapping[str, Progress],
    finish: Callable[[Progress], object] = lambda progress: None,
    *,
    work: Callable[[Workload], Outcome] = run_workload,
    jobs: int = 1,
    scheduler: str | None = None,
) -> list[Failure]:
    """Enter each result in its task's progress, and ``finish`` each task as it is completed."""
    failures: list[Failure] = []

    def keep(_: int, outcome: Outcome) -> None:
        entries, failed = outcome
        failures.extend(failed)
        for task, entry in entries.items():
            progress_by_task[task].add(entry)
            if progress_by_task[task].complete:
                finish(progress_by_task[task])

    run_jobs(
        work,
        enumerate(workloads),
        keep,
        workers=jobs,
        processes=True,
        scheduler=scheduler,
        label="configurations",
        total=sum(len(progress.pending) for progress in progress_by_task.values()),
        weight=lambda workload: len(workload.configurations),
    )
    return sorted(failures)


def raise_failures(failures: Sequence[Failure], folder: Path) -> None:
    """Raise for the first failure, if there is one."""
    if failures:
        others = f"; {len(failures) - 1} more failed" if len(failures) > 1 else ""
        raise WorkflowError(
            f"{failures[0].message}{others}. Finished results are kept in {folder}, "
            "and the same call goes on from them"
        )


def finite(value: object) -> float:
    """Return a score as a float, refusing anything but one finite number."""
    number = np.asarray(value)
    if number.shape or number.dtype.kind not in "biuf":
        raise WorkflowError(f"the score is {value!r:.60}, not a number")
    if not np.isfinite(number):
        raise WorkflowError(f"the score is {'NaN' if np.isnan(number) else 'infinite'}")
    return float(number)


def prediction_hash(prediction: ArrayLike) -> str:
    """Return a SHA-256 that is equal for predictions with the same type, shape and bytes."""
    array = np.ascontiguousarray(prediction)
    # The bytes of an array of objects are addresses.
    content = repr(array.tolist()).encode() if array.dtype.hasobject else array.tobytes()
    return hashlib.sha256(f"{array.dtype.str}{array.shape}".encode() + content).hexdigest()


def _timed(measure: Callable[[Switches], Cell], switches: Switches) -> Cell:
    started = time.perf_counter()
    cell = measure(switches)
    cell.wall_seconds = round(time.perf_counter() - started, 4)
    return cell


def _describe(error: Exception) -> str:
    if isinstance(error, WorkflowError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    text = " ".join(str(error).split())
    return f"{type(error).__name__}: {text:.300} (at {Path(frame.filename).name}:{frame.lineno})"
