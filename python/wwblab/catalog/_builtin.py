"""The benchmark's 36 tasks: their folder, their tracks and their six equivalence rules."""

from pathlib import Path

FOLDER = Path(__file__).with_name("tables")
TRACKS = ("four", "paired", "added", "custom")
SIX = "__d6"
_NAMES = {path.stem for path in FOLDER.glob("evaluator/references/*.json")}

# name -> {factor: {guard: level}}: the factor does nothing while the guard is at that level.
RULES = {
    "concrete__d6": {"E": {"C": 0}, "F": {"B": 0}},
    "wine__d6": {"E": {"C": 0}},
    "astronaut__d6": {"E": {"B": 0}, "F": {"A": 0}},
    "scifact__d6": {"C": {"E": 1}},
}


def size_of(name: str) -> int:
    """Return the number of factors of a built-in task."""
    return 6 if name.endswith(SIX) else 4


def track_of(name: str, n_factors: int) -> str:
    """Return the track of the built-in task with this name and size, or ``custom``."""
    if name not in _NAMES or n_factors != size_of(name):
        return "custom"
    return "four" if n_factors == 4 else "paired" if name.removesuffix(SIX) in _NAMES else "added"
