"""Small programs for ``wwb run``, and a look at what it wrote."""

import csv
import json
import sys
from pathlib import Path

from tests.lab.studies.tables import invoke

PRELUDE = "import os, sys, time; A, B, C = map(int, os.environ['WWB_MASK']);"
SCORE = "print(20.25 + 8 * A - 2.5 * B + 0.5 * C + 4 * A * C)"


def python(code, *arguments):
    return [sys.executable, "-S", "-I", "-c", code, *arguments]


def command_line(code, *options, budget=8):
    factors = ["--factor", "A", "B", "C"]
    return ["run", *factors, "--budget", str(budget), *options, "--", *python(PRELUDE + code)]


def shell(script, *options, budget=8):
    return ["run", "--budget", str(budget), *options, "--", "sh", "-c", script]


def document(command, *arguments):
    return json.loads(invoke(command, "--json", *arguments).stdout)


def rows(path="results.csv"):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def cells(name="score"):
    return [row[name] for row in rows()]
