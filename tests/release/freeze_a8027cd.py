"""Write ``tests/fixtures/a8027cd``: that release's examples, what it stored and what it said of it.

The files are committed, so this is needed only to add to them. From the root of the repository,
with the Python of a built checkout of the release:

    python -m tests.release.freeze_a8027cd
"""

import json
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from tests.examples import BLOCK
from tests.release import work_397bd06 as first_work
from tests.release import work_a8027cd as work
from tests.release.freeze_397bd06 import PACKAGE, episodes, records
from tests.release.frozen import SECOND

from wwblab.catalog import WorkflowError, load_catalog

CHECKOUT = PACKAGE.parents[1]


def wwb(folder, *arguments):
    command = [sys.executable, "-m", "wwblab.cli", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout


def examples(folder):
    folder.mkdir()
    for page in [CHECKOUT / "README.md", *CHECKOUT.glob("docs/**/*.md")]:
        if blocks := [found[0] for found in BLOCK.finditer(page.read_text(encoding="utf-8"))]:
            name = f"tutorial-{page.stem}" if page.parent.name == "tutorials" else page.stem
            (folder / f"{name}.txt").write_text("\n\n".join(blocks) + "\n", encoding="utf-8")


def catalog(folder):
    first_work.build(first_work.Oven(), folder, "finished")
    with suppress(WorkflowError):
        first_work.build(first_work.Oven(broken=True), folder, "unfinished")
    with TemporaryDirectory() as scratch:
        Path(scratch, "speed.csv").write_text(work.SPEED)
        wwb(scratch, "catalog", "import", "speed.csv", folder, "--response", "throughput")
    return {name: task.digest for name, task in load_catalog(folder).items()}


def sweeps(folder):
    """Each sweep is finished, in two shards or more. A test takes some away, as a kill does."""
    summaries = {}
    for name, sweep in work.SWEEPS.items():
        with patch("wwblab.sweeps._plan.SHARD_ROWS", 24):
            summaries[name] = sweep(folder / name).summary.to_dict("records")
    return summaries


def studies(folder):
    folder.mkdir()
    answers = {}
    for name, (make, measure) in work.STUDIES.items():
        study = make().optimize(measure, budget=8)
        impossible, crashed, *_ = study.ask(4)
        study.tell_crashed(crashed)
        study.tell_impossible(impossible)
        study.save(folder / f"{name}.json")
        answers[name] = {
            "rows": json.loads(study.to_frame().to_json(orient="records")),
            "pending": study.pending,
            "runs": study.analyze().runs,
        }
    return answers


def results_files(folder):
    folder.mkdir()
    wwb(folder, *work.RUN, *work.COMMAND)
    shutil.rmtree(folder / "results.csv.runs", ignore_errors=True)
    (folder / "plan.csv").write_bytes(wwb(folder, *work.SUGGEST))
    return json.loads(wwb(folder, "analyze", "results.csv", "--json"))


if __name__ == "__main__":
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=CHECKOUT, text=True)
    if not commit.startswith("a8027cd"):
        sys.exit(f"this is wwbcore at {commit[:7]}: use the Python of release a8027cd")
    shutil.rmtree(SECOND, ignore_errors=True)
    SECOND.mkdir()
    examples(SECOND / "examples")
    answers = {
        "catalog": catalog(SECOND / "catalog"),
        "episodes": episodes(SECOND / "episodes"),
        "records": records(SECOND / "records"),
        "sweeps": sweeps(SECOND / "sweeps"),
        "studies": studies(SECOND / "studies"),
        "results": results_files(SECOND / "results"),
    }
    for name, answer in answers.items():
        (SECOND / f"{name}.answers.json").write_text(json.dumps(answer) + "\n")
    for lock in list(SECOND.rglob("*.lock")):
        lock.unlink()
