"""Whatever is done to a file, it is read, or refused in our own words."""

import random
import traceback

import numpy as np
from tests.lab.studies.reading.experiments import DESIGNS, WRITERS, experiment
from tests.lab.studies.reading.schemas import read
from tests.lab.studies.reading.test_exports import EXPORTS

PIECES = [
    *"01,;.:|&\\{}[]()\"'\n\t -+=#%$/*\x00\xe9\xb1",
    "\n\n",
    "\\\\",
    "nan",
    "inf",
    "1e308",
    "ms",
]
PIECES += [
    "failed",
    "w/o ",
    "null",
    "epoch",
    "seed",
    "params_",
    "wwb=2&",
    "1,250",
    "score",
    "\u0663",
]
OPTIONS = [{}, {}, {}, {"sheet": "all"}, {"decimal": ","}, {"where": ["score>50"]}, {"log": True}]
REAL = {"cv_results.csv": "mean_test_score", "google.txt": "Time", "hyperfine.csv": "mean"}
REAL |= {"hyperfine.json": "mean", "ray.csv": "y", "pytest_benchmark.csv": "mean"}


def samples():
    """Return small files of text, each with its response."""
    found = [((EXPORTS / name).read_text(encoding="utf-8"), y) for name, y in REAL.items()]
    for seed, save in enumerate([*WRITERS.values()] * 5):
        known = experiment(DESIGNS[seed % len(DESIGNS)], np.random.default_rng(seed))
        found.append((save(known.frame.head(12)), "score"))
    found += [
        ("name,score\nfull,1\nw/o a,2\n+ b,3\n", "score"),
        ("m,score\na=1,1\na=2,2\n", "score"),
    ]
    found += [("a,epoch,score\n0,1,1\n0,2,2\n0,3,3\n1,1,[1]\n1,2,5 s\n1,3,6\n", "score")]
    return [(text, response) for text, response in found if isinstance(text, str)]


def damaged(text, rng):
    for _ in range(rng.randint(1, 4)):
        start, source = rng.randrange(len(text) + 1), rng.randrange(len(text) + 1)
        insert = rng.choice(["", rng.choice(PIECES), text[source : source + rng.randrange(40)]])
        text = text[:start] + insert + text[start + rng.choice([0, 0, 1, 3, 20, 400]) :]
    return text


def unclear_errors(write, seeds):
    """Yield each seed whose file ends in an error that we did not raise ourselves."""
    files = samples()
    for seed in seeds:
        rng = random.Random(seed)
        text, response = rng.choice(files)
        try:
            read(write(damaged(text, rng)), response, **rng.choice(OPTIONS))
        except Exception as error:
            last = traceback.extract_tb(error.__traceback__)[-1]
            ours = "wwb" in last.filename and last.line.startswith("raise")
            if not (ours and isinstance(error, ValueError)):
                yield seed, error


def test_a_damaged_file_gets_no_unclear_error(write):
    assert list(unclear_errors(write, range(300))) == []
