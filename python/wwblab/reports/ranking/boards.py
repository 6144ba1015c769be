"""Who may be compared with whom: the same tasks, on the same terms."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from wwblab._text import counted, first_few
from wwblab.catalog import Task
from wwblab.reports._arrays import Codes, Flags
from wwblab.reports.inputs.attempts import TODAY
from wwblab.reports.inputs.entrants import BoardTerms, Entrant
from wwblab.reports.inputs.notes import Notes
from wwblab.reports.inputs.suite import Suite, SyntheticSuite
from wwblab.reports.ranking.seeds import SeedVariation, seed_half_width, seed_variation
from wwblab.reports.ranking.statistics import MAX_GROUPS, Totals

BLOCK_CELLS = 2**19
# A board with more tasks than this, which only generated tables reach, has no table per task.
MAX_LISTED_TASKS = 2000


@dataclass(eq=False)
class Board:
    """Entrants side by side."""

    entrants: list[Entrant]
    tables: Flags
    """The tables of the tasks that every entrant ran. Each entrant is cut down to them."""
    shared: Flags
    """The tables that every entrant met. Only they decide who is ahead."""
    title: str = ""
    seeds: dict[Entrant, SeedVariation] = field(default_factory=dict)
    """Filled by `measure_seeds`, once every entrant has joined."""

    @property
    def terms(self) -> BoardTerms:
        return self.entrants[0].terms

    @property
    def suite(self) -> Suite:
        return self.entrants[0].suite

    @property
    def tracks(self) -> dict[str, Flags]:
        return {name: on for name, on in self.suite.tracks.items() if np.any(on & self.tables)}

    @property
    def size(self) -> int:
        """The number of tasks."""
        return int(np.count_nonzero(self.tables & self.entrants[0].covered))

    @property
    def exhausted(self) -> int:
        """The number of tasks on which the budget measures every cell exactly."""
        own, terms = self.tables & self.entrants[0].covered, self.terms
        cells = self.suite.cells[own]
        runs = terms.budget * cells + 0.5 if terms.relative else terms.budget
        return 0 if terms.noise else int(np.count_nonzero(runs >= cells - self.suite.anchors[own]))

    @property
    def available_tasks(self) -> list[Task]:
        """The shared tables that the catalog has."""
        return self.suite.tasks(self.shared & self.suite.available)

    @property
    def unshared(self) -> Flags:
        """The tables that count in some entrant's mean, but in no comparison."""
        return self.tables & ~self.suite.of_same_tasks(self.shared)

    def describe(self, tracks: Iterable[str]) -> str:
        """Name the board's tasks, and every one of its terms but the budget."""
        terms, names = self.terms, " + ".join(tracks)
        parts = [names if isinstance(self.suite, SyntheticSuite) else f"track {names}"]
        parts.append(counted(self.size, "task"))
        if terms.noise:
            parts.append(f"noise {terms.noise:g}")
        if terms.goal != "effects":
            parts.append(f"goal {terms.goal}")
        if terms.batch > 1:
            parts.append("one shot" if terms.batch == terms.budget else f"batches of {terms.batch}")
        if terms.measure.level:
            parts.append(f"{100 * terms.measure.level:g}% intervals")
        if terms.evidence:
            parts.append(f"fixed evidence from {terms.evidence}")
        if terms.scorer != TODAY:
            parts.append(f"scorer {terms.scorer}")
        if terms.edition:
            parts.append("other reference")
        return ", ".join(parts)

    def measure_seeds(self, notes: Notes) -> None:
        self.seeds = {entrant: seed_variation(entrant, notes) for entrant in self.entrants}

    def blocks(self, among: Flags) -> Iterator[Codes]:
        """Yield the numbers of the flagged tables, a block at a time, so that memory stays flat."""
        size = max(BLOCK_CELLS // len(self.entrants), MAX_LISTED_TASKS)
        for start in range(0, len(among), size):
            if len(tables := start + np.flatnonzero(among[start : start + size])):
                yield tables

    def no_totals(self) -> Totals:
        n_sources = min(int(self.suite.sources.max()) + 1, MAX_GROUPS)
        return Totals(n_sources, int(self.suite.families.max()) + 1)

    def totals(self, entrant: Entrant, among: Flags) -> Totals:
        """Sum an entrant's score over the flagged tables."""
        suite, own, totals = self.suite, entrant.on(among), self.no_totals()
        for tables in self.blocks(among):
            totals.add(own.by_task(tables)[0], suite.sources[tables], suite.families[tables])
        return totals

    def estimate(self, entrant: Entrant, among: Flags, rng: int) -> dict[str, float]:
        """Return an entrant's mean on the flagged tables, with its 95% interval."""
        totals = self.totals(entrant, among)
        low, high = totals.interval(rng, seed_half_width(among, self.seeds[entrant]))
        return {self.terms.measure.name: totals.mean(), "low": low, "high": high}


def form_boards(entrants: list[Entrant], notes: Notes) -> list[Board]:
    """Put entrants on boards, and note every result that this leaves out."""
    groups: dict[tuple[Suite, BoardTerms], list[Entrant]] = defaultdict(list)
    for entrant in sorted(entrants, key=lambda entrant: entrant.terms.budget):
        groups[entrant.suite, entrant.terms].append(entrant)
    boards = [board for group in groups.values() for board in _boards_of(group)]
    seen: Counter[str] = Counter()
    for board in boards:
        board.title = f"Budget {board.terms.budget_text}, {board.describe(board.tracks)}"
        seen[board.title] += 1
        if seen[board.title] > 1:
            board.title += f" ({seen[board.title]})"
    for entrant in entrants:
        _note_left_out(entrant, boards, notes)
    for budget in dict.fromkeys(board.terms.budget_text for board in boards):
        for reason in _divisions([board for board in boards if board.terms.budget_text == budget]):
            notes.add("mixed", f"budget {budget}", reason)
    for board in boards:
        board.entrants = [entrant.on(board.tables) for entrant in board.entrants]
    return boards


def _boards_of(group: list[Entrant]) -> list[Board]:
    """Keep the tracks together if they have the same contestants, and apart if not.

    Otherwise a method that ran on one small track would cut every other one down to it.
    """
    by_track = [_gather(group, on) for on in group[0].suite.tracks.values() if on.any()]
    first, *others = [boards for boards in by_track if boards]
    if any(_members(boards) != _members(first) for boards in others):
        return [board for boards in by_track for board in boards]
    for boards in others:
        for board, more in zip(first, boards, strict=True):
            board.tables, board.shared = board.tables | more.tables, board.shared | more.shared
    return first


def _members(boards: list[Board]) -> list[set[Entrant]]:
    return [set(board.entrants) for board in boards]


def _gather(group: list[Entrant], track: Flags) -> list[Board]:
    """Let each entrant, the widest first, join the first board with which it shares a table."""
    boards: list[Board] = []
    for entrant in sorted(group, key=lambda entrant: -np.count_nonzero(entrant.covered & track)):
        own = entrant.covered & track
        tables = entrant.suite.of_same_tasks(own)
        if board := next((board for board in boards if np.any(board.shared & own)), None):
            board.entrants.append(entrant)
            board.tables, board.shared = board.tables & tables, board.shared & own
        elif own.any():
            boards.append(Board([entrant], tables, own))
    return boards


def _note_left_out(entrant: Entrant, boards: list[Board], notes: Notes) -> None:
    suite, lost = entrant.suite, entrant.covered.copy()
    own = [board for board in boards if entrant in board.entrants]
    for board in own:
        lost &= ~board.tables
    if lost.any():
        others = (other for board in own for other in board.entrants)
        lacking = {o.contestant for o in others if np.any(lost & ~suite.of_same_tasks(o.covered))}
        reason = f"{suite.name(lost)}, for lack of results from {first_few(sorted(lacking))}"
        notes.add("left out", entrant.subject, reason)


def _divisions(boards: list[Board]) -> Iterator[str]:
    """Say why results at one budget stand on several boards."""
    terms = [board.terms._asdict() | {"intervals": board.terms.measure.level} for board in boards]
    for term in ("scorer", "noise", "goal", "batch", "evidence", "intervals"):
        if len(values := sorted({str(own[term]) or "none" for own in terms})) > 1:
            yield f"results that differ in {term} ({', '.join(values)}) are on separate boards"
    if named := [e for b in boards for e in b.entrants if not isinstance(e.suite, SyntheticSuite)]:
        suite = named[0].suite
        met = suite.describe(np.flatnonzero(np.any([e.covered for e in named], axis=0)))
        if len(doubled := met.index[met["task"].duplicated()]):
            names = suite.name(suite.flags(doubled))
            yield f"the references differ on {names}; no rank or Elo compares across them"
    first = boards[0]
    if any(b.suite is not first.suite or not np.any(b.tables & first.tables) for b in boards):
        yield "not all contestants ran the same tasks, so there are several boards"
