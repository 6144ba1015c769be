"""Who may be compared with whom: the same tasks, on the same terms."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from wwblab._lists import grouped, unique
from wwblab._text import counted, first_few
from wwblab.catalog import Task
from wwblab.reports.inputs.entrants import TODAY, BoardTerms, Entrant
from wwblab.reports.inputs.notes import Notes
from wwblab.reports.inputs.suite import Suite, SyntheticSuite
from wwblab.reports.ranking.seeds import SeedVariation, seed_half_width, seed_variation
from wwblab.reports.ranking.statistics import estimate, mean

# A board with more tasks than this, which only generated tables reach, has no table per task.
MAX_LISTED_TASKS = 2000
Item = TypeVar("Item")


@dataclass(eq=False)
class Board:
    """Entrants side by side, each cut down to the tasks that all of them ran."""

    entrants: list[Entrant]
    suite: Suite
    terms: BoardTerms
    tables: np.ndarray
    """One table of each task."""
    shared: np.ndarray
    """The tables that every entrant met. Only they decide who is ahead."""
    title: str = ""
    seeds: dict[Entrant, SeedVariation] = field(default_factory=dict)
    estimates: dict[object, tuple[float, float, float]] = field(default_factory=dict)

    @property
    def tracks(self) -> dict[str, np.ndarray]:
        return {name: on for name, on in self.suite.tracks.items() if np.any(on & self.tables)}

    @property
    def available(self) -> np.ndarray:
        """The shared tables on which a method can be swept."""
        return self.shared & self.suite.tables["available"].to_numpy()

    @property
    def available_tasks(self) -> list[Task]:
        return self.suite.tasks(self.available)

    @property
    def agents(self) -> list[Entrant]:
        return [entrant for entrant in self.entrants if entrant.kind == "agent"]

    @cached_property
    def unit(self) -> float:
        """What a draw is a tiny share of. Errors and regrets are in the tables' own units."""
        spans, measure = self.suite.tables["span"][self.shared], self.terms.measure
        return (
            1.0
            if measure.is_share or measure.is_time or not spans.any()
            else spans[spans > 0].min()
        )

    def merit(self, scores: Any) -> Any:
        """Return what to rank by, from the highest down."""
        return self.terms.measure.merit(scores) / self.unit

    def describe(self) -> str:
        """Name the board's tasks, and every one of its terms but the budget."""
        terms, tracks = self.terms, " + ".join(self.tracks)
        batch = "one shot" if terms.batch == terms.budget else f"batches of {terms.batch}"
        parts = {
            tracks if isinstance(self.suite, SyntheticSuite) else f"track {tracks}": True,
            counted(self.tables.sum(), "task"): True,
            f"noise {terms.noise:g}": terms.noise,
            f"goal {terms.goal}": terms.goal != "effects",
            batch: terms.batch > 1,
            f"{100 * (terms.measure.level or 0):g}% intervals": terms.measure.level,
            f"fixed evidence from {terms.evidence}": terms.evidence,
            f"scorer {terms.scorer}": terms.scorer != TODAY,
            "other reference": terms.edition,
        }
        return ", ".join(text for text, applies in parts.items() if applies)

    def close(self, notes: Notes) -> None:
        """Once every entrant has joined, put the best first, and learn how seeds move each."""
        self.entrants.sort(key=lambda one: (-round(self.merit(self.mean(one)), 9), one.contestant))
        self.seeds = {entrant: seed_variation(entrant, notes) for entrant in self.entrants}
        if (unshared := self.tables & ~self.shared).any():
            reason = (
                f"not everyone met the same reference on {self.suite.name(unshared)}: ranks and "
                "comparisons use only the other tasks, as the shared mean does"
            )
            notes.add("mixed", self.title, reason)

    def mean(self, entrant: Entrant) -> float:
        return mean(entrant.tasks_among(self.shared))

    def estimate(self, entrant: Entrant, among: np.ndarray, rng: int) -> dict[str, float]:
        """Return an entrant's mean on the flagged tables, with its 95% interval."""
        key = entrant, rng, np.packbits(among).tobytes()
        if key not in self.estimates:  # A board's one track and its shared tables are often all.
            of_seeds = seed_half_width(among, self.seeds[entrant])
            self.estimates[key] = estimate(entrant.tasks_among(among), rng, of_seeds)
        measure, (centre, *ends) = self.terms.measure, self.estimates[key]
        low, high = np.clip(ends, 0, 1 if measure.is_share else None)
        return {measure.name: centre, "low": low, "high": high}


def form_boards(entrants: list[Entrant], notes: Notes) -> list[Board]:
    """Put entrants on boards, and note every result that this leaves out."""
    ordered = sorted(entrants, key=lambda entrant: entrant.terms.budget)
    groups = grouped(ordered, lambda entrant: (entrant.suite, entrant.terms)).values()
    boards, titles = [board for group in groups for board in _boards_of(group, notes)], set[str]()
    for board in boards:
        board.title = unique(f"Budget {board.terms.budget_text}, {board.describe()}", titles)
    for budget, own in grouped(boards, lambda board: board.terms.budget_text).items():
        for reason in _divisions(own):
            notes.add("mixed", f"budget {budget}", reason)
    return boards


def overlapping(tables: Iterable[tuple[Item, np.ndarray]]) -> list[tuple[list[Item], np.ndarray]]:
    """Let each item join the first group with which it shares a table. Return what each shares."""
    groups: list[tuple[list[Item], np.ndarray]] = []
    for item, own in tables:
        for members, shared in groups:
            if np.any(shared & own):
                members.append(item)
                shared &= own
                break
        else:
            groups += [([item], own.copy())] if own.any() else []
    return groups


def _boards_of(group: list[Entrant], notes: Notes) -> Iterator[Board]:
    """Keep the tracks together if they have the same contestants, and apart if not.

    Otherwise a method that ran on one small track would cut every other one down to it.
    """
    suite, terms = group[0].suite, group[0].terms
    tracks = list(suite.tracks.values())
    are_alike = all(len({np.any(one.covered & on) for one in group}) == 1 for on in tracks)
    for on in [np.any(tracks, axis=0)] if are_alike else tracks:
        met = {entrant: entrant.covered & on for entrant in group}
        for members, shared in overlapping(sorted(met.items(), key=lambda one: -one[1].sum())):
            tasks = {member: suite.of_same_tasks(met[member]) for member in members}
            common = np.all(list(tasks.values()), axis=0)
            for member in members:
                if (lost := met[member] & ~common).any():
                    lacking = sorted(
                        one.contestant for one in members if np.any(lost & ~tasks[one])
                    )
                    reason = f"{suite.name(lost)}, for lack of results from {first_few(lacking)}"
                    notes.add("left out", member.subject, reason)
            cut = [member.on(common) for member in members]
            yield Board(cut, suite, terms, cut[0].covered, shared)


def _divisions(boards: list[Board]) -> Iterator[str]:
    """Say why results at one budget stand on several boards."""
    terms = [board.terms._asdict() | {"intervals": board.terms.measure.level} for board in boards]
    for term in ("scorer", "noise", "goal", "batch", "evidence", "intervals"):
        if len(values := sorted({str(own[term]) or "none" for own in terms})) > 1:
            yield f"results that differ in {term} ({', '.join(values)}) are on separate boards"
    first, tasks = boards[0], boards[0].suite.of_same_tasks(boards[0].tables)
    if any(board.suite is not first.suite or not np.any(board.tables & tasks) for board in boards):
        yield "not all contestants ran the same tasks, so there are several boards"
