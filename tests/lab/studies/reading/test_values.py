"""A response's cells: numbers, units, repeats and bounds."""

import pytest
from tests.lab.studies.reading.schemas import check, read, said, table

from wwblab.studies import analyze


@pytest.mark.parametrize(
    "cell",
    [
        *["tensor({y})", "tensor({y}, device='cuda:0', grad_fn=<MeanBackward0>)", "tensor([{y}])"],
        *["np.float32({y})", "array({y}, dtype=float32)", "Array({y}, dtype=float32)", "[{y}]"],
        *["tf.Tensor({y}, shape=(), dtype=float32)", "Decimal('{y}')", "{y}*"],
        *["<tf.Tensor: shape=(), dtype=float32, numpy={y}>", "{y} +/- 0.2", "{y} [9.1, 15.2]"],
        *["{y}% (\u21911.2)", "{y} ms \xb1 0.3 ms", "${y}", "({y},)", "tensor({y}0e+00)"],
    ],
)
def test_numbers_as_programs_print_them(write, cell):
    check(read(write(table("a,b,y", '{a},{b},"' + cell + '"'))))


@pytest.mark.parametrize(
    "cell",
    [
        *["[{0}, {1}, {2}]", "[{0} {1}  {2}]", "({0}, {1}, {2})", "{0};{1};{2}", "{0} {1} {2}"],
        *["{0}, {1}, {2}", "{0},{1},{2}", "{0}|{1}|{2}", "c({0}, {1}, {2})", "{{{0},{1},{2}}}"],
        *["array([{0}, {1},\n {2}])", "[np.float64({0}), tensor({1}, device='cpu'), {2}]"],
        *["['{0}', '{1}', '{2}']", "[{0}, nan, {1}, {2}]"],
    ],
)
def test_repeats_in_one_cell(write, cell):
    lines = table("a,b,y", lambda a, b, y, **_: f'{a},{b},"{cell.format(y - 1, y, y + 1)}"')
    schema = read(write(lines))
    check(schema, runs=12)
    assert set(schema.rows) == {2, 3, 4, 5} or "\n" in cell


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        ("900 ms|1.2 s|40 \xb5s|1 min", [900e3, 1.2e6, 40, 6e7], "us"),
        ("1m 5s|59s|1h 2m|2m", [65, 59, 3720, 120], "s"),
        ("0m1.5s|1m0.0s|2m3s|0m9s", [1.5, 60, 123, 9], "s"),
        ("1:02:03|59:01|0:00:01.5|1 day, 0:00:01", [3723, 3541, 1.5, 86401], "s"),
        ("0 days 00:01:00|1-00:00:00|PT1M30S|00:00:02", [60, 86400, 90, 2], "s"),
        ("2 hrs 3 mins|1d 1.5h|1s 250ms|125:03", [7380, 91800, 1.25, 7503], "s"),
        ("1 week 1 day|PT1H30M|0:00:01,5|1m 2s", [691200, 5400, 1.5, 62], "s"),
        ("900 MB/s|1.5 GB/s|0|2 GB/s", [900, 1500, 0, 2000], "MB/s"),
        ("512 KiB|1 MiB|2 MiB|1 GiB", [512, 1024, 2048, 2**20], "KiB"),
        ("3 Seconds|2 Minutes|1.5hrs|4 sec", [3, 120, 5400, 4], "s"),
    ],
)
def test_mixed_units_become_the_smallest(write, cells, values, unit):
    lines = table("a,b,y", lambda a, b, i, **_: f'{a},{b},"{cells.split("|")[i]}"')
    [response] = read(write(lines)).responses
    assert (response.values.tolist(), response.unit) == (pytest.approx(values), unit)


@pytest.mark.parametrize(
    "cells",
    [
        *["1 s|2 s|3 s|4", "1%|2%|3%|0.04", "1|2|3|76.1/92.3", "1|2|3|4 5x", "1|2|3|[1] 4"],
        *["1 s|2 s|3 s|1-02:03", "1 s|2 s|3 s|5m 20cm", "1 s|2 s|3 s|" + "9" * 30 + "h 1s"],
    ],
)
def test_values_that_do_not_compare_are_refused(write, cells):
    with pytest.raises(ValueError, match="row 5: y is"):
        read(write(table("a,b,y", lambda a, b, i, **_: f"{a},{b},{cells.split('|')[i]}")))


@pytest.mark.parametrize("name", ["unit", "Units", "y_unit", "time_unit"])
def test_a_column_of_units(write, name):
    def row(a, b, y, i, r):
        return f"{a},{b},{y / (1, 1000)[a]},{('msec', 's')[a]}"

    check(read(write(table(f"a,b,y,{name}", row))))


def test_repeats_side_by_side(write):
    path = write([*table("a,b,y1,y2,y3", "{a},{b},{y},{y},"), "1,1,,,"])
    schema = read(path, None, replicates=["y1", "y2", "y3"])
    check(schema, runs=8)
    assert (schema.responses[0].name, said(schema)) == ("y", "No value: row 6.")


def test_means_with_their_spread(write):
    path = write(table("a,b,y,sd,runs", "{a},{b},{y} s \xb1 0.{i}1 s,2{i}0 ms,1{a}"))
    [response] = read(path, sd="sd", n="runs").responses
    assert (response.sds.tolist(), response.counts.tolist()) == (
        [200, 210, 220, 230],
        [10, 10, 11, 11],
    )
    [response] = read(path, sd="y", n="5").responses
    assert (response.sds.tolist(), set(response.counts)) == ([0.01, 0.11, 0.21, 0.31], {5})
    with pytest.raises(ValueError, match="--n y must be a whole number"):
        read(path, sd="sd", n="y")


def test_repeats_between_slashes_unless_the_name_has_them_too(write):
    check(read(write(table("a,b,y", "{a},{b},{y} / {y} / {y}"))), runs=12)
    with pytest.raises(ValueError, match="not a number"):
        read(write(table("a,b,P/R/F", "{a},{b},{y} / {y} / {y}")), "P/R/F")


def test_three_close_repeats_are_not_millions(write):
    check(
        read(
            write(
                table(
                    "a,b,y",
                    lambda a, b, **_: (
                        f"{a},{b},{' '.join(str(110 + 4 * a - b + r) for r in range(3))}"
                    ),
                )
            )
        ),
        runs=12,
    )
    check(
        read(write(table("a,b,y", lambda a, b, **_: f"{a},{b},{110 + 4 * a - b} 500 250"))),
        scale=1e6,
    )


@pytest.mark.parametrize("cell", ["600 s", ">600", "1e200"])
def test_a_time_outs_cell_is_not_read_unless_the_response_is_a_time(write, cell):
    schema = read(write([*table("a,b,y,status", "{a},{b},{y},ok"), f"1,1,{cell},timeout"]))
    check(schema)
    assert schema.responses[0].time_outs[-1] == 0


@pytest.mark.parametrize("cells", [">600,ok", "600,timeout"])
@pytest.mark.parametrize("names", [("y", "time"), ("time", "y")])
def test_a_time_out_is_the_same_in_any_response(write, names, cells):
    path = write([*table("a,b,y,time,status", "{a},{b},{y},2{i},ok"), f"1,1,3,{cells}"])
    schema = analyze(path, names).schema
    assert schema.statuses.tolist() == ["done"] * 4 + ["failed"]
    assert schema.responses[names.index("time")].time_outs[-1] == 600


def test_a_bound_in_a_second_response_that_is_no_time_is_refused(write):
    with pytest.raises(ValueError, match="row 6: z is '>9', which is not a number"):
        analyze(write([*table("a,b,y,z", "{a},{b},{y},2{i}"), "1,1,3,>9"]), ["y", "z"])
