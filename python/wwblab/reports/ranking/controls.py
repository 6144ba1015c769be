"""The built-in methods that a report sweeps on the tasks and budgets of the agents."""

from dataclasses import replace

import wwbcore
from wwblab.reports.inputs.load import Loaded
from wwblab.reports.ranking.boards import Board
from wwblab.reports.ranking.replay import SEEDS, buys_at_random, sweep
from wwblab.sweeps.identity import identify

CONTROLS = ("ridge-main", "ridge-pair", "random-pair", "gp-grid", "gp-effect", "structured")
# These differ from the above only on tasks that have rules.
WITH_RULES = ("ridge-pair-equiv", "gp-effect-equiv", "structured-equiv")
# It follows the name of a control when a user's method has that name.
BUILT_IN = " (built in)"


def add_controls(board: Board, loaded: Loaded) -> None:
    """Give a board of agents that bought their own runs the controls that it lacks."""
    if board.terms.evidence or all(entrant.kind != "agent" for entrant in board.entrants):
        return
    if not board.available_tasks:
        reason = "they need the tables that the agents met: give that folder with --catalog"
        loaded.notes.add("left out", f"the controls of {board.title}", reason)
        return
    present = {entrant.identity.built_in for entrant in board.entrants if entrant.identity}
    has_rules = any(task.rules for task in board.available_tasks)
    for method in CONTROLS + WITH_RULES if has_rules else CONTROLS:
        if method in present:
            continue
        try:
            add_control(board, method + BUILT_IN if is_taken(method, loaded) else method)
        except ValueError as error:
            loaded.notes.add("left out", f"the control {method} of {board.title}", error)


def add_control(board: Board, label: str) -> None:
    """Sweep the built-in method that ``label`` names, on the shared tables that are at hand."""
    method = wwbcore.Method.of(label.removesuffix(BUILT_IN))
    seeds = SEEDS if buys_at_random(identify(method).design) else 1
    tables = board.shared & board.suite.available
    board.entrants.append(
        replace(sweep(method, board.entrants[0], tables, seeds), contestant=label)
    )
    board.shared = tables


def is_taken(name: str, loaded: Loaded) -> bool:
    """Tell whether, in these results, a built-in method's name stands for a user's own."""
    ours = identify(wwbcore.Method.of(name)).digest
    if any(
        e.contestant == name and e.identity and e.identity.digest == ours for e in loaded.entrants
    ):
        return False
    manifests = (folder.manifest for folder in loaded.folders)
    return any(name in m.methods and m.identities[name].digest != ours for m in manifests)
