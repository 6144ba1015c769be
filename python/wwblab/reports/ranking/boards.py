"""Who may be compared with whom: the same tasks, on the same terms."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from wwblab._text import counted, first_few
from wwblab.catalog import Catalog
from wwblab.reports.inputs.attempts import TODAY
from wwblab.reports.inputs.entrants import BoardTerms, Entrant, Flags, Suite
from wwblab.reports.inputs.notes import Notes
from wwblab.reports.ranking.seeds import SeedSpread, seed_spread


@dataclass(eq=False)
class Board:
    """Entrants side by side, each cut down to ``tasks``."""

    title: str
    entrants: list[Entrant]
    tasks: Flags
    shared: Flags
    """The tasks on which every entrant met the same table. Only they decide who is ahead."""
    spreads: dict[Entrant, SeedSpread] = field(default_factory=dict)
    """Filled by `measure_seeds`, once every entrant has joined."""

    @property
    def terms(self) -> BoardTerms:
        return self.entrants[0].terms

    @property
    def budget(self) -> float:
        return self.terms.budget

    @property
    def suite(self) -> Suite:
        return self.entrants[0].suite

    @property
    def tracks(self) -> dict[str, Flags]:
        return {name: on for name, on in self.suite.tracks.items() if np.any(on & self.tasks)}

    @property
    def exhausted(self) -> int:
        """How many of the tasks are so small that the budget buys every cell."""
        sizes = self.suite.n_factors
        small = [d for d in range(1, sizes.max() + 1) if self.terms.runs(d) >= 2**d - 2]
        return sum(int(np.count_nonzero(self.tasks & (sizes == d))) for d in small)

    def describe(self, tracks: Iterable[str], tasks: Flags) -> str:
        """Name some of the board's tasks, and every one of its terms but the budget."""
        first, terms, names = self.entrants[0], self.terms, " + ".join(tracks)
        parts = [f"track {names}" if first.references else names]
        parts.append(counted(int(np.count_nonzero(tasks)), "task"))
        if terms.noise:
            parts.append(f"noise {terms.noise:g}")
        if terms.evidence:
            parts.append(f"fixed evidence from {terms.evidence}")
        if terms.scorer != TODAY:
            parts.append(f"scorer {terms.scorer}")
        if first.edition > 0:
            parts.append("other reference")
        return ", ".join(parts)

    def measure_seeds(self, catalog: Catalog, notes: Notes) -> None:
        self.spreads = {entrant: seed_spread(entrant, catalog, notes) for entrant in self.entrants}


def form_boards(entrants: list[Entrant], notes: Notes) -> list[Board]:
    """Put entrants on boards, and note every result that this leaves out."""
    groups: dict[tuple[Suite, BoardTerms, int], list[Entrant]] = defaultdict(list)
    for entrant in sorted(entrants, key=lambda entrant: entrant.budget):
        groups[entrant.suite, entrant.terms, entrant.edition].append(entrant)
    boards = [board for group in groups.values() for board in _boards_of(group)]
    seen: Counter[str] = Counter()
    for board in boards:
        board.title = (
            f"Budget {board.terms.budget_text}, {board.describe(board.tracks, board.tasks)}"
        )
        seen[board.title] += 1
        if seen[board.title] > 1:
            board.title += f" ({seen[board.title]})"
    for entrant in entrants:
        _note_left_out(entrant, boards, notes)
    _note_divisions(boards, notes)
    for board in boards:
        board.entrants = [entrant.on(board.tasks) for entrant in board.entrants]
    return boards


def name_tasks(suite: Suite, tasks: Flags) -> str:
    """Return, say, ``"2 tasks (glass, wine)"``."""
    numbers = np.flatnonzero(tasks)
    names = first_few(numbers, spell=lambda number: suite.describe([number])["task"].item())
    return f"{counted(len(numbers), 'task')} ({names})"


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
            board.tasks, board.shared = board.tasks | more.tasks, board.shared | more.shared
    return first


def _members(boards: list[Board]) -> list[set[Entrant]]:
    return [set(board.entrants) for board in boards]


def _gather(group: list[Entrant], track: Flags) -> list[Board]:
    """Let each entrant, the widest first, join the first board with which it shares a table."""
    boards: list[Board] = []
    for entrant in sorted(group, key=lambda entrant: -np.count_nonzero(entrant.covered & track)):
        own = entrant.covered & track
        for board in boards:
            shared = board.shared & own
            for task, reference in entrant.references.items():
                shared[task] &= reference == board.entrants[0].references.get(task)
            if shared.any():
                board.entrants.append(entrant)
                board.tasks, board.shared = board.tasks & own, shared
                break
        else:
            if own.any():
                boards.append(Board("", [entrant], own, own))
    return boards


def _note_left_out(entrant: Entrant, boards: list[Board], notes: Notes) -> None:
    lost = entrant.covered.copy()
    own = [board for board in boards if entrant in board.entrants]
    for board in own:
        lost &= ~board.tasks
    if lost.any():
        rivals = (other for board in own for other in board.entrants)
        lacking = {other.contestant: 0 for other in rivals if np.any(lost & ~other.covered)}
        notes.add(
            "left out",
            entrant.subject,
            f"{name_tasks(entrant.suite, lost)}, for lack of results from "
            f"{first_few(list(lacking))}",
        )


def _note_divisions(boards: list[Board], notes: Notes) -> None:
    """Say why results at one budget stand on several boards."""
    by_budget: dict[str, list[Board]] = defaultdict(list)
    for board in boards:
        by_budget[board.terms.budget_text].append(board)
    for budget, group in by_budget.items():
        entrants = [entrant for board in group for entrant in board.entrants]
        pairs = {pair for entrant in entrants for pair in entrant.references.items()}
        tables = Counter(task for task, _ in pairs)
        subject = f"budget {budget}"
        if len(scorers := sorted({entrant.scorer for entrant in entrants})) > 1:
            reason = f"results of different scorers ({', '.join(scorers)}) are on separate boards"
            notes.add("mixed", subject, reason)
        if len(noises := sorted({board.terms.noise for board in group})) > 1:
            levels = ", ".join(f"{noise:g}" for noise in noises)
            reason = f"results with different noise ({levels}) are on separate boards"
            notes.add("mixed", subject, reason)
        if len({board.terms.evidence for board in group}) > 1:
            reason = "attempts on fixed evidence stand on a separate board for each source of it"
            notes.add("mixed", subject, reason)
        if doubled := [task for task, count in tables.items() if count > 1]:
            suite = next(entrant.suite for entrant in entrants if entrant.references)
            names = name_tasks(suite, suite.flags(doubled))
            reason = f"the references differ on {names}; no rank or Elo compares across them"
            notes.add("mixed", subject, reason)
        if len({board.suite for board in group}) > 1 or _disjoint(group):
            reason = "not all contestants ran the same tasks, so there are several boards"
            notes.add("mixed", subject, reason)


def _disjoint(boards: list[Board]) -> bool:
    return any(not np.any(board.tasks & boards[0].tasks) for board in boards)
