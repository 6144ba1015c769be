"""Searches and hypercubes, whose settings follow no plan."""

import random
from collections import Counter
from contextlib import suppress
from itertools import product

import numpy as np
import pandas as pd
import pytest
from benchmarks import roles
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import qmc
from tests.lab.studies.reading.experiments import DESIGNS, experiment
from tests.lab.studies.reading.schemas import check, read, table
from tests.lab.studies.reading.test_generated import roles as roles_in

from wwblab.studies import Range
from wwblab.studies.factors import factor_of
from wwblab.studies.reading.formats.frames import sheet_from_frame
from wwblab.studies.reading.roles.search import ranked
from wwblab.studies.reading.roles.weights import WEIGHTS


def factors(write, frame):
    return read(write(frame.to_csv(index=False))).space.names


def hypercube(count, seed, **ranges):
    lows, highs = np.transpose([*ranges.values()])
    places = qmc.LatinHypercube(len(ranges), seed=seed).random(count)
    return pd.DataFrame(qmc.scale(places, lows, highs), columns=[*ranges])


@pytest.mark.parametrize("seed", range(4))
def test_outcomes_that_the_draws_predict_are_no_rivals_to_them(write, seed):
    runs = hypercube(40, seed, rib=(2, 8), web=(1, 5), fillet=(0.5, 3), heat=(300, 360))
    outcomes = (
        "mass = 3.1 * rib + 0.7 * web + 1.3\nsag = 9.7 / (rib * web)\ny = sag * heat + fillet"
    )
    assert factors(write, runs.eval(outcomes).round(4)) == [*runs]


@pytest.mark.parametrize("seed", range(4))
def test_draws_that_do_nothing_between_unround_bounds_count_among_others(write, seed):
    places = np.random.default_rng(seed).random((60, 6))
    runs = pd.DataFrame(np.pi + places * [4.3, 7.7, 13.1, 61, 2.9, 370], columns=[*"abcdeg"])
    assert factors(write, runs.eval("y = a + b * c / 9")) == [*runs]


def test_a_number_for_each_setting_does_not_stand_in_for_its_draws(write):
    runs = hypercube(24, 0, soak=(0, 9), tilt=(-3, 3)).rename_axis("config").reset_index()
    runs = runs.merge(pd.DataFrame({"fold": range(3)}), how="cross")
    assert factors(write, runs.eval("y = soak + tilt ** 2 + fold / 7")) == ["soak", "tilt"]


@pytest.mark.parametrize("whole", [1, 100])
def test_every_component_of_a_mixture_is_a_factor(write, whole):
    shares = np.random.default_rng(0).dirichlet([2, 2, 1, 3], 30) * whole
    runs = pd.DataFrame(shares, columns=["sand", "clay", "lime", "ash"]).round(3)
    assert factors(write, runs.eval("density = 1 + sand / 7\ny = clay * lime")) == [*runs]


def test_a_range_of_huge_numbers_is_not_of_whole_ones(write):
    runs = 10 ** hypercube(30, 0, doping=(17, 19), oxide=(0, 1))
    schema = read(write(runs.eval("y = log(doping) / oxide").to_csv(index=False)))
    assert [(factor.log, factor.integer) for factor in schema.space.factors] == [(True, False)] * 2


def test_what_describes_a_data_set_is_no_factor(write):
    def row(a, b, y, i, r):
        return f"{a},{b},set{'abc'[r]},{(500, 8000, 1000)[r]},{'xyx'[r]},{y}"

    check(read(write(table("a,b,instance,size,family,y", row, 3))), runs=12, blocks=["instance"])


@pytest.mark.parametrize("seed", range(12))
def test_the_climb_ends_at_the_best_of_all_sets(seed):
    frame = experiment(DESIGNS[seed % 4], np.random.default_rng(seed)).frame
    found = roles.candidates_of(sheet_from_frame(frame), "score")
    every = [found.settled | each for each in product((False, True), repeat=len(found.columns))]
    every = [each for each in every if not found.is_redundant(each)]
    scores = [sum(WEIGHTS[name] * x for name, x in found.terms(each).items()) for each in every]
    sets, odds = ranked(found, WEIGHTS)
    assert (sets[0].tolist(), odds[0]) == (every[np.argmax(scores)].tolist(), max(scores))


def test_the_files_that_were_set_aside_are_read_as_well_as_the_manual_says(tmp_path):
    labels = [label for label in roles.labelled(tmp_path) if label["set_aside"]]
    counts = Counter(roles.verdict(label)[0] for label in labels)
    assert counts["Wrong factors"] <= 16
    assert counts["Refused"] <= 59


def odd_table(rng):
    """Numbers of any size and shape, with gaps, ties and copies."""
    count = rng.integers(8, 40)
    columns = {"y": rng.choice([0, 1, 1]) * rng.normal(size=count)}
    for name in rng.permutation(["a", "b", "c", "lr", "sd", "loss", "task"])[: rng.integers(1, 6)]:
        shapes = [rng.random(count), rng.lognormal(0, 9, count), rng.poisson(2, count)]
        shapes += [np.repeat(rng.random(count), 2)[:count], [*columns.values()][-1].copy()]
        scale, shift = rng.choice([1, 1, -1, 1e-300, 1e90]), rng.choice([0, 0, 1e15])
        columns[name] = (shapes[rng.integers(5)] + shift) * scale
        columns[name][rng.random(count) < rng.choice([0, 0, 0.1, 0.9])] = np.nan
    return pd.DataFrame(columns).astype(object).fillna("NA")


def check_odd_table(write, seed):
    frame = odd_table(rng := np.random.default_rng(seed))
    shuffled = frame.iloc[rng.permutation(len(frame)), ::-1]
    one, other = (roles_in(write, [[*f], *f.to_numpy().tolist()], {}) for f in (frame, shuffled))
    assert one == other


@pytest.mark.filterwarnings("error")
@given(st.integers(0, 2**32))
def test_odd_numbers_are_read_or_refused_in_any_order(write, seed):
    check_odd_table(write, seed)


def test_numbers_with_many_values_are_ranges_on_their_own_scales(write):
    rng = random.Random(0)
    runs = [
        (10 ** rng.uniform(-4, -1), rng.uniform(-3, 3), rng.randint(-1, 400)) for _ in range(39)
    ]
    runs.append((0.01, -1.0, -1))  # No centre point, though that has the code -1.
    path = write(["step_size,tilt,units,y", *(f"{a},{b},{c},{rng.random()}" for a, b, c in runs)])
    schema = read(path)
    kinds = [(factor.log, factor.integer) for factor in schema.space.factors]
    assert kinds == [(True, False), (False, False), (False, True)]
    assert (schema.runs.tolist(), schema.centre.any()) == (list(map(list, runs)), False)
    narrow = read(path, levels={"tilt": factor_of("tilt", Range(0, 3))})
    assert narrow.runs[:, 1].tolist() == [b for _, b, _ in runs if b >= 0]


@pytest.mark.parametrize("name", ["sd", "se", "cost", "rank", "step"])
@pytest.mark.parametrize("levels", [None, (0.0, 0.1, 0.2)])
@pytest.mark.parametrize("seed", range(3))
def test_a_name_drops_no_setting_of_a_random_search(write, name, levels, seed):
    rng, rows = random.Random(seed), []
    for _ in range(40):
        own = rng.choice(levels) if levels else round(rng.uniform(0, 0.5), 4)
        lr, width = 10 ** rng.uniform(-4, -1), rng.choice((64, 128, 256))
        rows.append(f"{lr},{width},{own},{own + width / 500 + rng.gauss(0, 0.1)}")
    assert read(write([f"lr,width,{name},y", *rows])).space.names == ["lr", "width", name]


def test_the_spread_of_a_search_is_left_out_or_asked_about(write):
    found = []
    for rng in map(random.Random, range(20)):
        runs = [(10 ** rng.uniform(-4, -1), rng.lognormvariate(-3, 0.4)) for _ in range(40)]
        with suppress(ValueError):
            found.append(read(write(["lr,sd,y", *(f"{a},{b},{rng.random()}" for a, b in runs)])))
    assert len(found) >= 16
    assert all(schema.space.names == ["lr"] for schema in found)


@pytest.mark.filterwarnings("error")
def test_a_value_near_the_largest_float_raises_no_warning(write):
    rows = ["a,z,y", "0,0.137,1", "1,1e308,5", "0,0.291,2", "1,0.713,6"]
    assert "a" in read(write(rows)).space.names
