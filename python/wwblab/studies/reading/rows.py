"""Which rows are runs that count: not summaries, warm-ups, copies or runs that did not finish."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from wwblab.studies import spelling
from wwblab.studies.factors import Flags, Integers, Level, key_of, label
from wwblab.studies.phrases import flag, some
from wwblab.studies.reading import order, vocabulary
from wwblab.studies.reading.table import CodedColumn, CodedTable, crossed, determines
from wwblab.studies.spelling import Status

TELLS_STATUS = "it tells which runs gave a value"

_FINISHED = re.compile(
    r"(job_)?(complete(d)?|finished|done|ok|okay|success(ful)?|succeeded|terminated|valid|normal"
    r"|converged|optimal|solved|measured|keep|discard)"
)
_UNDER_WAY = re.compile(
    r"running|pending|queued|waiting|scheduled|staged|candidate|paused|new|in[_ -]progress|todo"
    r"|started|submitted|suspended"
)
_EXIT_CODES = re.compile(r"([\d\s.,:\[\]-]|None)+")
_CODE = re.compile(r"[0-9]{1,20}(\.0+)?")
_SUMMARY = re.compile(r"(.+)_(mean|median|stddev|cv|min|max|BigO|RMS)")
_WARM_UP = re.compile(r"(workload|overhead)?[ _-]?(warm[ _-]?ups?|burn[ _-]?in)[ _#-]{0,2}\d*")
_MEASURED = re.compile(
    r".*(measur|actual|steady|timed|bench|result|sample).*|(run|main|real|hot|test)[ _]?\d*"
)
_PHASE = re.compile(r"(\w+_)?(phase|stage|kind|run_type|iter|iteration|run|rep|trial|pass)|type")
_BESIDE_WARM_UP = re.compile(r"(workload|overhead)?(pilot|jitting)")  # As in BenchmarkDotNet.


def keep_where(table: CodedTable, where: Mapping[str, Sequence[Level]]) -> None:
    """Keep the rows that hold one of the given values in each of the given columns."""
    for name, values in where.items():
        column, kept = table[name], np.zeros(len(table.lines), dtype=bool)
        for value in values:
            text = "" if value is None and "None" not in column.texts else str(value)
            forms: list[Callable[[str], object]] = [str, lambda t: str(key_of(t)).casefold()]
            found = (column.each(lambda t: form(t) == form(text)) for form in forms)  # noqa: B023
            if (hit := next((hit for hit in found if hit.any()), None)) is None:
                raise ValueError(
                    f"{table.source}: {column.name} is never {text!r} in the rows that are kept; "
                    f"it holds {some(sorted(column.texts))}"
                )
            kept |= hit
        listed = " or ".join(map(label, values))
        table.notes.append(
            f"Kept the {kept.sum():,} of {len(kept):,} rows where {column.name} is {listed}."
        )
        table.keep(kept)


def drop_non_runs(table: CodedTable, spared: Collection[str]) -> None:
    """Set aside warm-up rows, and the means and spreads that a tool writes among its runs."""
    for index in range(len(table.columns)):
        column = table.columns[index]
        if column.name in spared or column.marked:
            continue
        if (summaries := _summaries(column)) is not None:
            table.keep(~summaries, "Summaries of other rows, so not counted")
        elif (warm := _warm_ups(column)) is not None:
            table.keep(~warm, f"Warm-up runs by {column.name}, so not counted")


def _summaries(column: CodedColumn) -> Flags | None:
    """Find Google Benchmark's aggregates, and the totals of groups."""
    texts = set(column.texts)
    if vocabulary.is_counter(column.name) or vocabulary.is_block(column.name):
        totals = {t for t in texts if re.fullmatch(r"(?i)mean|avg|average|std|sd|median|total", t)}
        return column.each(totals.__contains__) if totals and totals != texts else None
    if vocabulary.words(column.name) not in ("name", "benchmark"):
        return None
    found = {text: match for text in texts if (match := _SUMMARY.fullmatch(text))}
    if not any(match[2] in ("mean", "BigO") for match in found.values()):
        return None
    if len(found) == len(texts):  # Only the aggregates were reported, so the means are the runs.
        return column.each(lambda text: found[text][2] != "mean")
    extra = {text for text, m in found.items() if m[1] in texts or m[2] in ("BigO", "RMS")}
    return column.each(extra.__contains__) if extra else None


def _warm_ups(column: CodedColumn) -> Flags | None:
    name = vocabulary.words(column.name)
    if re.fullmatch(r"(is|was|in)_warm_?up|warm_?up_(run|row|iteration)", name):
        warm = column.each(lambda text: order.switch(text) is True)
        return None if warm.all() else warm
    warming = {t for t in column.texts if t[:1] in "wWbBoO" and _WARM_UP.fullmatch(t.casefold())}
    others = [text.casefold() for text in column.texts if text not in warming] if warming else []
    # "warmup" is also the name of a learning-rate schedule.
    telling = _PHASE.fullmatch(name) or vocabulary.is_remark(column.name)
    if others and (telling or all(_MEASURED.fullmatch(t) for t in others)):
        return column.each(lambda t: t in warming or bool(_BESIDE_WARM_UP.fullmatch(t.casefold())))
    return None


def drop_copies(table: CodedTable, responses: Sequence[str]) -> None:
    """Count a row once if it is copied whole, with its id or its seed."""
    columns = [c for c in table.columns if not re.fullmatch(r"column 1|Unnamed: 0", c.name)]
    rows = len(table.lines)
    whole = crossed([column.which for column in columns], rows)
    first = np.zeros(rows, dtype=bool)
    first[np.unique(whole, return_index=True)[1]] = True
    if first.all():
        return
    others = [column for column in columns if column.name not in responses]
    varied = 2 * len(table[responses[0]].texts) > first.sum()

    def identifies(column: CodedColumn) -> bool:
        wordy = not any(map(spelling.is_number, column.texts[:5])) and len(others) > 1
        return (vocabulary.is_identity(column.name) or wordy) and len(column.texts) == first.sum()

    seeded = varied and any(vocabulary.is_seed(column.name) for column in others)
    if (len(others) > 1 and any(map(identifies, others))) or (
        seeded and determines(crossed([column.which for column in others], rows), whole)
    ):
        copies = ~first
    else:
        index = [column.which for column in table.columns if column not in columns]
        same = crossed([whole, *index], rows)
        copies = np.zeros(rows, dtype=bool)
        if index and len(set(index[0].tolist())) == same.max() + 1:
            copies = ~np.isin(np.arange(rows), np.unique(same, return_index=True)[1])
        elif varied and 2 * first.sum() <= rows:
            table.notes.append(
                "Many rows are exact duplicates, and no id tells whether they are copies. They "
                "count as repeats; if they are copies, the intervals are too narrow."
            )
    table.keep(~copies, "Exact copies of earlier rows (duplicates), so counted once")


def unfinished(
    table: CodedTable, spared: Collection[str]
) -> tuple[NDArray[np.str_], list[CodedColumn]]:
    """Return each row's status by the columns that tell it, and those columns.

    Trackers keep a crashed run's last value, or a 0, in the response.
    """
    statuses, telling = np.full(len(table.lines), "done", dtype="U10"), []
    for column in table.columns:
        if column.name not in spared and not column.marked and (said := _said(column)):
            telling.append(column)
            own = column.each(said.__getitem__, "U10")
            statuses = np.where(statuses == "done", own, statuses)
    return statuses, telling


def _said(column: CodedColumn) -> dict[str, Status] | None:
    """Return the status that each text gives, if this column tells statuses."""
    name, texts = column.name, column.texts
    if (
        len(texts) > 200
        and not vocabulary.is_exit_code(name)
        and vocabulary.finished_when(name) is None
    ):
        return None
    filled = [text for text in texts if not spelling.is_missing(text)]

    def failing(test: Callable[[str], bool]) -> dict[str, Status]:
        return {text: "failed" if text in filled_set and test(text) else "done" for text in texts}

    filled_set = set(filled)
    if vocabulary.is_exit_code(name) and all(map(_EXIT_CODES.fullmatch, filled)):
        # A program that a signal ended has the code None.
        bad = {text for text in filled if re.search(r"[1-9N]", text)}
        if len(bad) < len(filled) or "code" in name.casefold():
            return failing(bad.__contains__)
    if (good := vocabulary.finished_when(name)) is not None and filled:
        switches = set(map(order.switch, filled[:10]))
        if None not in switches and (switches != {not good} or "" in texts):
            return failing(lambda text: order.switch(text) is not good)
        if not good and len(filled) < len(texts) and not any(map(spelling.is_number, filled)):
            return failing(lambda text: not order.is_none(text))  # A message, or nothing.
    if len(filled) > 200 or not filled:
        return None
    coded = re.search(r"(status|^code|^signal)$", vocabulary.words(name))
    if coded and all(map(_CODE.fullmatch, filled)):
        good_code = _good_code(column, {float(text) for text in filled})
        return None if good_code is None else failing(lambda text: float(text) != good_code)
    said = {text: _status(text) for text in filled}
    if vocabulary.is_remark(name):  # Only a bare word counts: "error bars redone" is no failure.
        bad = {text for text in filled if spelling.status_of(spelling.folded(text)) == "failed"}
        return failing(bad.__contains__) if bad else None
    # Beside "pass", a "fail" is a verdict on a value that was measured.
    if {"pass", "passed"} & {text.casefold() for text in filled}:
        verdicts = [t for t in filled if re.fullmatch(r"(?i)(pass|fail)(ed)?", t)]
        if len(verdicts) == len(filled):
            return None
        said |= dict.fromkeys(verdicts, "done")
    known = set(said.values()) - {None}
    if not known:
        return None
    if not vocabulary.is_status(name) and (None in said.values() or "done" not in known):
        return None
    if not known & {"failed", "impossible"} and not vocabulary.is_status(name):
        return None
    if known == {"pending"} and {"new", "running"} & said.keys() and None in said.values():
        return None  # A state such as new or worn is a setting.
    unknown: Status = "failed" if "done" in known else "done"
    return {text: said[text] or unknown if text in said else "done" for text in texts}


def _good_code(column: CodedColumn, codes: set[float]) -> int | None:
    """Return the code of a run that finished. None if the numbers may be levels of a setting."""
    name = vocabulary.words(column.name)
    zeros = column.each(lambda text: bool(_CODE.fullmatch(text)) and not float(text))
    mostly_zero = 3 * zeros.sum() > 2 * len(zeros)
    if name == "signal":
        return 0 if mostly_zero and max(codes) > 1 else None
    if 200 in codes:
        return 200
    # A shell's own codes start at 124.
    least = 124 if name == "code" else 1 if mostly_zero else 3
    return 0 if zeros.any() and max(codes) >= least else None


def _status(text: str) -> Status | None:
    word = re.sub(r"^\w+(state|status)\.|^\W+", "", spelling.folded(text))
    if _FINISHED.fullmatch(word):
        return "done"
    if _UNDER_WAY.fullmatch(word):
        return "pending"
    first = re.split(r"[ :(+]", word)[0]
    status = spelling.status_of(word) or spelling.status_of(first)
    return status if status != "pending" else None


def earlier_rows(
    table: CodedTable, progress: CodedColumn, runs: Integers, decimal: str
) -> Flags | None:
    """In a log with a row for each epoch or step, find those before each run's last.

    None if the column only tells where each run ended.
    """
    steps = progress.each(lambda text: spelling.number(text, decimal) or 0.0, float)
    first, last = np.full(runs.max() + 1, np.inf), np.full(runs.max() + 1, -np.inf)
    np.minimum.at(first, runs, steps)
    np.maximum.at(last, runs, steps)
    shared = np.unique(first, return_counts=True)[1].max()
    if (first == last).mean() > 0.5 or shared < 0.7 * len(first):
        return None
    ends = f"{last.min():g}" + (f" to {last.max():g}" if np.ptp(last) else "")
    table.notes.append(
        f"Rows of one run differ by {progress.name}, so they are not repeats: each run counts at "
        f"its last {progress.name} ({ends}). To choose another, pass "
        f"{flag('where', f'{progress.name}={last.min():g}')}; to study it, name it in --factors."
    )
    return np.asarray(steps < last[runs])
