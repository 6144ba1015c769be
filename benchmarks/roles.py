"""How often the reader gives the right roles, on results files whose roles are known.

    python -m benchmarks.roles [--details] [--fit]

prints the table in docs/evidence.md. A language model wrote the files of labelled.zip, as people's
scripts would, and their labels, without seeing the reader's code. ``--fit`` prints the weights of
``reading/roles/weights.py``, from the files that are not set aside and simulated ones.
"""

import argparse
import json
import tempfile
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.simulated_files import simulated
from wwblab.studies.reading.formats.files import read_sheet
from wwblab.studies.reading.formats.frames import sheet_from_frame
from wwblab.studies.reading.formats.sheet import Sheet
from wwblab.studies.reading.results import read_results
from wwblab.studies.reading.roles import settings
from wwblab.studies.reading.roles.candidates import Candidates
from wwblab.studies.reading.roles.search import neighbours, ranked
from wwblab.studies.reading.roles.weights import WEIGHTS
from wwblab.studies.reading.stated import Stated

Label = dict[str, Any]
Weights = dict[str, float]
VERDICTS = (
    "Right",
    "Block as a factor",
    "No direction",
    "Wrong direction",
    "Refused",
    "Wrong factors",
)


def labelled(folder: Path) -> list[Label]:
    """Unpack the files into a folder, and return their labels."""
    zipfile.ZipFile(Path(__file__).with_name("labelled.zip")).extractall(folder)
    labels = json.loads((folder / "index.json").read_text(encoding="utf-8"))
    return [label | {"file": folder / label["file"]} for label in labels]


def _among(name: str, labels: Iterable[str]) -> bool:
    """A label such as "a|b" stands for either column, with any prefix."""
    return any(name == x or name.endswith(f".{x}") for label in labels for x in label.split("|"))


def verdict(label: Label) -> tuple[str, str]:
    """Read a file with no option but its response. Return one of `VERDICTS`, and the details."""
    response = label["response"]
    try:
        sheet = read_sheet(label["file"], response, None, None)
        schema = read_results(sheet, Stated({response: None})).schema
    except ValueError as error:
        return "Refused", str(error)
    factors, blocks = schema.space.names, [block.name for block in schema.blocks]
    wrong = [n for n in label["factors"] if not any(_among(name, [n]) for name in factors)]
    wrong = [name for name in wrong if not _among(name, label["also_ok"])]
    known = label["factors"] + label["blocks"] + label["also_ok"]
    wrong += [name for name in factors if not _among(name, known)]
    if wrong and label["factors"] != ["*"]:  # That stands for any that the rows' names spell.
        return "Wrong factors", ", ".join(wrong)
    if label["minimize"] not in (None, schema.responses[0].minimize):
        return "Wrong direction" if schema.responses[0].is_directed else "No direction", response
    kept = [n for n in factors if _among(n, label["blocks"]) and not _among(n, label["also_ok"])]
    return ("Block as a factor", ", ".join(kept)) if kept else ("Right", ", ".join(blocks))


def candidates_of(sheet: Sheet, response: str) -> Candidates | None:
    """Return what the reader weighs in a table, if it gets so far."""
    spy = patch.object(settings, "ranked", wraps=ranked)
    with spy as called, suppress(ValueError):
        read_results(sheet, Stated({response: None}, unequal_lengths=True))
    return called.call_args.args[0] if called.called else None


def contrasts(found: Candidates, label: Label, weights: Weights) -> Iterator[Weights]:
    """Yield what the true set of settings has over its neighbours, and over the likeliest sets."""

    def named(labels: list[str]) -> np.ndarray:
        return np.array([_among(column.name, labels) for column in found.columns])

    truth = found.settled | named(label["factors"]) | (named(label["blocks"]) & found.levels)
    either = named([x for x in label["factors"] if "|" in x] + label["blocks"] + label["also_ok"])
    sets = ranked(found, weights)[0]
    best = next((each for each in sets if ((each == truth) | either).all()), truth)
    free, terms = np.flatnonzero(~found.settled)[:14], found.terms(best)
    rivals = [*sets[:4], *(each for at in free for each in neighbours(found, best, at))]
    for rival in np.unique(rivals, axis=0):
        if not ((rival == truth) | either).all():
            other = found.terms(rival)
            yield {x: float(terms.get(x, 0)) - other.get(x, 0) for x in terms | other}


def examples(labels: list[Label]) -> Iterator[tuple[Sheet, Label, float]]:
    """Yield the tables to fit on, each with its label and its weight."""
    from tests.lab.studies.reading.experiments import DESIGNS, experiment, search

    for label in (x for x in labels if not x["set_aside"] and x["factors"] != ["*"]):
        with suppress(ValueError):
            sheet = read_sheet(label["file"], label["response"], None, None)
            yield sheet, label, 2.0 if label["kind"] == "All kinds" else 1.0
    plain = {"blocks": [], "also_ok": []}
    for frame, factors in map(simulated, range(1_500)):
        yield sheet_from_frame(frame), plain | {"response": "y", "factors": factors}, 0.3
    for seed, design in enumerate([*DESIGNS, search, search] * 160, 30_000):
        frame, factors, _ = experiment(design, np.random.default_rng(seed))
        yield sheet_from_frame(frame), plain | {"response": "score", "factors": [*factors]}, 0.6


def fit(labels: list[Label]) -> Weights:
    """Fit a logistic regression, by which the true set beats its rivals under today's weights."""
    from sklearn.linear_model import LogisticRegression

    rows = []
    for sheet, label, weight in examples(labels):
        found = candidates_of(sheet, label["response"])
        # Where a factor is no candidate, as when its twin stands for it, no set is right.
        if found and all(any(_among(c.name, [x]) for c in found.columns) for x in label["factors"]):
            rows += ((row, weight) for row in contrasts(found, label, WEIGHTS))
    x = pd.DataFrame([row for row, _ in rows]).fillna(0).sort_index(axis=1)
    model = LogisticRegression(C=1.5, fit_intercept=False, solver="newton-cholesky")
    model.fit(pd.concat([x, -x]), np.repeat([1, 0], len(x)), [weight for _, weight in rows] * 2)
    return dict(zip(x, model.coef_[0].round(1), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--details", action="store_true", help="name what is not right")
    parser.add_argument("--fit", action="store_true")
    options, counts = parser.parse_args(), defaultdict[str, Counter[str]](Counter)
    with tempfile.TemporaryDirectory() as folder:
        labels = labelled(Path(folder))
        if options.fit:
            print(*(f'"{name}": {weight},' for name, weight in fit(labels).items()), sep="\n")
            return
        found = [(label, *verdict(label)) for label in labels]
    for label, kind, said in found:
        counts[f"{label['kind']}, {'set aside' if label['set_aside'] else 'tuned on'}"][kind] += 1
        if options.details and kind != "Right":
            print(f"{label['file'].name}: {kind}: {said}")
    print("| Files | In all |", " | ".join(VERDICTS), "|")
    print("| --- |" + " ---: |" * (1 + len(VERDICTS)))
    for name, own in sorted(counts.items()):
        print(f"| {name} | {own.total()} |", " | ".join(str(own[x]) for x in VERDICTS), "|")


if __name__ == "__main__":
    main()
