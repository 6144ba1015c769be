import json
from dataclasses import replace
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

import wwbcore
from wwblab.catalog import discover_rules
from wwblab.catalog._equivalence import equivalent_pairs


def test_the_six_rules_and_one_more_are_found(run):
    tasks = json.loads(run("rules", "--json").stdout)["tasks"]
    found = {(name, r["rule"], r["registered"]) for name in tasks for r in tasks[name]}
    assert found == {
        ("astronaut__d6", "E is inactive while B is off", True),
        ("astronaut__d6", "F is inactive while A is off", True),
        ("concrete__d6", "E is inactive while C is off", True),
        ("concrete__d6", "F is inactive while B is off", True),
        ("scifact__d6", "C is inactive while E is on", True),
        ("wine__d6", "E is inactive while C is off", True),
        ("seeds", "C is inactive while B is off", False),
    }


def test_96_pairs_have_the_same_predictions(builtin):
    same = [
        task.prediction_hashes[off] == task.prediction_hashes[on]
        for task in builtin.values()
        for off, on in equivalent_pairs(task.n_factors, task.rules)
    ]
    assert same == [True] * 96


@given(st.lists(st.sampled_from("xxxy"), min_size=16, max_size=16))
def test_discovery_finds_exactly_the_shortest_true_rules(builtin, hashes):
    def holds(factor, when):
        pairs = equivalent_pairs(4, [wwbcore.Rule(factor, when=when)])
        return all(hashes[off] == hashes[on] for off, on in pairs)

    expected = set()
    for factor, levels in product(range(4), product((0, 1, None), repeat=4)):
        when = {guard: level for guard, level in enumerate(levels) if level is not None}
        if factor not in when and holds(factor, when):
            shorter = ({g: when[g] for g in when if g != dropped} for dropped in when)
            if not any(holds(factor, fewer) for fewer in shorter):
                expected.add(wwbcore.Rule(factor, when=when))
    task = replace(builtin["wine"], prediction_hashes=tuple(hashes))
    assert set(discover_rules(task, max_guards=3)) == expected


def test_discovery_needs_hashes_and_a_bounded_search(builtin):
    with pytest.raises(ValueError, match="no prediction hashes"):
        discover_rules(replace(builtin["wine"], prediction_hashes=None))
    with pytest.raises(ValueError, match="0 to 5 guards"):
        discover_rules(builtin["wine"], 6)
