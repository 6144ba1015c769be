"""How often the reader gives the right roles, on results files whose roles are known.

    python -m benchmarks.roles [--details] [--fit]

prints the table in docs/evidence.md. A language model wrote the files of labelled.zip, as people's
scripts would, and their labels, without seeing the reader's code. ``--fit`` prints the weights of
``reading/roles/draws.py``, from the files that are not set aside and simulated searches.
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

from wwblab.studies.reading.formats.files import read_sheet
from wwblab.studies.reading.formats.frames import sheet_from_frame
from wwblab.studies.reading.formats.sheet import Sheet
from wwblab.studies.reading.results import read_results
from wwblab.studies.reading.roles import draws
from wwblab.studies.reading.stated import Stated

Label = dict[str, Any]
VERDICTS = ("Right", "Block as a factor", "Wrong direction", "Refused", "Wrong factors")
_SEARCHES, _WEIGHT_OF_A_SEARCH = range(30_000, 31_500), 0.15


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
        return "Wrong direction", response
    kept = [n for n in factors if _among(n, label["blocks"]) and not _among(n, label["also_ok"])]
    return ("Block as a factor", ", ".join(kept)) if kept else ("Right", ", ".join(blocks))


def terms(search: draws.Search, chosen: np.ndarray) -> np.ndarray:
    """Return what the weights multiply in the score of a set of columns."""
    pairs = search.pairs[np.ix_(chosen, chosen)].sum(axis=(0, 1)) / 2
    return np.r_[chosen @ search.clues, pairs, search.total_correlation(chosen)]


def contrasts(sheet: Sheet, label: Label) -> Iterator[np.ndarray]:
    """Yield what the true set of settings has over each set that is one flip or swap away."""
    seen = []

    class Watched(draws.Search):
        def __init__(self, plan: Any, columns: Any) -> None:
            super().__init__(plan, columns)
            self.names = [column.name for column in columns]

        def best(self, fixed: Any) -> Any:
            seen[:] = self, fixed
            return super().best(fixed)

    with patch.object(draws, "Search", Watched), suppress(ValueError):
        read_results(sheet, Stated({label["response"]: None}, unequal_lengths=True))
    if not seen:
        return
    search, fixed = seen
    truth = fixed | [_among(name, label["factors"]) for name in search.names]
    either = [x for x in label["factors"] if "|" in x] + label["blocks"] + label["also_ok"]
    free = ~fixed & [not _among(name, either) for name in search.names]

    def score(*flipped: int) -> np.ndarray:
        return terms(search, truth ^ np.isin(np.arange(len(truth)), flipped))

    for one in np.flatnonzero(free):
        yield score() - score(one)
        rivals = free & ~truth & (search.pairs[one, :, 0] > 0.3) & truth[one]
        yield from (score() - score(one, other) for other in np.flatnonzero(rivals))


def screening(rng: np.random.Generator) -> tuple[Sheet, Label]:
    """Draw many settings between any bounds, of which few matter, with one outcome at most."""
    count, runs = rng.integers(3, 11), rng.integers(30, 101)
    places, lows = rng.random((runs, count)), rng.lognormal(0, 2, count)
    spans = rng.choice([1.2, 1.5, 2, 4, 10, 1000], count) * rng.uniform(0.95, 1.05, count)
    frame = pd.DataFrame(lows * np.where(spans > 99, spans**places, 1 + (spans - 1) * places))
    frame = frame.rename(columns=lambda place: f"knob_{'abcdefghij'[place]}")
    label = {"response": "y", "factors": [*frame], "blocks": [], "also_ok": []}
    for name in ["y", "other"][: rng.integers(1, 3)]:
        frame[name] = np.exp(places @ rng.normal(size=count) ** 3 / 3 + rng.normal(0, 0.1, runs))
    return sheet_from_frame(frame), label


def fit(labels: list[Label]) -> dict[str, float]:
    """Fit a logistic regression, by which the true set beats its neighbours."""
    from sklearn.linear_model import LogisticRegression
    from tests.lab.studies.reading.experiments import experiment, search

    cases = []
    for label in (x for x in labels if not x["set_aside"] and x["factors"] != ["*"]):
        with suppress(ValueError):
            sheet = read_sheet(label["file"], label["response"], None, None)
            cases.append((sheet, label, 2.0 if label["kind"] == "All kinds" else 1.0))
    for seed in _SEARCHES:
        known = experiment(search, np.random.default_rng(seed))
        label = {"response": "score", "factors": [*known.factors], "blocks": [], "also_ok": []}
        cases.append((sheet_from_frame(known.frame), label, _WEIGHT_OF_A_SEARCH))
    cases += [(*screening(np.random.default_rng(seed)), _WEIGHT_OF_A_SEARCH) for seed in range(600)]
    rows = [(row, weight) for *case, weight in cases for row in contrasts(*case)]
    x, weights = map(np.array, zip(*rows, strict=True))
    model = LogisticRegression(C=1.5, fit_intercept=False, max_iter=1000)
    model.fit(np.r_[x, -x], np.repeat([1, 0], len(x)), np.r_[weights, weights])
    return dict(zip(draws.WEIGHTS | draws.PAIR_WEIGHTS, model.coef_[0].round(1), strict=True))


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
