"""The loop of ``wwb run``: choose a run, make it, append it to the results file."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from wwblab._files import write_text
from wwblab._runner import run_jobs
from wwblab.studies.analysis import Analysis, analysis_of
from wwblab.studies.factors import Codes, NamedFactor, NamedSpace, describe
from wwblab.studies.reading.results import TELLS_STATUS, Results, read_results
from wwblab.studies.reading.stated import Stated
from wwblab.studies.running.command import Command, Outcome, variable_name
from wwblab.studies.running.resume import sheet_to_continue, study_of
from wwblab.studies.running.rows import RowLayout, format_rows
from wwblab.studies.spelling import tidy


def automate(
    arguments: Sequence[str],
    factors: Sequence[NamedFactor],
    budget: int,
    path: Path,
    *,
    response: str,
    jobs: int,
    timeout: float | None,
    pattern: str | None,
    report: Callable[[str], object],
    method: str,
    seed: int,
    **options: Any,
) -> Analysis:
    """Start as many runs as the file at ``path`` is short of ``budget`` values, then analyse it.

    A run that fails is recorded as such, and is tried again by the next call.
    """
    space = NamedSpace.of(factors)
    _check_names(space, response, path)
    command = Command(arguments, space, response, timeout, pattern)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path.with_name(f".{path.name}.lock")).acquire(timeout=0)
    except Timeout:
        raise ValueError(f"another wwb run is writing {path}") from None
    with lock:
        results = _read(path, space, response, options)
        study, layout = study_of(results.schema, method, seed), RowLayout(results)
        study._trials.pending.clear()  # Rows that wait for a value are ours to run.
        measured, failures = int(results.schema.done.sum()), 0
        writing = threading.Lock()
        if measured:
            report(f"{path} already holds {measured} of {budget} values")

        def next_runs(count: int) -> Iterator[tuple[Codes, Codes]]:
            for _ in range(count):
                if not (batch := study._next(1, persist=True)):
                    report("no combination is left to run")
                    return
                yield batch[0].run, batch[0].run

        def work(run: Codes) -> Outcome:
            # Written here, since `keep` may have to wait while the next run is being chosen.
            outcome = command(run)
            if outcome.value is not None or not command.stopped:
                with writing:
                    _append(path, results, layout.row(space.setting(run)), outcome.cell)
            return outcome

        def keep(run: Codes, outcome: Outcome) -> None:
            nonlocal measured, failures
            if outcome.value is not None:
                measured += 1
                study.tell(space.setting(run), outcome.value)
            elif outcome.cell == "impossible":
                study.tell_impossible(space.setting(run))
            else:
                failures += 1  # It stays pending, so that this call does not repeat it.
            line = f"[{measured}/{budget}] {describe(space.setting(run))} -> {outcome.cell}"
            report(f"{line} ({outcome.reason})" if outcome.reason else line)

        with command.supervised():
            run_jobs(work, next_runs(budget - measured), keep, workers=jobs)
        if failures:
            report(f"{failures} of the runs failed; the same command tries them again")
        results = _read(path, space, response, options)
        return analysis_of(replace(results.schema, planned=True), method, seed)


def _check_names(space: NamedSpace, response: str, path: Path) -> None:
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        raise ValueError(f"{path}: runs are appended to a text file, such as results.csv")
    owners = {variable_name("mask"): "the whole mask"}
    for name in space.names:
        variable = variable_name(name)
        # A name with no ASCII letter or digit can still reach the command as an argument.
        if variable != "WWB_" + "_" * len(name) and owners.setdefault(variable, repr(name)) != repr(
            name
        ):
            raise ValueError(f"{name!r} and {owners[variable]} would share {variable}; rename one")
    for name in (*space.names, response):
        if name != tidy(name) or not name or not name.isprintable():
            raise ValueError(f"the name {name!r} would not read back from a results file")
    if response in space.names:
        raise ValueError(f"{response!r} names both a factor and the response; pass --response")


def _read(path: Path, space: NamedSpace, response: str, options: dict[str, Any]) -> Results:
    sheet = sheet_to_continue(path, response, space.names, None, None)
    levels = {factor.name: factor for factor in space.factors}
    results = read_results(
        sheet, Stated({response: None}, factors=space.names, levels=levels, **options)
    )
    for column, name in enumerate(sheet.header):
        texts = {row[column].strip() for row in sheet.rows}
        if (
            results.schema.ignored.get(name, TELLS_STATUS) != TELLS_STATUS
            and len(texts) == 2
            and all(texts)
        ):
            raise ValueError(
                f"{path} also varies {name!r}, so its runs are of another study. "
                "Declare that factor too, or pass another --results"
            )
    return results


def _append(path: Path, results: Results, row: list[str], cell: str) -> None:
    """Add one row in a single write, and return once it is on disk."""
    sheet = results.sheet
    row[sheet.find(results.schema.responses[0].name)] = cell.replace(".", results.decimal)
    if not path.exists() or not path.stat().st_size:
        write_text(path, format_rows([sheet.header]))
    line = format_rows([row], sheet.separator).encode()
    with path.open("ab+", buffering=0) as file:
        end = file.seek(-1, os.SEEK_END) + 1
        line = line if file.read(1) in b"\r\n" else b"\n" + line
        if file.write(line) != len(line):
            file.truncate(end)  # Half a row could read as another value.
            raise OSError(f"{path}: the disk is full")
        os.fsync(file.fileno())
