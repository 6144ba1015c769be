"""Reading a catalog folder."""

import json
import logging
import re
from collections.abc import Iterable
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from string import ascii_uppercase as LETTERS
from typing import Any

import numpy as np
from numpy.typing import NDArray

import wwbcore
from wwblab._files import parse_json, read_json, read_text
from wwblab._text import first_few
from wwblab.catalog import _builtin
from wwblab.catalog._equivalence import named_rules
from wwblab.catalog.storage.formats import CARDS, REFERENCES, Card, Reference, parse
from wwblab.catalog.task import ROUNDING, Factor, Task, mask_texts, obeys

MAX_FACTORS = 20
_CARD_KEYS = ("source_name", "utility", "data", "source_code")


class Catalog(dict[str, Task]):
    """Tasks by name, in alphabetical order."""

    def __init__(self, tasks: Iterable[Task]) -> None:
        for task in sorted(tasks, key=lambda task: task.name):
            if self.setdefault(task.name, task) is not task:
                raise ValueError(f"two tasks are named {task.name!r}")

    def __repr__(self) -> str:
        return f"<Catalog of {len(self)} tasks>"

    def select(
        self, tasks: Iterable[str] | None = None, tracks: Iterable[str] | None = None
    ) -> list[Task]:
        """Return the named tasks that lie on the given tracks. Leaving either out means all."""
        names, wanted = _as_list(tasks), _as_list(tracks)
        for name in names:
            if name not in self:
                close = get_close_matches(name.lower(), self)
                hint = f"did you mean {' or '.join(close)}?" if close else "see `wwb catalog list`"
                raise ValueError(f"unknown task {name!r}: {hint}")
        for track in wanted:
            if track not in _builtin.TRACKS:
                raise ValueError(f"unknown track {track!r}: use {', '.join(_builtin.TRACKS)}")
        chosen = [self[name] for name in names or self]
        chosen = [task for task in chosen if not wanted or task.track in wanted]
        if not chosen:
            among = f"of {', '.join(names)}" if names else "in the catalog"
            raise ValueError(f"no task {among} is on the track {' or '.join(wanted)}")
        return chosen


def load_catalog(folder: str | PathLike[str] | None = None) -> Catalog:
    """Read the catalog in ``folder``, or the built-in one."""
    root = _builtin.FOLDER if folder is None else Path(folder)
    if not root.is_dir():
        raise ValueError(f"the catalog {root} is not a folder")
    files = [
        path
        for path in sorted((root / REFERENCES).glob("*"))
        if path.suffix.lower() == ".json" and not path.name.startswith(".")
    ]
    if not files:
        raise ValueError(f"{root} is not a catalog: it has no {REFERENCES}/<task>.json")
    return Catalog(map(load_reference, files))


def load_reference(file: str | PathLike[str]) -> Task:
    """Read one reference file, with its task card if it lies in a catalog folder that has one."""
    path = Path(file)
    text = read_text(path)
    # Looked for in the text, since parsing millions of masks first would take many seconds.
    if mask := re.search(rf'"([01]{{{MAX_FACTORS + 1},}})"\s*:', text):
        raise ValueError(
            f"{path}: its masks have {len(mask[1])} factors; the limit is {MAX_FACTORS}"
        )
    reference = parse(Reference, parse_json(text, path), path)
    try:
        space, n_factors = _space(reference)
        masks = mask_texts(n_factors, space)
        table, native = _table(reference.truth, masks), _native(reference, masks)
        rules = () if space else _rules(reference, table, n_factors)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    factors, card = _card(path, reference, n_factors)
    source = reference.source if isinstance(reference.source, str) else reference.instance
    try:
        # Python's JSON reader lets through two things that could not be printed or passed on.
        shown = reference.family, source, native.get("native_metric"), factors, card
        json.dumps(shown, allow_nan=False, ensure_ascii=False).encode()
    except ValueError:
        raise ValueError(f"{path} or its card holds NaN, or half of a surrogate pair") from None
    return Task(
        name=reference.instance,
        family=reference.family,
        source=source.removesuffix(_builtin.SIX),
        table=table,
        factors=factors,
        rules=rules,
        card=card,
        provenance=reference.provenance if isinstance(reference.provenance, dict) else {},
        file=path.absolute(),
        space=space,
        **native,
    )


def _as_list(names: Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))


def _space(reference: Reference) -> tuple[wwbcore.Space | None, int]:
    """Return the space, if there is one, and the number of factors."""
    if not reference.space:
        return None, min(len(next(iter(reference.truth))) or 1, MAX_FACTORS)
    space = wwbcore.Space(reference.space.levels, reference.space.ordered)
    if space.size > 2**MAX_FACTORS or space.size < len(reference.truth):
        raise ValueError(
            f"its space has {space.size:,} cells, for {len(reference.truth):,} utilities; "
            f"the limit is {2**MAX_FACTORS:,}"
        )
    if reference.declared_rules:
        raise ValueError("a task with a space takes no declared_rules")
    return space, space.n_factors


def _table(truth: dict[str, float], masks: list[str]) -> NDArray[np.float64]:
    if stray := truth.keys() - masks:
        raise ValueError(f"{min(stray)!r:.40} is none of the masks from {masks[0]} to {masks[-1]}")
    for mask, value in truth.items():
        if not -ROUNDING <= value <= 1 + ROUNDING:
            raise ValueError(f"the utility of mask {mask:.40} is {value}, outside [0, 1]")
    if missing := [mask for mask in masks if mask not in truth]:
        raise ValueError(
            f"the table is incomplete: {len(missing)} of {len(masks)} masks are missing "
            f"({first_few(missing, 4)})"
        )
    table = np.clip([truth[mask] for mask in masks], 0.0, 1.0)
    table.flags.writeable = False
    return table


def _native(reference: Reference, masks: list[str]) -> dict[str, Any]:
    """Return the native metric and the prediction hashes, each only if every mask has it."""
    stored = reference.native_measurements or {}
    if stored.keys() != reference.truth.keys():
        return {}
    cells = [stored[mask] for mask in masks]
    native: dict[str, Any] = {}
    if all(cell.native_value is not None for cell in cells):
        native["native_metric"] = cells[0].native_metric
        native["native_values"] = np.array([cell.native_value for cell in cells])
    if all(cell.prediction_sha256 for cell in cells):
        native["prediction_hashes"] = tuple(cell.prediction_sha256 for cell in cells)
    return native


def _rules(
    reference: Reference, table: NDArray[np.float64], n_factors: int
) -> tuple[wwbcore.Rule, ...]:
    letters, name = LETTERS[:n_factors], reference.instance
    declared = named_rules([(rule.factor, rule.when) for rule in reference.declared_rules], letters)
    for rule in declared:
        if not obeys(table, rule):
            raise ValueError(f"the table breaks its rule that {letters[rule.factor]} is inactive")
    if declared or _builtin.track_of(name, n_factors) == "custom":
        return declared
    rules = named_rules(_builtin.RULES.get(name, {}).items(), letters)
    if all(obeys(table, rule) for rule in rules):
        return rules
    logging.getLogger(__name__).warning(
        "warning: %s breaks the rules of the built-in task of that name, so it gets none", name
    )
    return ()


def _card(
    path: Path, reference: Reference, n_factors: int
) -> tuple[tuple[Factor, ...], dict[str, Any]]:
    name, keys = reference.instance, set(_CARD_KEYS)
    file = path.absolute().parent.parent.parent / CARDS / f"{name}.json"
    if (
        not file.is_file()
        and _builtin.track_of(name, n_factors) != "custom"
        and not reference.space
    ):
        # A bare copy of a built-in task has that task's workflow, but perhaps not its data.
        file = _builtin.FOLDER / CARDS / f"{name}.json"
        keys.remove("data")
    card = parse(Card, read_json(file), file) if file.is_file() else Card()
    if card.instance not in (None, name):
        raise ValueError(f"{file} is the card of {card.instance!r}, not of {name!r}")
    order = list(card.factor_order or sorted(card.factors) or LETTERS[:n_factors])
    names = [card.factor_names.get(letter, letter) for letter in order]
    if len(names) != n_factors or len(set(names)) != n_factors:
        raise ValueError(f"{file} must name {n_factors} distinct factors, as the masks have")
    factors = tuple(map(Factor, names, (card.factors.get(letter, "") for letter in order)))
    return factors, card.model_dump(include=keys, exclude_none=True)
