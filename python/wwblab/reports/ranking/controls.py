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
    if board.terms.evidence or not board.agents:
        return
    if not board.available.any():
        reason = "they need the tables that the agents met: give that folder with --catalog"
        loaded.notes.add("left out", f"the controls of {board.title}", reason)
        return
    present = {entrant.identity.built_in for entrant in board.entrants}
    has_rules = any(task.rules for task in board.available_tasks)
    for name in (one for one in CONTROLS + WITH_RULES * has_rules if one not in present):
        try:
            add_control(board, name + BUILT_IN * is_taken(name, loaded))
        except ValueError as error:
            loaded.notes.add("left out", f"the control {name} of {board.title}", error)


def add_control(board: Board, label: str) -> None:
    """Sweep the built-in method that ``label`` names, on the shared tables that are at hand."""
    method = wwbcore.Method.of(label.removesuffix(BUILT_IN))
    seeds = SEEDS if buys_at_random(method) else 1
    [control] = sweep([method], board.entrants[0], board.available, seeds)
    board.entrants.append(replace(control, contestant=label))
    board.shared = board.available


def is_taken(name: str, loaded: Loaded) -> bool:
    """Tell whether, in these results, a built-in method's name stands for a user's own."""
    shown = [entrant.identity for entrant in loaded.entrants if entrant.contestant == name]
    named = (folder.manifest.identities for folder in loaded.folders.values())
    swept = shown or [identities[name] for identities in named if name in identities]
    return any(one.digest != identify(wwbcore.Method.of(name)).digest for one in swept)
