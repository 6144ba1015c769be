"""A task while it is computed, whether by a built-in workflow or by a user's function."""

import hashlib
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from wwblab._files import append_json_line, read_json_lines
from wwblab._runner import run_jobs
from wwblab._stored import software_versions
from wwblab.catalog.storage.formats import PROGRESS, Cell, ProgressLine, parse
from wwblab.catalog.task import Task

On = tuple[str, ...]  # The factors that a configuration switches on.
Measure = Callable[[On], Cell]  # It carries its data with it: a worker may not share our disk.
Job = tuple[Measure, list[On]]
# Each configuration's cell, or the cause of its failure, and the versions of the libraries.
Outcomes = tuple[dict[On, Cell | str], dict[str, str]]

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


class Build(ABC):
    """A task's cells so far, by mask. They are also kept in ``folder``, if there is one.

    ``identity`` is whatever gives the masks their meaning. It is part of the file's name, so a
    task that was redefined starts afresh and overwrites nothing.
    """

    code_sha256: str | None = None

    def __init__(self, name: str, factors: Sequence[str], folder: Path | None, identity: str):
        tag = hashlib.sha256(identity.encode()).hexdigest()[:12]
        self.name, self.factors, self.masks = name, factors, range(2 ** len(factors))
        self.path = folder / PROGRESS / f"{name}.{tag}.jsonl" if folder else None
        self.cells: dict[int, Cell] = {}
        self.problems: list[str] = []
        self.latest = ProgressLine(cells={})
        for line in read_json_lines(self.path) if self.path and self.path.exists() else ():
            self.latest = parse(ProgressLine, line, self.path)
            self.cells |= self.latest.cells
        if stray := [mask for mask in self.cells if mask not in self.masks]:
            raise ValueError(f"{self.path} holds the mask {stray[0]}, which the task does not have")

    @abstractmethod
    def task(self) -> Task:
        """Return the task, once it is complete."""

    @property
    def pending(self) -> list[int]:
        return [mask for mask in self.masks if mask not in self.cells]

    @property
    def complete(self) -> bool:
        return len(self.cells) == len(self.masks)

    def in_order(self) -> list[Cell]:
        return [self.cells[mask] for mask in self.masks]

    def switched_on(self, mask: int) -> On:
        bits = format(mask, f"0{len(self.factors)}b")
        return tuple(name for name, bit in zip(self.factors, bits, strict=True) if bit == "1")

    def add(self, masks: list[int], outcomes: Outcomes) -> None:
        cells, (found, libraries) = {}, outcomes
        for mask in masks:
            if isinstance(outcome := found[on := self.switched_on(mask)], Cell):
                cells[mask] = outcome
            else:
                where = f"mask {mask:0{len(self.factors)}b} ({', '.join(on) or 'nothing'} on)"
                self.problems.append(f"task {self.name}, {where}: {outcome}")
        self.latest = ProgressLine(cells=cells, libraries=libraries, code_sha256=self.code_sha256)
        if self.path and cells:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            append_json_line(self.path, self.latest.model_dump(mode="json", exclude_none=True))
        self.cells |= cells

    def discard(self) -> None:
        self.cells = {}
        if self.path:
            self.path.unlink(missing_ok=True)


def measure_each(job: Job) -> Outcomes:
    """Measure each configuration once. One that fails costs no other its result."""
    measure, configurations = job
    outcomes: dict[On, Cell | str] = {}
    for on in dict.fromkeys(configurations):
        started = time.perf_counter()
        try:
            outcomes[on] = cell = measure(on)
            cell.wall_seconds = round(time.perf_counter() - started, 4)
        except Exception as error:
            outcomes[on] = _describe(error)
    return outcomes, software_versions(*_LIBRARIES)


def run_builds(
    builds: Iterable[Build],
    batches: Iterable[tuple[Measure, Mapping[Build, list[int]]]],
    jobs: int,
    scheduler: str | None,
    work: Callable[[Job], Outcomes] = measure_each,
    finish: Callable[[Build], object] = lambda build: None,
) -> None:
    """Run each batch of masks as one job, and ``finish`` each build as it is completed."""

    def keep(batch: Mapping[Build, list[int]], outcomes: Outcomes) -> None:
        for build, masks in batch.items():
            build.add(masks, outcomes)
            if build.complete:
                finish(build)

    keyed_jobs = (
        (batch, (measure, [build.switched_on(mask) for build in batch for mask in batch[build]]))
        for measure, batch in batches
    )
    run_jobs(
        work,
        keyed_jobs,
        keep,
        workers=jobs,
        processes=True,
        scheduler=scheduler,
        label="configurations",
        total=sum(len(build.pending) for build in builds),
        weight=lambda job: len(job[1]),
    )


def raise_failures(builds: Iterable[Build], folder: Path) -> None:
    """Raise for the first configuration that failed, if one did."""
    if problems := sorted(problem for build in builds for problem in build.problems):
        others = f"; {len(problems) - 1} more failed" if len(problems) > 1 else ""
        raise WorkflowError(
            f"{problems[0]}{others}. Finished results are kept in {folder}, "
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


def _describe(error: Exception) -> str:
    if isinstance(error, WorkflowError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    text = " ".join(str(error).split())
    return f"{type(error).__name__}: {text:.300} (at {Path(frame.filename).name}:{frame.lineno})"
