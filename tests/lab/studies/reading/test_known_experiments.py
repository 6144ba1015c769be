"""A known experiment gets its right roles or a refusal, in any layout and format."""

from itertools import product

import numpy as np
import pytest
from tests.lab.studies.reading.experiments import DESIGNS, WRITERS, experiment
from tests.lab.studies.reading.schemas import read

# These draw a balance or a rare middle level by chance.
UNLUCKY = [83, 184, 283, 425, 757, 1115, 1134, 1326, 1349, 1355, 1581, 3504, 3582, 4663, 20021]
SEEDS = [*range(5 * len(WRITERS)), *UNLUCKY]


def test_roles_are_right_or_refused(write):
    refusals = []
    for design, seed in product(DESIGNS, SEEDS):
        known = experiment(design, np.random.default_rng(seed))
        save = list(WRITERS.values())[seed % len(WRITERS)]
        try:
            schema = read(write(save(known.frame)), "score")
        except ValueError as error:
            refusals.append(str(error))
            continue
        assert {n.lower() for n in schema.space.names} == {n.lower() for n in known.factors}, seed
        assert {block.name.lower() for block in schema.blocks} == known.blocks, seed
        assert not schema.centre.any(), seed
        assert schema.responses[0].values == pytest.approx(known.frame["score"], rel=1e-5), seed
    assert all("Pass --factors" in refusal for refusal in refusals)
    assert len(refusals) <= len(DESIGNS) * len(SEEDS) / 20
