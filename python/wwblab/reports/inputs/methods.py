"""Which swept results are one method's, and what the report calls each method."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from wwblab._text import encodable, first_few
from wwblab.reports.inputs.entrants import Entrant
from wwblab.reports.inputs.notes import Notes
from wwblab.sweeps import SweepFolder
from wwblab.sweeps._identity import Identity
from wwblab.sweeps._resuming import SAME_EPISODE


@dataclass(eq=False)
class _Method:
    """One of the methods that go by a name, and the folders that hold it."""

    identity: Identity
    folders: list[SweepFolder] = field(default_factory=list)
    entrants: list[Entrant] = field(default_factory=list)

    def has(self, identity: Identity, entrants: list[Entrant]) -> bool:
        """A digest does not change when a library or this package does, but results do."""
        return identity.digest == self.identity.digest and not any(
            contradict(mine, theirs) for mine in self.entrants for theirs in entrants
        )


def tell_apart(read: dict[SweepFolder, list[Entrant]], notes: Notes) -> list[Entrant]:
    """Return the folders' entrants, renamed where different methods share a name."""
    by_name: dict[str, list[_Method]] = defaultdict(list)
    for folder, entrants in read.items():
        of_folder = defaultdict(list)
        for entrant in entrants:
            of_folder[entrant.contestant].append(entrant)
        for name, own in of_folder.items():
            identity = own[0].identity
            assert identity is not None
            method = next((one for one in by_name[name] if one.has(identity, own)), None)
            if method is None:
                by_name[name].append(method := _Method(identity))
            method.folders.append(folder)
            method.entrants += own
    taken, renamed = {name for folder in read for name in folder.manifest.methods}, []
    for name, methods in by_name.items():
        labels = _labels(name, methods, taken)
        if len(methods) > 1:
            reason = f"{len(methods)} different methods have this name, and are shown as "
            notes.add("mixed", name, reason + first_few(labels, spell=str))
        for method, label in zip(methods, labels, strict=True):
            _note_unproven(label, method, notes)
            renamed += [replace(entrant, contestant=label) for entrant in method.entrants]
    return renamed


def _labels(name: str, methods: list[_Method], taken: set[str]) -> list[str]:
    """Add each method's folder to the name. A built-in method keeps the name that is its own."""
    built_in = [method for method in methods if method.identity.built_in == name]
    places = [method.folders[0].path.resolve() for method in methods]
    counts, labels = Counter(place.name for place in places), []
    for method, place in zip(methods, places, strict=True):
        if len(methods) == 1 or built_in == [method]:
            labels.append(name)
            continue
        where = encodable(Path(*place.parts[-2:]) if counts[place.name] > 1 else place.name)
        label, number = f"{name} ({where})", 1
        while label in taken:
            number += 1
            label = f"{name} ({where}, {number})"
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


def _note_unproven(label: str, method: _Method, notes: Notes) -> None:
    """Version 1 kept only the text of a plug-in, which does not show what a closure holds."""
    is_own = None in (method.identity.design, method.identity.estimator)
    if is_own and sum(folder.manifest.version == 1 for folder in method.folders) > 1:
        reason = (
            "its folders are of version 1, which cannot prove that they hold one method: they are "
            "taken to, since no result contradicts it"
        )
        notes.add("mixed", label, reason)
