"""The runs of a study: which were asked for, with which seeds, and how each ended."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain, count, islice
from typing import NamedTuple

import numpy as np

from wwblab.studies.definition import TIMED, Definition
from wwblab.studies.factors import Codes, Pattern, Setting
from wwblab.studies.schema import Block, Response, Schema

MAX_TRIALS = 1_000_000
OPEN = ("queued", "pending")
NO_SEED = -1

Seed = int | str
"""Text only where a results file has it so."""


class Trial(NamedTuple):
    """One run of a setting with one seed. It goes by names, so it outlasts a change of factors."""

    setting: Setting
    seed: Seed = 0
    status: str = "pending"
    """A `Status`, or "queued" for one that is to be handed out first."""
    values: Mapping[str, float] = {}
    """Once it is done, those of the first response and of any others that have one."""
    id: int = 0
    owner: str = ""
    """The process that asked for it or made it. A row of a plan has none."""
    started: str = ""
    duration: float = 0.0
    timed_out: bool = False
    deaths: int = 0
    """How many workers have died while it was theirs."""
    run: Codes = ()
    """The setting's codes, from `Trials.coded`."""
    block: int = 0
    """What else shifted its value, such as the day, if a file says so."""


class Trials:
    """Trials in the order in which they ended, and those to come. Recording one takes O(1)."""

    def __init__(self, definition: Definition, seeds: Sequence[Seed] = ()) -> None:
        self.definition = definition
        self.seeds = seeds
        """Those that a new setting gets before 0, 1 and so on, since a results file has them."""
        self.finished: list[Trial] = []
        self.claims: list[Trial] = []
        """What live workers are making and, as queued, what dead ones left. No file holds them."""
        self.measured: Counter[Codes] = Counter()
        self.impossible: set[Codes] = set()
        self.finished_ids: set[int] = set()
        self.last_id = 0
        self._waiting: dict[Codes, dict[Seed, Trial]] = {}
        self._done: dict[Codes, set[Seed]] = {}

    def __iter__(self) -> Iterator[Trial]:
        claimed = {(trial.run, trial.seed) for trial in self.claims}
        waiting = (trial for trial in self.waiting if (trial.run, trial.seed) not in claimed)
        return chain(self.finished, waiting, self.claims)

    @property
    def waiting(self) -> Iterator[Trial]:
        """The trials that were queued or asked for, and have no outcome."""
        return (trial for seeds in self._waiting.values() for trial in seeds.values())

    def under(self, definition: Definition) -> "Trials":
        """Return a copy with another definition, which must have room for every trial."""
        copy = Trials(definition, self.seeds)
        try:
            for trial in (*self.finished, *self.waiting):
                copy.record(copy.coded(trial))
            copy.claims = [copy.coded(t) for t in self.claims if t.status == "pending"]
        except ValueError as error:
            raise ValueError(f"the study's runs do not fit the change: {error}") from None
        return copy

    def coded(self, trial: Trial) -> Trial:
        """Give a trial its codes, and check that it belongs to this study."""
        space, first = self.definition.space, next(iter(self.definition.responses))
        run = space.codes({**self.definition.was, **trial.setting})
        if (first in trial.values) != (trial.status == "done"):
            raise ValueError(f"a {trial.status} run has the value {trial.values.get(first)}")
        if trial.status == "done":
            space.check_measured([run])
        return trial._replace(setting=space.setting(run), run=run)

    def asked_as(self, trial: Trial) -> Trial | None:
        return self._waiting.get(trial.run, {}).get(trial.seed)

    def is_settled(self, trial: Trial) -> bool:
        """Tell whether an open trial needs no outcome any more."""
        done = trial.seed in self._done.get(trial.run, ())
        return done or trial.run in self.impossible or trial.id in self.finished_ids

    def record(self, trial: Trial) -> None:
        """Add a coded trial. It takes the place of its waiting self."""
        run, self.last_id = trial.run, max(self.last_id, trial.id)
        if trial.status in OPEN:
            if not self.is_settled(trial):
                self._waiting.setdefault(run, {})[trial.seed] = trial
            return
        self.finished.append(trial)
        self.finished_ids |= {trial.id} - {0}
        waiting = self._waiting.get(run, {})
        waiting.pop(trial.seed, None)
        if trial.status == "done":
            self._done.setdefault(run, set()).add(trial.seed)
            self.measured[run] += 1
            self.impossible.discard(run)
        elif trial.status == "impossible":
            self.impossible.add(run)
        if not waiting or run in self.impossible:
            self._waiting.pop(run, None)

    def check_room(self, added: int) -> None:
        if len(self.finished) + len(self._waiting) + added > MAX_TRIALS:
            raise ValueError(f"a study holds at most {MAX_TRIALS:,} runs")

    def answering(self, told: Iterable[Trial]) -> Iterator[Trial]:
        """Give trials that end now the seeds and the times under which they were asked for."""
        ended, taken = now(), defaultdict[Codes, set[Seed]](set)
        for trial in told:
            if trial.seed == NO_SEED:
                trial = trial._replace(seed=self._implied_seed(trial.run, taken[trial.run]))
            taken[trial.run].add(trial.seed)
            started = ((asked := self.asked_as(trial)) and asked.started) or ended
            with suppress(ValueError, TypeError):  # A spreadsheet may have respelled the time.
                spent = datetime.fromisoformat(ended) - datetime.fromisoformat(started)
                trial = trial._replace(duration=spent.total_seconds())
            yield trial._replace(started=started)

    def _implied_seed(self, run: Codes, taken: Collection[Seed]) -> Seed:
        waiting = [seed for seed in self._waiting.get(run, ()) if seed not in taken]
        if waiting or self.definition.repeats == 1:
            return next(chain(waiting, self.seeds, [0]))
        done = self._done.get(run, ())
        start = used if (used := len(done) + len(taken)) >= self.definition.repeats else 0
        return next(s for s in chain(self.seeds, count(start)) if s not in done and s not in taken)

    def lacking(self, run: Codes, more: int | None = None) -> list[Trial]:
        """Return the trials that a setting is short of its repeats, or else ``more`` of them."""
        used = {*self._done.get(run, ()), *self._waiting.get(run, ())}
        used.update(trial.seed for trial in self.claims if trial.run == run)
        wanted = max(self.definition.repeats - len(used), 0) if more is None else more
        seeds = chain(self.seeds, (seed for seed in count() if seed not in self.seeds))
        unused = islice((seed for seed in seeds if seed not in used), wanted)
        return [Trial(self.definition.space.setting(run), seed, run=run) for seed in unused]

    def due(self, fixed: Pattern, persist: bool, by_hand: bool = True) -> list[list[Trial]]:
        """Return, by setting, the trials that come before any new one: queued, then repeats.

        Unless runs are made ``by_hand``, the rows of a plan count as queued. A seed that has
        crashed twice is given up, unless ``persist``.
        """
        due: dict[Codes, list[Trial]] = defaultdict(list)
        for trial in islice(self, len(self.finished), None):
            if trial.status == "queued" or not (by_hand or trial.owner):
                due[trial.run].append(trial)
        if self.definition.repeats > 1:
            crashes = Counter((t.run, t.seed) for t in self.finished if t.status == "failed")
            for run in dict.fromkeys(chain(self._done, self._waiting)):
                due[run] += [t for t in self.lacking(run) if persist or crashes[run, t.seed] < 2]
        space, baseline = self.definition.space, self.definition.baseline_run
        return [
            due[run]
            for run in sorted(due, key=lambda run: run != baseline)
            if due[run] and run not in self.impossible and all(run[i] == x for i, x in fixed)
            if not space.invalid or space.core.allows(run)
        ]

    def schema(self) -> Schema:
        """Return the trials as a file of them would be read. They are numbered from 1."""
        trials, definition, blocks = list(self), self.definition, []
        if len({trial.seed for trial in trials if trial.status == "done"}) > 1:
            blocks.append(_block(definition.seed_name, [trial.seed for trial in trials]))
        if any(others := [trial.block for trial in trials]):
            blocks.append(_block("block", others))
        responses, least = [], definition.least_time
        limits = np.array([least(t.duration) if t.timed_out else math.nan for t in trials])
        for name, lower in definition.responses.items():
            values = np.array([trial.values.get(name, math.nan) for trial in trials])
            unit, own = definition.units.get(name, ""), limits * (name == TIMED)
            responses.append(Response(name, values, lower, unit, time_outs=own))
        return Schema(
            definition.space,
            definition.space.runs(trial.run for trial in trials),
            tuple(responses),
            np.array(["pending" if t.status in OPEN else t.status for t in trials], dtype=str),
            np.arange(1, len(trials) + 1),
            blocks=tuple(blocks),
            baseline=definition.baseline_run,
            planned=True,
            template=definition.template,
            requirements=definition.requirements,
        )


def in_order(seeds: Iterable[Seed]) -> list[Seed]:
    return sorted(set(seeds), key=lambda seed: (isinstance(seed, str), seed))


def _block(name: str, labels: Sequence[Seed]) -> Block:
    codes = {label: code for code, label in enumerate(in_order(labels))}
    return Block(name, tuple(map(str, codes)), np.array([codes[label] for label in labels]))


def now() -> str:
    return datetime.now().astimezone().isoformat(timespec="milliseconds")
