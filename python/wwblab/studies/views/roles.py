"""The schema as a table: what each column was taken for."""

from pathlib import PurePath

import numpy as np

from wwblab._pages import Table
from wwblab.studies.factors import NamedFactor, NamedRange
from wwblab.studies.schema import Response, Schema
from wwblab.studies.views.rounding import direction, names, shown

_MEANINGS = {
    "status": "whether a row is a finished run",
    "unit": "what the response is measured in",
    "sd": "the spread of each mean's repeats",
    "n": "how many repeats each mean has",
    "replicates": "repeats of the response, side by side",
}


def schema_table(schema: Schema) -> Table:
    """List each column's role, with its levels, its direction or why it was ignored."""
    rows = [
        *((each.name, "response", _of_response(each)) for each in schema.responses),
        *((factor.name, "factor", _of_factor(factor)) for factor in schema.space.factors),
        *((b.name, "block", f"{len(np.unique(b.codes)):,} groups") for b in schema.blocks),
        *((name, role, _MEANINGS.get(role, "")) for name, role in schema.roles.items()),
        *((n, "ignored", why) for n, why in schema.ignored.items() if n not in schema.roles),
    ]
    source = f" of {PurePath(schema.source).name}" if schema.source else ""
    return Table(f"The columns{source}.", names(["column", "role", "detail"], rows))


def _of_response(response: Response) -> str:
    parts = [direction(response)]
    if response.direction_from and response.is_directed:
        parts[0] += f" by {response.direction_from}"
    if response.unit:
        parts.append(f"in {response.unit}")
    if response.counts is not None:
        parts.append("means, with their spreads and counts")
    if response.log:
        parts.append("analysed as its logarithm")
    return "; ".join(parts)


def _of_factor(factor: NamedFactor) -> str:
    labels = list(map(shown, factor.levels))
    if isinstance(factor, NamedRange):
        kind = "whole numbers" if factor.integer else "a range"
        return f"{kind} from {' to '.join(labels)}{', on a log scale' * factor.log}"
    return ", ".join(labels) + " (ordered)" * (factor.ordered and len(labels) > 2)
