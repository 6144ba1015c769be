"""The rows of a results file as the trials of a study."""

from collections import Counter
from itertools import count

import numpy as np

from wwblab.studies.factors import Codes
from wwblab.studies.reading.results import Results
from wwblab.studies.spelling import level_key, tidy
from wwblab.studies.trials import Trial, Trials, seed_name


class Seeds:
    """A trial's seed counts from 0. In a file it has a label: those that are there come first."""

    def __init__(self, results: Results) -> None:
        sheet, schema, declared = results.sheet, results.schema, results.declaration
        taken = [*schema.space.names, *(response.name for response in schema.responses)]
        name = (declared and declared.block) or seed_name(taken)
        headings = [heading.casefold() for heading in sheet.header]
        self.column = headings.index(name.casefold()) if name.casefold() in headings else None
        texts = [] if self.column is None else [tidy(row[self.column]) for row in sheet.rows]
        self._keys = dict(zip(sheet.lines, (level_key(t or "0") for t in texts), strict=False))
        self._seen = sorted(set(self._keys.values()), key=lambda key: (isinstance(key, str), key))
        spellings = {level_key(text): text for text in texts if text}
        # A spreadsheet may have made 0.0 of a seed, which a program would not take.
        self._labels = [
            f"{key:.0f}"
            if isinstance(key, float) and key % 1 == 0 and key < 2**53
            else spellings[key]
            for key in self._seen
        ]
        self._places = {key: place for place, key in enumerate(self._seen)}
        self._fresh = (str(seed) for seed in count() if seed not in self._places)

    def of_row(self, number: int) -> int:
        return 0 if self.column is None else self._places[self._keys[number]]

    def label(self, seed: int) -> str:
        while len(self._labels) <= seed:
            self._labels.append(next(self._fresh))
        return self._labels[seed]


def trials_of(results: Results, seeds: Seeds, repeats: int) -> Trials:
    """Return every row but the centre points, with the response that steers.

    Where a file has no column of seeds, a setting's rows count up to its ``repeats``.
    """
    schema, first = results.schema, results.schema.responses[0]
    trials = Trials(schema.space, {first.name: first.minimize}, baseline=schema.baseline)
    values, blocks = first.values, _other_blocks(results, seeds)
    # Sorted, so that the order of a file's rows changes no suggestion.
    order = np.lexsort((values, *schema.runs.T[::-1]))
    counted: Counter[Codes] = Counter()
    waiting: list[Trial] = []
    for index in order[~schema.centre[order]].tolist():
        run, status = tuple(schema.runs[index].tolist()), schema.statuses[index].item()
        seed = seeds.of_row(schema.rows[index])
        if status == "done" and np.isnan(values[index]):
            status = "pending"
        if seeds.column is None and status != "failed":
            seed = min(counted[run], repeats - 1)
            counted[run] += 1
        trial = Trial(run, seed, status)
        if status == "done":
            trial = trial._replace(values=(float(values[index]),), block=blocks[index])
        (waiting if status == "pending" else trials.finished).append(trial)
    impossible = {trial.run for trial in trials.finished if trial.status == "impossible"}
    measured = {trial[:2] for trial in trials.finished if trial.status == "done"}
    # `wwb run` adds a row for a planned run, and leaves the empty one where it is.
    trials.start(
        [t for t in dict.fromkeys(waiting) if t[:2] not in measured and t.run not in impossible]
    )
    return trials


def _other_blocks(results: Results, seeds: Seeds) -> list[int]:
    """Number each row's blocks other than the seed, from 1. New runs will have the block 0."""
    schema = results.schema
    seed = None if seeds.column is None else results.sheet.header[seeds.column]
    if not (columns := [block.codes for block in schema.blocks if block.name != seed]):
        return [0] * len(schema.runs)
    return (np.unique(columns, axis=1, return_inverse=True)[1] + 1).tolist()
