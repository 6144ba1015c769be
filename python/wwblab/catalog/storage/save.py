"""Writing tasks into a catalog folder."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from string import ascii_uppercase as LETTERS
from typing import Any

from wwblab._files import read_text, write_json, write_text
from wwblab.catalog._builtin import track_of
from wwblab.catalog.storage.formats import CARDS, FORMAT_VERSION, REFERENCES, Cell, check_name
from wwblab.catalog.task import Task, each_task, mask_texts


def reference_path(folder: Path, name: str) -> Path:
    return folder / REFERENCES / f"{name}.json"


def check_new_task(name: str, family: str, n_factors: int) -> None:
    """Refuse a name or a family that a user's task may not have."""
    if track_of(check_name(name), n_factors) != "custom":
        raise ValueError(f"{name!r} is the name of a built-in task: give it another")
    if not family.strip() or not family.isprintable():
        raise ValueError(f"the family needs a printable name, got {family!r:.60}")


def save(task: Task, cells: Sequence[Cell], folder: Path, timed: bool = True) -> Path:
    """Write a task that was just computed, and return its reference file.

    Without ``timed`` there are no run times or warnings, so the same task gives the same bytes:
    both depend on which mask was first to reach a shared stage.
    """
    masks = mask_texts(task.n_factors, task.space)
    left_out = {"utility", "second_opinion"} | (set() if timed else {"wall_seconds", "warnings"})
    reference = {
        **_heading(task),
        "source": task.source,
        "truth": dict(zip(masks, task.table.tolist(), strict=True)),
        "native_measurements": {
            mask: {"native_metric": task.native_metric}
            | cell.model_dump(exclude=left_out, exclude_none=True)
            for mask, cell in zip(masks, cells, strict=True)
        },
        "provenance": task.provenance,
    }
    if task.space:
        reference["space"] = {"levels": task.space.levels, "ordered": task.space.ordered}
    if task.rules:
        reference["declared_rules"] = [
            {"factor": LETTERS[rule.factor], "when": {LETTERS[g]: level for g, level in rule.when}}
            for rule in task.rules
        ]
    # The reference makes the task visible, so it goes last.
    _write_card(task, folder)
    write_json(reference_path(folder, task.name), reference)
    return reference_path(folder, task.name)


def export(tasks: Iterable[Task] | Mapping[str, Task], folder: str | PathLike[str]) -> None:
    """Copy tasks that were read from a catalog into another, each with its card."""
    for task in each_task(tasks):
        if task.file is None:
            raise ValueError(f"the task {task.name} was not read from a file")
        reference = read_text(task.file)
        _write_card(task, Path(folder))
        write_text(reference_path(Path(folder), task.name), reference)


def _heading(task: Task) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "instance": task.name, "family": task.family}


def _write_card(task: Task, folder: Path) -> None:
    lettered = dict(zip(LETTERS, task.factors, strict=False))
    card = {
        **_heading(task),
        "factor_order": list(lettered),
        "factors": {letter: factor.description for letter, factor in lettered.items()},
        "factor_names": {letter: factor.name for letter, factor in lettered.items()},
        **task.card,
    }
    if not task.space:
        card["free_observations"] = [
            {"mask": "0" * task.n_factors, "utility": float(task.table[0])},
            {"mask": "1" * task.n_factors, "utility": float(task.table[-1])},
        ]
    write_json(folder / CARDS / f"{task.name}.json", card)
