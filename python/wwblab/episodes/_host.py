"""The trusted host of one episode: it holds the truth, sells measurements and takes one table."""

from __future__ import annotations

import hashlib
import json
import os
import threading
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from wwblab._files import append_json_line, read_text, sole_writer, write_text
from wwblab.episodes._checks import RefusedError, all_masks, as_batch, as_table
from wwblab.episodes._settings import UNIT, Bounds
from wwblab.episodes._state import STATE_FILE, Change, State, parse_state

if TYPE_CHECKING:
    from wwblab.catalog import Task


class Episode:
    """An episode kept in a folder, which any number of threads and processes may share.

    ``Episode(folder)`` opens one that `start` began. An action that returns is on disk; one that
    raises `RefusedError` changed nothing.
    """

    def __init__(self, folder: str | os.PathLike[str] | None) -> None:
        self.folder = None if folder is None else Path(folder)
        self._thread_lock = threading.Lock()
        self._state: State | None = None  # Only an episode with no folder keeps it here.
        self._task: Task | None = None

    @classmethod
    def start(
        cls,
        folder: str | os.PathLike[str] | None,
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
        reference, digest = ("", "") if episode.folder is None else _reference_of(task)
        state = State(
            instance=task.name,
            n_factors=d,
            reference=reference,
            reference_sha256=digest,
            budget=budget,
            credits_remaining=budget,
            observations=_measure(task, free),
        )
        episode._task = task
        if episode.folder is None:
            episode._state = state
            return episode
        episode.folder.mkdir(parents=True, exist_ok=True)
        with episode._locked():
            if episode.exists():
                raise RefusedError(f"{folder} already holds an episode: choose a new folder")
            write_text(episode.folder / STATE_FILE, json.dumps(vars(state)) + "\n")
        return episode

    def exists(self) -> bool:
        """Tell whether the episode has been started."""
        return (self.folder / STATE_FILE).exists() if self.folder else self._state is not None

    @property
    def task(self) -> Task:
        """The task, truth included: never hand it to an agent."""
        return self._truth(self._read())

    @property
    def budget(self) -> int:
        """The credits that the episode started with."""
        return self._read().budget

    def status(self) -> dict[str, Any]:
        """Return ``instance``, ``observations``, ``credits_remaining`` and ``closed``."""
        return _status(self._read())

    def observe(self, masks: Iterable[str]) -> dict[str, Any]:
        """Buy a batch, at one credit for each distinct new mask, and return the status."""
        with self._locked():
            state = self._read()
            if new := new_masks(state, masks):
                state = self._add(state, bought=_measure(self._truth(state), new))
            return _status(state)

    def submit(self, predictions: Mapping[str, float]) -> dict[str, Any]:
        """Close the episode with a utility for every mask, and return the status."""
        with self._locked():
            state = self._read()
            _check_open(state)
            try:  # Any task takes such a table, so the truth, and NumPy, need not be loaded.
                table = as_table(predictions, state.n_factors, UNIT)
            except RefusedError:
                table = as_table(predictions, state.n_factors, bounds_of(self._truth(state)))
            return _status(self._add(state, submission=table))

    def score(self) -> dict[str, Any]:
        """Score a closed episode, under the names that the WhatWorkedBench release uses."""
        if (state := self._read()).submission is None:
            raise RefusedError("the episode is not closed: submit a prediction to score it")
        scores = scores_of(self._truth(state), state.submission, state.observations)
        d, masks = state.n_factors, all_masks(state.n_factors)
        submitted = dict(zip(masks, state.submission, strict=True))
        return {
            "effect_mae": scores["effect_mae"],
            "interaction_mae": scores["interaction_mae"],
            "grid_mae": scores["grid_mae"],
            "effect_recovery": scores["recovery"],
            "support_regret": scores["regret"],
            "selected_mask": masks[scores["selected"]],
            "exact_optimal_choice": scores["exact"],
            "near_optimal_choice": scores["near"],
            "strict_effect_reconstruction": scores["strict"],
            "mean_absolute_true_edge_effect": scores["mean_effect"],
            "true_utility_range": scores["range"],
            "n_effect_contrasts": d * 2 ** (d - 1),
            "n_interaction_contrasts": d * (d - 1) // 2,
            "prediction_table": submitted | state.observations,
        }

    def _locked(self) -> AbstractContextManager[Any]:
        if self.folder is None:
            return self._thread_lock
        if not self.folder.exists():  # Locking would create it.
            raise RefusedError(f"{self.folder} holds no episode: start one first")
        return sole_writer(self.folder / "episode.lock", "", wait_seconds=-1)

    def _read(self) -> State:
        if self._state:
            return self._state
        if not (self.folder and self.exists()):
            raise RefusedError(f"{self.folder} holds no episode: start one first")
        state = parse_state(read_text(path := self.folder / STATE_FILE), path)
        if not os.path.isfile(reference := state.reference):
            raise RefusedError(f"the reference {reference} is gone since the episode started")
        if _sha256(reference) != state.reference_sha256:
            raise RefusedError(f"the reference {reference} has changed since the episode started")
        return state

    def _add(self, state: State, **fields: Any) -> State:
        state = state.after(Change(**fields))
        if self.folder:
            append_json_line(self.folder / STATE_FILE, fields)
        else:
            self._state = state
        return state

    def _truth(self, state: State) -> Task:
        if self._task is None:
            # Imported here, so that an action which needs no truth loads no NumPy.
            from wwblab.catalog import load_reference

            task = load_reference(state.reference)
            if (task.name, task.n_factors) != (state.instance, state.n_factors):
                raise RefusedError(f"{state.reference} is not the reference of {state.instance}")
            self._task = task
        return self._task


def scores_of(task: Task, table: list[float], measured: Iterable[str]) -> dict[str, Any]:
    import wwbcore

    scores = wwbcore.score(task.table, table, [int(mask, 2) for mask in measured])
    return {name: value.item() for name, value in scores.as_dict().items()}


def bounds_of(task: Task) -> Bounds:
    """Return the range that an agent is told of: the task's, unless rounding takes it outside."""
    return task.bounds if task.table.min() >= 0 and task.table.max() <= 1 else None


def check_budget(task: Task, budget: int) -> None:
    """Refuse a budget that the task's unmeasured masks cannot use."""
    if task.space:
        raise RefusedError(f"an episode needs on/off factors, and {task.name} has more levels")
    most = 2**task.n_factors - 2
    if not isinstance(budget, Integral) or not 0 <= budget <= most:
        raise RefusedError(f"the budget of {task.name} must be from 0 to {most}, got {budget}")


def _reference_of(task: Task) -> tuple[str, str]:
    """Return the path and the hash of the file in which other processes will find the task."""
    from wwblab.catalog import load_reference

    if task.file is None:
        raise ValueError(f"{task.name} has no reference file, so its episode can have no folder")
    digest = _sha256(task.file)
    if load_reference(task.file).digest != task.digest:
        raise ValueError(f"the table of {task.name} is not the one in {task.file}")
    return str(task.file.resolve()), digest


def _sha256(path: str | Path) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def _measure(task: Task, masks: Iterable[str]) -> dict[str, float]:
    return {mask: float(task.table[int(mask, 2)]) for mask in masks}


def _check_open(state: State) -> None:
    if state.submission is not None:
        raise RefusedError("the episode is closed: a prediction was already submitted")


def new_masks(state: State, masks: Iterable[str]) -> list[str]:
    """Return the masks of a batch that would cost a credit, or refuse the batch."""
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
