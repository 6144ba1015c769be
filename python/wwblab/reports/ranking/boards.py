"""Who may be compared with whom: the same tasks, on the same terms."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from wwblab._text import counted, first_few
from wwblab.catalog import Task
from wwblab.reports._arrays import Flags
from wwblab.reports.inputs.attempts import TODAY
from wwblab.reports.inputs.entrants import BoardTerms, Entrant
from wwblab.reports.inputs.notes import Notes
from wwblab.reports.inputs.suite import Suite, SyntheticSuite
from wwblab.reports.ranking.seeds import SeedVariation, seed_half_width, seed_variation
from wwblab.reports.ranking.statistics import Totals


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

    def estimate(self, totals: Totals, among: Flags, rng: int, *of: Entrant) -> dict[str, float]:
        """Return one entrant's mean, or two entrants' difference, with its 95% interval."""
        low, high = totals.interval(rng, seed_half_width(among, *(self.seeds[one] for one in of)))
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
    _note_divisions(boards, notes)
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


def _note_divisions(boards: list[Board], notes: Notes) -> None:
    """Say why results at one budget stand on several boards."""
    by_budget: dict[str, list[Board]] = defaultdict(list)
    for board in boards:
        by_budget[f"budget {board.terms.budget_text}"].append(board)
    for budget, group in by_budget.items():
        for reason in _divisions(group):
            notes.add("mixed", budget, reason)


def _divisions(boards: list[Board]) -> Iterator[str]:
    if len(scorers := sorted({board.terms.scorer for board in boards})) > 1:
        yield f"results of different scorers ({', '.join(scorers)}) are on separate boards"
    if len(noises := sorted({board.terms.noise for board in boards})) > 1:
        levels = ", ".join(f"{noise:g}" for noise in noises)
        yield f"results with different noise ({levels}) are on separate boards"
    if len({(b.terms.goal, b.terms.batch, b.terms.measure) for b in boards}) > 1:
        yield "results with different goals, batches or levels of interval are on separate boards"
    if len({board.terms.evidence for board in boards}) > 1:
        yield "attempts on fixed evidence stand on a separate board for each source of it"
    if named := [e for b in boards for e in b.entrants if not isinstance(e.suite, SyntheticSuite)]:
        suite = named[0].suite
        met = suite.describe(np.flatnonzero(np.any([e.covered for e in named], axis=0)))
        if len(doubled := met.index[met["task"].duplicated()]):
            names = suite.name(suite.flags(doubled))
            yield f"the references differ on {names}; no rank or Elo compares across them"
    first = boards[0]
    if any(b.suite is not first.suite or not np.any(b.tables & first.tables) for b in boards):
        yield "not all contestants ran the same tasks, so there are several boards"
