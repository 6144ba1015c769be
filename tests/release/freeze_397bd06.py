"""Write ``tests/fixtures/397bd06``: what that release stored, and what it said of it.

The files are committed, so this is needed only to add to them. From the root of the repository,
with a built checkout of the release in ``$OLD``:

    PYTHONPATH=$OLD/src:$OLD/python:. python -m tests.release.freeze_397bd06
"""

import hashlib
import json
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

from tests.release import work_397bd06 as work
from tests.release.frozen import FIRST

import wwbcore
import wwblab
from wwblab.catalog import WorkflowError, load_catalog
from wwblab.episodes import Episode, Tools
from wwblab.studies import Study

PACKAGE = Path(wwblab.__file__).resolve().parent


def catalog(folder):
    from wwblab.catalog import _compute

    measure = _compute.measure

    def half_of_the_second(recipe, prepared, switches):
        if recipe.family == "forecasting" and switches[recipe.factors[0]]:
            raise OSError("no power")
        return measure(recipe, prepared, switches)

    work.build(work.Oven(), folder, "finished")
    with suppress(WorkflowError):
        work.build(work.Oven(broken=True), folder, "unfinished")
    with suppress(WorkflowError), patch.object(_compute, "measure", half_of_the_second):
        work.generate_two(folder)
    return {name: task.digest for name, task in load_catalog(folder).items()}


def built_in_tasks():
    return {
        name: {
            "file": task.file.relative_to(PACKAGE).as_posix(),
            "sha256": hashlib.sha256(task.file.read_bytes()).hexdigest(),
            "digest": task.digest,
        }
        for name, task in load_catalog().items()
    }


def episodes(folder):
    wine = load_catalog()["wine"]
    started = {name: Episode.start(folder / name, wine, 6) for name in ("open", "closed", "served")}
    started["open"].observe(["0001", "0100"])
    started["closed"].observe(["0010"])
    started["closed"].submit({f"{mask:04b}": 0.5 + mask / 40 for mask in range(16)})
    tools = Tools(started["served"], work.MCP_SETTINGS, folder / "served/attempt.jsonl")
    tools.journal.message("model", "assistant", "Two at a time.", reasoning="Pairs first.")
    tools.journal.request(model="client", input_tokens=120, output_tokens=30)
    tools.observe_many(["0011", "1100"])
    answers = {name: episode.status() for name, episode in started.items()}
    answers["score"] = started["closed"].score()
    for state in folder.glob("*/episode.jsonl"):
        state.write_text(state.read_text().replace(str(PACKAGE), "$PACKAGE"))
    return answers


def records(folder):
    def stops_on_the_second(tools):
        if any(folder.glob("co2*")) and any(folder.glob("wine*")):
            raise OSError("no power")
        work.agent(tools)

    return [
        {"file": record.path.name, "finished": record.finished, "recovery": record.recovery}
        for record in work.run_attempts(stops_on_the_second, folder)
    ]


def sweeps(folder):
    """Each sweep loses its later shards, as if killed. They are kept apart, for comparison."""
    for name, sweep in (work.SWEEPS | work.WRONG_SWEEPS).items():
        with patch("wwblab.sweeps._plan.SHARD_ROWS", 32):
            sweep(folder / name)
        shards = sorted((folder / name).glob("*.parquet"))
        (folder / f"{name}-rest").mkdir()
        for shard in shards[len(shards) // 2 :]:
            shard.rename(folder / f"{name}-rest" / shard.name)


def studies(folder):
    folder.mkdir()
    answers = {}
    for method in ("structured", "gp-effect"):
        study = Study(
            {"opt": ("O1", "O3"), "lto": (False, True), "jobs": (1, 8), "rate": (0.1, 0.5)},
            minimize=True,
            invalid=[{"opt": "O1", "jobs": 8, "rate": 0.5}],
            inactive_unless={"lto": {"opt": "O3"}},
            method=method,
            seed=7,
            response="seconds",
        )
        for mask, value in [("0000", 61.0), ("0000", 60.5), ("1100", 40.25), ("1010", 33.0)]:
            study.tell(mask, value)
        study.tell_impossible("1111")
        study.ask(2)
        for mask in ("1001", "1001", "0010"):
            study.tell_crashed(mask)
        study.save(folder / f"{method}.json")
        answers[method] = {
            "rows": json.loads(study.to_frame().to_json(orient="records")),
            "pending": study.pending,
            "next": study.ask(3),
        }
    return answers


def results_files(folder):
    def wwb(*arguments):
        command = [sys.executable, "-m", "wwblab.cli", *arguments]
        return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout

    folder.mkdir()
    wwb(*work.RUN)
    (folder / "plan.csv").write_bytes(wwb(*work.SUGGEST, *work.SUGGEST_FACTORS))


if __name__ == "__main__":
    if wwbcore.__version__ != "1.0.0":
        sys.exit(f"this is wwbcore {wwbcore.__version__}: put release 397bd06 on PYTHONPATH")
    shutil.rmtree(FIRST, ignore_errors=True)
    FIRST.mkdir()
    sweeps(FIRST / "sweeps")
    results_files(FIRST / "results")
    answers = {
        "built_in_tasks": built_in_tasks(),
        "catalog": catalog(FIRST / "catalog"),
        "episodes": episodes(FIRST / "episodes"),
        "records": records(FIRST / "records"),
        "studies": studies(FIRST / "studies"),
    }
    for name, answer in answers.items():
        (FIRST / f"{name}.answers.json").write_text(json.dumps(answer) + "\n")
    for lock in list(FIRST.rglob("*.lock")):
        lock.unlink()
