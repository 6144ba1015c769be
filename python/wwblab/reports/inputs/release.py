"""The recorded agent results of the WhatWorkedBench release: a JSON list, an entry an attempt."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from wwblab._files import read_json
from wwblab._stored import validate
from wwblab._text import encodable
from wwblab.catalog import Catalog
from wwblab.reports.inputs.attempts import Attempt
from wwblab.reports.inputs.notes import Notes

SIX = "__d6"

Mask = Annotated[str, Field(pattern=r"^[01]{1,24}$")]
Number = Annotated[float, Field(strict=True, ge=-1e6, le=1e6)]
Share = Annotated[float, Field(strict=True, ge=0, le=1)]
Count = Annotated[int, Field(ge=0, lt=2**31)]


class _ReleasePart(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)


class _Observation(_ReleasePart):
    mask: Mask = Field(strict=True)
    utility: Number


class _Score(_ReleasePart):
    """The release's names for ours."""

    recovery: Share | None = Field(None, alias="effect_recovery")
    exact: bool | None = Field(None, alias="exact_optimal_choice")
    strict: bool | None = Field(None, alias="strict_effect_reconstruction")
    mean_effect: Number | None = Field(None, alias="mean_absolute_true_edge_effect")
    range: Number | None = Field(None, alias="true_utility_range")
    prediction_table: dict[Mask, Share] | None = Field(None, exclude=True)


class _ReleaseEntry(_ReleasePart):
    instance: str = Field(min_length=1)
    family: str
    model: str = Field(min_length=1)
    cohort: str
    budget: Count
    repeat: Count
    artifact_valid: bool
    observations: Annotated[list[_Observation], BeforeValidator(lambda given: given or [])]
    score: _Score | None = None


def read_release(path: Path, catalog: Catalog, notes: Notes) -> Iterator[Attempt]:
    """Yield the file's attempts. A damaged entry is named, and the others still load."""
    entries = read_json(path)
    objects = [one for one in entries if isinstance(one, dict)] if isinstance(entries, list) else []
    if not any("model" in one or "instance" in one for one in objects):
        notes.add("left out", path, "it is not a list of recorded agent results")
        return
    for number, entry in enumerate(entries, 1):
        origin = f"{encodable(path)}, entry {number}"
        try:
            yield _attempt(validate(_ReleaseEntry, entry, origin), origin, catalog)
        except ValueError as error:
            notes.damaged(origin, error)


def _attempt(entry: _ReleaseEntry, origin: str, catalog: Catalog) -> Attempt:
    score = entry.score if entry.artifact_valid else None
    cells = score.prediction_table if score and score.prediction_table else {}
    if entry.artifact_valid and not (score and (cells or score.recovery is not None)):
        raise ValueError("it is marked valid, but has no score")
    name, n_factors = _task(entry, [*cells, *(seen.mask for seen in entry.observations)], catalog)
    if cells and len(cells) != 2**n_factors:
        raise ValueError(f"its table has {len(cells)} of {2**n_factors} masks")
    observations: dict[int, float] = {}
    for seen in entry.observations:
        if observations.setdefault(int(seen.mask, 2), seen.utility) != seen.utility:
            raise ValueError(f"it has two different measurements of {seen.mask}")
    return Attempt(
        origin=origin,
        model=entry.model,
        cohort=entry.cohort,
        conditions={},
        budget=entry.budget,
        repeat=entry.repeat,
        task=name,
        family=entry.family,
        source=name.removesuffix(SIX),
        n_factors=n_factors,
        observations=observations,
        table=np.array([cells[mask] for mask in sorted(cells)]) if cells else None,
        stored=score.model_dump(exclude_none=True) if score else None,
        ending="submitted" if score else "invalid",
    )


def _task(entry: _ReleaseEntry, masks: list[str], catalog: Catalog) -> tuple[str, int]:
    """Return the task's name and size. The release leaves the suffix off six-factor names."""
    lengths = {len(mask) for mask in masks}
    if len(lengths) > 1:
        raise ValueError("its masks differ in length")
    named = catalog.get(entry.instance)
    size = named.n_factors if named else 4
    if lengths:
        [size] = lengths
    elif entry.instance.endswith(SIX) or (
        entry.instance + SIX in catalog and (not named or entry.budget > 2**size - 2)
    ):
        size = 6
    if size == 6 and not (named and named.n_factors == 6):
        return entry.instance.removesuffix(SIX) + SIX, size
    return entry.instance, size
