"""The methods that a report runs itself, on the tasks and budgets of the agents."""

import numpy as np

import wwbcore
from wwbcore._internal import parts_of
from wwblab.catalog import Catalog, Task
from wwblab.reports.inputs.attempts import TODAY
from wwblab.reports.inputs.entrants import Columns, Entrant, Suite, fingerprints, joined, misses
from wwblab.reports.inputs.notes import Notes
from wwblab.reports.ranking.boards import Board, name_tasks

CONTROLS = ("ridge-main", "ridge-pair", "random-pair", "gp-grid", "gp-effect", "structured")
# These differ from the above only on tasks that have rules.
WITH_RULES = ("ridge-pair-equiv", "gp-effect-equiv", "structured-equiv")
# As in the paper. Only a random design needs them.
SEEDS = 20
BOUNDS = (0.0, 1.0)


def add_controls(board: Board, catalog: Catalog, notes: Notes) -> None:
    """Give a board that has agents each control that no sweep has already put on it."""
    if all(entrant.kind != "agent" for entrant in board.entrants):
        return
    tasks = known_tasks(board.entrants[0], board.shared, catalog)
    if not tasks:
        reason = "they need the tables that the agents met: give that folder with --catalog"
        notes.add("left out", f"the controls of {board.title}", reason)
        return
    present = {entrant.contestant for entrant in board.entrants}
    methods = list(CONTROLS)
    if any(task.rules for task in tasks.values()):
        methods += WITH_RULES
    for method in methods:
        try:
            if method not in present:
                board.entrants.append(run_control(method, board.budget, tasks, board.suite))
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


def known_tasks(entrant: Entrant, among: np.ndarray, catalog: Catalog) -> dict[int, Task]:
    """Return, by number, the flagged tasks on which the entrant met the catalog's table."""
    numbers = [number for number in entrant.references if among[number]]
    names = entrant.suite.describe(np.array(numbers, dtype=int))["task"]
    return {
        number: catalog[name]
        for number, name in zip(numbers, names, strict=True)
        if name in catalog and catalog[name].digest == entrant.references[number]
    }


def run_control(method: str, budget: int, tasks: dict[int, Task], suite: Suite) -> Entrant:
    """Run a method on each task."""
    seeds = SEEDS if buys_at_random(method) else 1
    rows = joined([episodes(method, budget, *numbered, seeds) for numbered in tasks.items()])
    references = {number: task.digest for number, task in tasks.items()}
    return Entrant(method, "control", budget, TODAY, suite, rows, references)


def episodes(method: str, budget: int, number: int, task: Task, seeds: int) -> Columns:
    """Return the rows of a method's first ``seeds`` episodes on one task."""
    result = play(method, budget, task, seeds)
    assert result.purchases is not None
    return {
        "task": np.full(seeds, number, dtype=np.int32),
        "recovery": result.recovery.ravel(),
        "exact": result.exact.ravel(),
        "strict": result.strict.ravel(),
        "misses": misses(result.max_effect_error, result.range).ravel(),
        "credits": result.bought.ravel(),
        "repeat": np.arange(seeds),
        "bought": fingerprints(result.purchases[0, 0]),
    }


def play(
    method: str | wwbcore.Method, budget: int, task: Task, seeds: int = 1
) -> "wwbcore.SweepResult":
    return wwbcore.sweep(
        task.table, [method], [budget], range(seeds), BOUNDS, rules=task.rules, purchases=True
    )


def buys_at_random(method: str | wwbcore.Method) -> bool:
    """Tell whether the seed alone decides what a method buys."""
    traits = parts_of(method).design.traits
    return traits.seeded and not traits.reads_values


def is_built_in(method: str) -> bool:
    """Tell whether a method is ours. A name in a result file must never make us import a module."""
    try:
        return ":" not in method and bool(wwbcore.Method.of(method))
    except ValueError:
        return False
