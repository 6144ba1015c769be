"""Tables whose roles the cells do not settle, so that the reader asks."""

import random
from itertools import product

import pytest
from tests.lab.studies.reading.schemas import (
    check,
    levels,
    read,
    said,
    table,
)


def test_past_32_names_it_stops_until_it_is_told(write):
    assert len(levels(read(write(table("a,b,model,y", "{a},{b},m{r},{y}", 32))))["model"]) == 32
    with pytest.raises(ValueError, match=r"model has 33 values.*32 levels.*--where.*--block model"):
        read(write(table("a,b,model,y", "{a},{b},m{r},{y}", 33)))
    path = write(table("a,b,model,y", "{a},{b},m{r},{y}", 13))
    check(read(path, blocks=["model"]), runs=52, blocks=["model"])
    check(read(path, where=["model=m3", "model=M4"], factors=["a", "b"]), runs=8)
    left_out = read(path, factors=["a", "b"])
    assert [column.name for column in left_out.spare] == ["model"]
    assert "model differs between rows that count as repeats" in said(left_out)


@pytest.mark.parametrize(
    ("name", "first", "second", "response"),
    [
        ("measurement", "time", "memory", "y"),
        ("event", "cycles", "cache-misses", "y"),
        ("metric", "wall", "peak", "value"),
    ],
)
def test_different_quantities_under_each_other_are_refused(write, name, first, second, response):
    lines = table(
        f"a,b,{name},{response}", lambda a, b, y, r, **_: f"{a},{b},{(first, second)[r]},{y}", 2
    )
    with pytest.raises(ValueError, match=f"by {name}, the rows measure different things"):
        read(write(lines), response)


@pytest.mark.parametrize("name", ["metric", "key", "variable"])
def test_stacked_metrics_are_not_averaged(write, name):
    path = write(
        table(f"a,b,{name},y", lambda a, b, y, i, r: f"{a},{b},{('acc', 'loss')[r]},{y}", 2)
    )
    with pytest.raises(ValueError, match=f"measure different things.*--where {name}=acc"):
        read(path)
    check(read(path, where=[f"{name}=loss"]))


def test_round_values_that_differ_between_repeats_are_asked_about(write):
    runs = [(*run, run[0] * run[2] % 3 == 1) for run in product(range(3), range(3), range(3))]
    rows = [f"{a}0,{b}0,{(250, 500)[other]},{a + b + r / 7}" for a, b, r, other in runs]
    with pytest.raises(ValueError, match="chunk may have been chosen, or measured"):
        read(write(["a,b,chunk,y", *rows]))


def test_too_many_named_systems_are_no_repeats(write):
    pairs = product("abcdef", repeat=2)
    rows = [f"{a}{b}net,{('ours', 'theirs')[b in 'ae']},{ord(a) + ord(b) / 9}" for a, b in pairs]
    with pytest.raises(ValueError, match="Model has 36 values"):
        read(write(["Model,port,y", *rows]))


def test_a_second_objective_that_mirrors_the_response_is_asked_about(write):
    rng = random.Random(0)
    places = [rng.betavariate(0.6, 0.6) for _ in range(600)]
    rows = [f"{'uv'[i % 2]},{x},{rng.gauss(1 - x, 0.03)}" for i, x in enumerate(places)]
    with pytest.raises(ValueError, match="lateness may have been chosen, or measured"):
        read(write(["algorithm,lateness,y", *rows]))
    rows = [f"{'uv'[i % 2]},{(x := rng.random())},{rng.gauss(1 - x, 0.03)}" for i in range(600)]
    assert read(write(["algorithm,mix,y", *rows])).space.names == ["algorithm", "mix"]


def test_a_treatment_given_at_random_within_a_whole_plan_is_never_left_out(write):
    rng = random.Random(0)
    runs = [(*run, rng.choice(["greedy", "batched"])) for run in product("uvw", "pqrs", range(7))]
    rows = [f"{a},{b},{day},{policy},{rng.random()}" for a, b, day, policy in runs]
    try:
        said = read(write(["city,hour,day,policy,y", *rows])).space.names
    except ValueError as error:
        said = str(error)
    assert "policy" in said


def test_several_columns_in_doubt_are_named_with_the_likeliest_factors(write):
    path = write("left,right,y\n10,300,1.3\n20,200,2.9\n50,100,3.2\n80,50,4.7\n")
    with pytest.raises(ValueError, match=r"left, right may have been.*likeliest are --factors \w+"):
        read(path)


@pytest.mark.parametrize(
    ("rows", "name"),
    [
        ("heat,hue,y 60,red,41 70,red,55 80,tan,67 90,tan,64 100,ash,50 110,ash,31", "heat"),
        ("feed,eggs,y A,2,20 A,4,21 A,4,22 A,6,19 B,6,25 B,4,24 B,7,26 C,3,29 C,5,28", "eggs"),
    ],
)
def test_a_sweep_that_loses_or_a_count_that_wins_is_asked_about(write, rows, name):
    with pytest.raises(ValueError, match=f"{name} may have been chosen, or measured"):
        read(write(rows.split()))


def test_words_that_tell_repeats_apart_are_never_left_out_in_silence(write):
    codecs = [("brotli", "brotli", (1, 5, 9, 11)), ("zlib", "gzip", (1, 5, 9))]
    codecs += [("zlib", "deflate", (1, 5, 9)), ("lz4", "lz4", (1, 9)), ("snappy", "snappy", [""])]
    settings = [(plugin, codec, level) for plugin, codec, own in codecs for level in own]
    rows = [
        f"{data},{plugin},{codec},{level},{size * (level or 1) * (1 + i / 50)}"
        for data, size in [("alice", 0.002), ("enwik8", 1), ("xls", 0.01), ("ptt5", 0.006)]
        for i, (plugin, codec, level) in enumerate(settings)
    ]
    with pytest.raises(ValueError, match="codec may have been chosen"):
        read(write(["dataset,plugin,codec,level,y", *rows]))
