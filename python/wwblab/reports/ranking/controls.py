"""The methods that a report runs itself, on the tasks and budgets of the agents."""

import wwbcore
from wwblab.catalog import Catalog, Task
from wwblab.reports.inputs.entrants import BoardTerms, Entrant, Suite
from wwblab.reports.inputs.notes import Notes
from wwblab.reports.ranking.boards import Board, name_tasks
from wwblab.reports.ranking.replay import SEEDS, buys_at_random, episodes, known_tasks
from wwblab.sweeps._identity import identify

CONTROLS = ("ridge-main", "ridge-pair", "random-pair", "gp-grid", "gp-effect", "structured")
# These differ from the above only on tasks that have rules.
WITH_RULES = ("ridge-pair-equiv", "gp-effect-equiv", "structured-equiv")
# It follows the name of a control when a user's method has that name.
OURS = " (built in)"


def add_controls(boards: list[Board], catalog: Catalog, notes: Notes) -> None:
    """Give each board of agents that bought their own runs the controls that it lacks."""
    entrants = [entrant for board in boards for entrant in board.entrants]
    borrowed = {
        e.contestant for e in entrants if e.identity and e.identity.built_in != e.contestant
    }
    for board in boards:
        if any(entrant.kind == "agent" for entrant in board.entrants) and not board.terms.evidence:
            _add_to(board, borrowed, catalog, notes)


def _add_to(board: Board, borrowed: set[str], catalog: Catalog, notes: Notes) -> None:
    """``borrowed`` are the names under which a sweep holds something else than our method."""
    tasks = known_tasks(board.entrants[0], board.shared, catalog)
    if not tasks:
        reason = "they need the tables that the agents met: give that folder with --catalog"
        notes.add("left out", f"the controls of {board.title}", reason)
        return
    present = {entrant.identity.built_in for entrant in board.entrants if entrant.identity}
    methods = list(CONTROLS)
    if any(task.rules for task in tasks.values()):
        methods += WITH_RULES
    for method in methods:
        label = method + OURS if method in borrowed else method
        try:
            if method not in present:
                board.entrants.append(run_control(method, label, board.budget, tasks, board.suite))
        except ValueError as error:
            notes.add("left out", f"the control {method} of {board.title}", error)
    for entrant in board.entrants:
        board.shared = board.shared & entrant.covered


def note_unshared(board: Board, notes: Notes) -> None:
    """Name the tasks that count in some means on the board, but in no comparison."""
    if (apart := board.tasks & ~board.shared).any():
        notes.add(
            "mixed",
            board.title,
            f"not everyone met the same reference on {name_tasks(board.suite, apart)}: rank, Elo "
            "and the normalised score use only the other tasks, as the shared recovery does",
        )


def run_control(
    method: str, label: str, budget: float, tasks: dict[int, Task], suite: Suite
) -> Entrant:
    """Run a built-in method on each task."""
    terms = BoardTerms(budget)
    rows = episodes(method, terms, tasks, SEEDS if buys_at_random(method) else 1)
    references = {number: task.digest for number, task in tasks.items()}
    identity = identify(wwbcore.Method.of(method))
    return Entrant(label, "control", terms, suite, rows, references, identity=identity)
