"""Take outliers and diverged runs out of a schema, before anything is fitted."""

from typing import NamedTuple

import numpy as np

from wwblab.studies.factors import Integers
from wwblab.studies.inference.divergence import diverged
from wwblab.studies.inference.outliers import gross_outliers
from wwblab.studies.inference.sample import Sample
from wwblab.studies.schema import Schema


class Screened(NamedTuple):
    schema: Schema
    """In it, the outliers are pending and the runs that diverged have failed."""
    outliers: dict[int, float]
    """Each one's place, and the value that the other runs suggest, on the analysed scale."""
    diverged: Integers


def screened(schema: Schema) -> Screened:
    """Judge the values of the first response."""
    places = np.arange(len(schema.runs))
    rows = schema.in_order(schema.valued)
    if not len(rows):
        return Screened(schema, {}, rows)
    done = schema.at(rows)
    sample = Sample.of(done, done.space.core, done.runs)
    wild = {int(rows[at]): expected for at, expected in gross_outliers(sample, done).items()}
    blown = np.setdiff1d(rows[diverged(sample, done.responses[0])], list(wild))
    schema = schema.marked(np.isin(places, blown), "failed")
    return Screened(schema.marked(np.isin(places, list(wild)), "pending"), wild, blown)
