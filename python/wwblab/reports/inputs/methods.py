"""Which swept results are one method's, and what the report calls each method."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import pandas as pd

from wwblab._lists import grouped, unique
from wwblab._text import counted, first_few
from wwblab.reports.inputs.entrants import Entrant
from wwblab.reports.inputs.notes import Notes

_UNPROVEN = (
    "its folders cannot prove that they hold one method: they are taken to, since no result "
    "contradicts it"
)


def tell_apart(entrants: list[Entrant], taken: set[str], notes: Notes) -> Iterator[Entrant]:
    """Join each method's entrants over folders. Namesakes gain the name of their first folder."""
    for name, namesakes in grouped(entrants, lambda entrant: entrant.contestant).items():
        methods: list[list[Entrant]] = []
        for own in grouped(namesakes, lambda entrant: entrant.folder).values():
            if (method := next((one for one in methods if _are_one(one, own)), None)) is None:
                methods.append(method := [])
            method += own
        # The only method of a name keeps it, and so does the built-in one.
        keepers = methods, [method for method in methods if method[0].identity.built_in == name]
        labels = [
            name if [m] in keepers else unique(f"{name} ({m[0].folder})", taken) for m in methods
        ]
        if len(methods) > 1:
            reason = f"{len(methods)} different methods have this name, and are shown as "
            notes.add("mixed", name, reason + first_few(labels, spell=str))
        for method, label in zip(methods, labels, strict=True):
            if len({one.folder for one in method if not one.identity.proven}) > 1:
                notes.add("mixed", label, _UNPROVEN)
            for group in grouped(method, lambda entrant: (entrant.terms, entrant.suite)).values():
                yield _merged([replace(one, contestant=label) for one in group], notes)


def _are_one(first: list[Entrant], second: list[Entrant]) -> bool:
    """A digest does not change when a library or this package does, but results do."""
    is_alike = first[0].identity.digest == second[0].identity.digest
    return is_alike and not any(a.contradicts(b) for a, b in product(first, second))


def _merged(group: list[Entrant], notes: Notes) -> Entrant:
    if len(group) == 1:
        return group[0]
    rows = pd.concat([one.rows for one in group], join="inner", ignore_index=True)
    if (repeated := rows.duplicated(["table", "repeat"])).any():
        reason = f"{counted(repeated.sum(), 'episode')} that another folder has"
        notes.add("left out", group[0].subject, reason)
    return replace(group[0], rows=rows[~repeated])
