"""The trusted host of one episode: it holds the truth, sells measurements and takes one table."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from filelock import FileLock
from pydantic import Field, model_validator

from wwblab._files import read_json, write_json
from wwblab.episodes._checks import RefusedError, all_masks, as_batch, as_table
from wwblab.episodes._settings import Stored, Utility, check_version

if TYPE_CHECKING:
    from wwblab.catalog import Task

STATE_FILE = "episode.json"


class State(Stored):
    """All that is kept of an episode. It points to the truth, and holds no unmeasured value."""

    format: Literal["wwb-episode"] = "wwb-episode"
    version: Literal[1] = 1
    instance: str
    n_factors: int = Field(ge=1, le=24)
    reference: str
    reference_sha256: str
    budget: int = Field(ge=0)
    credits_remaining: int = Field(ge=0)
    observations: dict[str, Utility]
    submission: list[Utility] | None = None

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        as_batch(self.observations, self.n_factors)
        if self.submission is not None and len(self.submission) != 2**self.n_factors:
            raise ValueError(f"the submission does not have {2**self.n_factors} values")
        return self


class Episode:
    """An episode kept in a folder, which any number of threads and processes may share.

    ``Episode(folder)`` opens one that `start` began. An action that returns is on disk; one that
    raises `RefusedError` changed nothing.
    """

    def __init__(self, folder: str | PathLike[str] | None) -> None:
        self.folder = None if folder is None else Path(folder)
        self._lock: AbstractContextManager[Any] = (
            threading.Lock() if self.folder is None else FileLock(self.folder / "episode.lock")
        )
        self._state: State | None = None
        self._task: Task | None = None

    @classmethod
    def start(
        cls,
        folder: str | PathLike[str] | None,
        task: Task,
        budget: int,
        *,
        evidence: Iterable[str] = (),
    ) -> Self:
        """Begin with the anchors and the masks in ``evidence`` measured, and ``budget`` credits.

        With no folder, the episode lives in memory.
        """
        d = task.n_factors
        check_budget(task, budget)
        free = as_batch(["0" * d, "1" * d, *evidence], d)
        episode = cls(folder)
        reference, digest = ("", "") if episode.folder is None else _pin(task)
        state = State(
            instance=task.name,
            n_factors=d,
            reference=reference,
            reference_sha256=digest,
            budget=budget,
            credits_remaining=budget,
            observations=_measure(task, free),
        )
        if episode.folder is not None:
            episode.folder.mkdir(parents=True, exist_ok=True)
        with episode._lock:
            if episode.exists():
                raise RefusedError(f"{folder} already holds an episode: choose a new folder")
            episode._task = task
            episode._save(state)
        return episode

    def exists(self) -> bool:
        """Tell whether the episode has been started."""
        if self.folder is None:
            return self._state is not None
        return (self.folder / STATE_FILE).exists()

    @property
    def task(self) -> Task:
        """The task, truth included: never hand it to an agent."""
        with self._open() as state:
            return self._truth(state)

    @property
    def budget(self) -> int:
        with self._open() as state:
            return state.budget

    def status(self) -> dict[str, Any]:
        """Return ``instance``, ``observations``, ``credits_remaining`` and ``closed``."""
        with self._open() as state:
            return _status(state)

    def quote(self, masks: Iterable[str]) -> list[str]:
        """Return the masks of a batch that would cost a credit, or refuse as `observe` would."""
        with self._open() as state:
            return _quote(state, masks)

    def observe(self, masks: Iterable[str]) -> dict[str, Any]:
        """Buy a batch, at one credit for each distinct new mask, and return the status."""
        with self._open() as state:
            if new := _quote(state, masks):
                state = self._save(
                    state,
                    observations=state.observations | _measure(self._truth(state), new),
                    credits_remaining=state.credits_remaining - len(new),
                )
            return _status(state)

    def submit(self, predictions: Mapping[str, float]) -> dict[str, Any]:
        """Close the episode with a utility for every mask, and return the status."""
        with self._open() as state:
            _check_open(state)
            return _status(self._save(state, submission=as_table(predictions, state.n_factors)))

    def score(self) -> dict[str, Any]:
        """Score a closed episode, under the names that the WhatWorkedBench release uses."""
        import wwbcore

        with self._open() as state:
            if state.submission is None:
                raise RefusedError("the episode is not closed: submit a prediction to score it")
            truth = self._truth(state).table
        d, masks = state.n_factors, all_masks(state.n_factors)
        scores = wwbcore.score(truth, state.submission, [int(m, 2) for m in state.observations])
        return {
            "effect_mae": float(scores.effect_mae),
            "interaction_mae": float(scores.interaction_mae),
            "grid_mae": float(scores.grid_mae),
            "effect_recovery": float(scores.recovery),
            "support_regret": float(scores.regret),
            "selected_mask": masks[int(scores.selected)],
            "exact_optimal_choice": bool(scores.exact),
            "near_optimal_choice": bool(scores.near),
            "strict_effect_reconstruction": bool(scores.strict),
            "mean_absolute_true_edge_effect": float(scores.mean_effect),
            "true_utility_range": float(scores.range),
            "n_effect_contrasts": d * 2 ** (d - 1),
            "n_interaction_contrasts": d * (d - 1) // 2,
            "prediction_table": dict(zip(masks, state.submission, strict=True))
            | state.observations,
        }

    @contextmanager
    def _open(self) -> Iterator[State]:
        """Hold the lock, and yield the state as the last holder left it."""
        if not self.exists():
            raise RefusedError(f"{self.folder} holds no episode: start one first")
        with self._lock:
            if self.folder is not None:
                self._state = _read_state(self.folder / STATE_FILE)
            assert self._state is not None
            yield self._state

    def _save(self, state: State, **changes: Any) -> State:
        self._state = state.model_copy(update=changes)
        if self.folder is not None:
            write_json(self.folder / STATE_FILE, dict(self._state))
        return self._state

    def _truth(self, state: State) -> Task:
        if self._task is None:
            # Imported here, so that an action which needs no truth loads no NumPy.
            from wwblab.catalog import load_reference

            task = load_reference(state.reference)
            if (task.name, task.n_factors) != (state.instance, state.n_factors):
                raise RefusedError(f"{state.reference} is not the reference of {state.instance}")
            self._task = task
        return self._task


def check_budget(task: Task, budget: int) -> None:
    """Refuse a budget that the task's unmeasured masks cannot use."""
    most = 2**task.n_factors - 2
    if not 0 <= budget <= most:
        raise RefusedError(f"the budget of {task.name} must be from 0 to {most}, got {budget}")


def _pin(task: Task) -> tuple[str, str]:
    """Return the path and the hash of the file in which other processes will find the task."""
    from wwblab.catalog import load_reference

    if task.file is None:
        raise ValueError(f"{task.name} has no reference file, so its episode can have no folder")
    digest = _sha256(task.file)
    if load_reference(task.file).digest != task.digest:
        raise ValueError(f"the table of {task.name} is not the one in {task.file}")
    return str(task.file.resolve()), digest


def _read_state(path: Path) -> State:
    document = read_json(path)
    check_version(document, "wwb-episode", 1, path)
    state = State.parse(document, path)
    reference = Path(state.reference)
    if not reference.is_file():
        raise RefusedError(f"the reference {reference} is gone since the episode started")
    if _sha256(reference) != state.reference_sha256:
        raise RefusedError(f"the reference {reference} has changed since the episode started")
    return state


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _measure(task: Task, masks: Iterable[str]) -> dict[str, float]:
    return {mask: float(task.table[int(mask, 2)]) for mask in masks}


def _check_open(state: State) -> None:
    if state.submission is not None:
        raise RefusedError("the episode is closed: a prediction was already submitted")


def _quote(state: State, masks: Iterable[str]) -> list[str]:
    _check_open(state)
    new = [mask for mask in as_batch(masks, state.n_factors) if mask not in state.observations]
    if len(new) > state.credits_remaining:
        raise RefusedError(
            f"over budget: the batch has {len(new)} new masks, and {state.credits_remaining} "
            "credits remain. Nothing was bought"
        )
    return new


def _status(state: State) -> dict[str, Any]:
    return {
        "instance": state.instance,
        "observations": dict(state.observations),
        "credits_remaining": state.credits_remaining,
        "closed": state.submission is not None,
    }
