"""Find the likeliest sets of settings among some candidates, by climbing from a few starts."""

from collections.abc import Iterator, Mapping

import numpy as np

from wwblab.studies.factors import Flags, Floats
from wwblab.studies.reading.roles.candidates import Candidates

_MOST_SWAPS, _RULED_OUT = 4, 100


def neighbours(candidates: Candidates, chosen: Flags, at: int) -> Iterator[Flags]:
    """Yield the sets in which one column is taken in or out, alone or for one that is like it."""
    shared, names = candidates.shared[at, :-1], candidates.names
    alike = (shared > 0.25) | names | names[at] | (chosen.sum() < 2)
    others = np.flatnonzero(alike & (chosen != chosen[at]) & ~candidates.settled)
    for other in [at, *others[np.argsort(-shared[others], kind="stable")[:_MOST_SWAPS]]]:
        yield chosen ^ np.isin(np.arange(len(chosen)), [at, other])


def ranked(candidates: Candidates, weights: Mapping[str, float]) -> tuple[Flags, Floats]:
    """Return the sets tried, as ``(sets, columns)`` with the best first, and their log-odds."""
    scores: dict[tuple[bool, ...], float] = {}

    def score(chosen: Flags) -> float:
        if (key := tuple(chosen.tolist())) not in scores:
            terms = candidates.terms(chosen).items()
            total = sum(weights.get(name, 0) * value for name, value in terms)
            scores[key] = total - _RULED_OUT * candidates.is_redundant(chosen)
        return scores[key]

    odds = candidates.clues @ [weights.get(name, 0) for name in candidates.clue_names]
    free = [at for at in np.argsort(-odds, kind="stable") if not candidates.settled[at]]
    for kind in (False, candidates.levels, ~candidates.names, candidates.names):
        chosen, before = candidates.settled | (kind & (odds > 0)), -np.inf
        while score(chosen) > before:
            before = score(chosen)
            for at in free:
                chosen = max(chosen, *neighbours(candidates, chosen, at), key=score)
    sets = sorted(scores, key=scores.__getitem__, reverse=True)
    return np.array(sets), np.array([scores[key] for key in sets])
