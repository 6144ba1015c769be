"""Which swept results are one method's, and what the report calls each method."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import chain, count, groupby, product
from operator import attrgetter
from pathlib import Path

import numpy as np

from wwblab._text import encodable, first_few
from wwblab.reports.inputs.entrants import Entrant
from wwblab.reports.inputs.notes import Notes
from wwblab.sweeps import SweepFolder
from wwblab.sweeps.identity import SAME_EPISODE

_NAME = attrgetter("contestant")
_UNPROVEN = (
    "its folders cannot prove that they hold one method: they are taken to, since no result "
    "contradicts it"
)
# The folders that hold one method, each with its entrants.
_Method = dict[SweepFolder, list[Entrant]]


def tell_apart(read: dict[SweepFolder, list[Entrant]], notes: Notes) -> list[Entrant]:
    """Return the folders' entrants, renamed where different methods share a name."""
    by_name: dict[str, list[_Method]] = defaultdict(list)
    for folder, entrants in read.items():
        for name, group in groupby(sorted(entrants, key=_NAME), _NAME):
            own = list(group)
            if (method := next((m for m in by_name[name] if _holds(m, own)), None)) is None:
                by_name[name].append(method := {})
            method[folder] = own
    taken, renamed = {name for folder in read for name in folder.manifest.methods}, []
    for name, methods in by_name.items():
        labels = _labels(name, [next(iter(method)) for method in methods], taken)
        if len(methods) > 1:
            reason = f"{len(methods)} different methods have this name, and are shown as "
            notes.add("mixed", name, reason + first_few(labels, spell=str))
        for method, label in zip(methods, labels, strict=True):
            if sum(not folder.manifest.identities[name].proven for folder in method) > 1:
                notes.add("mixed", label, _UNPROVEN)
            renamed += [replace(one, contestant=label) for one in chain(*method.values())]
    return renamed


def _holds(method: _Method, entrants: list[Entrant]) -> bool:
    """A digest does not change when a library or this package does, but results do."""
    return all(
        a.identity
        and b.identity
        and a.identity.digest == b.identity.digest
        and not contradict(a, b)
        for a, b in product(chain(*method.values()), entrants)
    )


def _labels(name: str, folders: list[SweepFolder], taken: set[str]) -> list[str]:
    """Add each method's first folder to the name. A built-in method keeps its own name."""
    built_in = [one for one in folders if one.manifest.identities[name].built_in == name]
    counts, labels = Counter(folder.path.resolve().name for folder in folders), []
    for folder in folders:
        place, label = folder.path.resolve(), name
        if len(folders) > 1 and built_in != [folder]:
            where = encodable(Path(*place.parts[-2:]) if counts[place.name] > 1 else place.name)
            numbered = (f"{name} ({where}, {number})" for number in count(2))
            label = next(x for x in chain([f"{name} ({where})"], numbered) if x not in taken)
        taken.add(label)
        labels.append(label)
    return labels


def contradict(a: Entrant, b: Entrant) -> bool:
    """Tell whether the two hold one episode with different scores."""
    if (a.suite, a.terms) != (b.suite, b.terms) or a.terms.measure.is_time:
        return False
    common = a.covered & b.covered
    if not common.any():
        return False
    # The first seed of each task is enough to tell.
    scores = np.full((2, len(common)), np.nan)
    for own, entrant in zip(scores, (a.on(common), b.on(common)), strict=True):
        first = entrant.rows["repeat"] == 0
        own[entrant.rows["task"][first]] = entrant.rows["score"][first]
    return bool(np.any(np.abs(scores[0] - scores[1]) > SAME_EPISODE * np.fmax(scores[0], 1)))
