"""The benchmark's 36 task names, their tracks and their six equivalence rules."""

from pathlib import Path

FOLDER = Path(__file__).with_name("tables")
TRACKS = ("four", "paired", "added", "custom")
SIX = "__d6"

_FOUR = (
    *("banknote", "breast_diagnostic", "ionosphere", "spambase"),
    *("airfoil", "concrete", "energy_efficiency", "yacht"),
    *("dry_bean", "glass", "seeds", "wine"),
    *("co2", "elnino", "nile", "sunspots"),
    *("astronaut", "coffee", "hubble_deep_field", "rocket"),
    *("arguana", "scifact"),
)
_PAIRED = ("spambase", "concrete", "wine", "co2", "astronaut", "scifact")
_ADDED = (
    *("mitdb_100", "mitdb_101", "mitdb_102", "mitdb_103"),
    *("graph_adjnoun", "graph_dolphins", "graph_football", "graph_lesmis"),
)

# name -> (factor count, track)
TASKS = {
    **dict.fromkeys(_FOUR, (4, "four")),
    **{source + SIX: (6, "paired") for source in _PAIRED},
    **{source + SIX: (6, "added") for source in _ADDED},
}

# name -> {factor: {guard: level}}: the factor does nothing while the guard is at that level.
RULES = {
    "concrete__d6": {"E": {"C": 0}, "F": {"B": 0}},
    "wine__d6": {"E": {"C": 0}},
    "astronaut__d6": {"E": {"B": 0}, "F": {"A": 0}},
    "scifact__d6": {"C": {"E": 1}},
}


def track_of(name: str, n_factors: int) -> str:
    """Return the track of the built-in task with this name and size, or ``custom``."""
    size, track = TASKS.get(name, (0, "custom"))
    return track if size == n_factors else "custom"
