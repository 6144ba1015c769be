"""The options of `wwb analyze` and of `analyze`, and a file that needs none."""

import math

import pandas as pd
import pytest
from tests.lab.studies.reading.schemas import check, read, table
from tests.lab.studies.tables import document, invoke, mains

from wwblab.studies import analyze

pytestmark = pytest.mark.usefixtures("without_model")


def estimates(found):
    return {name: effect["estimate"] for name, effect in found["main_effects"].items()}


def test_several_responses_with_their_own_directions(write):
    path = write(table("a,b,y,cost", "{a},{b},{y},{b}", 2))
    for given in (["cost"], {"cost": True}):
        schema = analyze(path, ["y", "cost"], minimize=given).schema
        assert [(r.name, r.minimize) for r in schema.responses] == [("y", False), ("cost", True)]
        assert schema.space.names == ["a", "b"]
    found = document("analyze", path, "--response", "y:max", "--response", "cost", "--minimize")
    assert (found["minimize"], estimates(found)) == (False, {"a": 4, "b": -1})


def test_where_block_log_and_baseline(write):
    path = write(table("a,b,site,y", "{a},{b},s{r},1{a}", 3))
    options = ["--where", "site=s0", "--where", "site=s2", "--block", "site", "--log"]
    found = document("analyze", path, "--response", "y", *options, "--baseline", "a=1")
    assert estimates(found) == pytest.approx({"a": math.log(1.1), "b": 0})
    assert (found["runs"], found["baseline"]["setting"]) == (8, {"a": "1", "b": "0"})
    found = analyze(pd.read_csv(path), "y", where={"site": "s1"})
    assert (mains(found), found.runs) == ({"a": 1, "b": 0}, 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"response": None}, "does not say which column was measured.*--response"),
        ({"where": {"a": 7}}, "a is never '7'"),
        ({"blocks": "y"}, "'y' cannot be both"),
        ({"blocks": "a", "factors": ["a", "b"]}, "'a' cannot be both"),
        ({"sd": "b"}, "--sd and --n go together"),
        ({"replicates": ["y"]}, "two or more columns"),
        ({"response": "b", "log": True}, "row 2: b is 0, and --log needs values above zero"),
        ({"baseline": {"a": 5}}, "'a' is '0' or '1', not 5"),
        ({"minimize": ["z"]}, "not among the responses"),
    ],
)
def test_options_that_cannot_hold_are_refused(write, options, message):
    with pytest.raises(ValueError, match=message):
        analyze(write(table("a,b,y", "{a},{b},{y}")), **{"response": "y"} | options)


def test_columns_that_could_tell_the_noise_are_pointed_out(write):
    path = write(table("a,b,y1,y2", "{a},{b},{y},{y}3"))
    assert "--replicates y1,y2" in read(path, "y1").notes[0]
    assert "--sd sd --n n" in read(write(table("a,b,y,sd,n", "{a},{b},{y},0.{i}1,5"))).notes[0]


def test_a_declared_file_needs_no_options(write, tmp_path):
    options = ["--factor", "a=high,# low", "--factor", "b=NA,3.10", "--response", "y:min"]
    header, *rows = invoke(
        "suggest", tmp_path / "new.csv", *options, "--count", 4
    ).stdout.splitlines()
    filled = [row + str(10 + 4 * ("low" in row) - ("3.10" in row)) for row in rows]
    path = write([header, *filled])
    check(schema := read(path, None))
    assert (schema.responses[0].minimize, schema.planned, schema.ignored) == (True, True, {})
    assert estimates(document("analyze", path)) == {"a": 4, "b": -1}
    assert mains(analyze(pd.read_csv(path, dtype=str, keep_default_na=False))) == {"a": 4, "b": -1}
    assert mains(analyze(path, levels={"b": ["3.10", "NA"]})) == {"a": 4, "b": 1}


@pytest.mark.parametrize(
    ("name", "lower"),
    [
        *[(name, True) for name in ("val_loss", "FID \u2193", "WallTime", "Mean [ms]", "p99_ms")],
        *[(name, True) for name in ("top1_error", "ms_per_step", "Soak (min)", "valRMSE")],
        *[(name, False) for name in ("acc", "neg_log_loss", "loss \u2191", "req_per_sec", "MB/s")],
        *[(name, False) for name in ("time_to_failure", "glossiness", "mb_s", "tokens/sec")],
        *[(name, False) for name in ("ops_sec", "tokens_sec", "MS-SSIM", "memory_efficiency")],
        *[(name, True) for name in ("train_sec", "iter_sec", "lat_95th", "rounds_to_target")],
        ("lock_free_time", True),
        *[(name, True) for name in ("score (lower is better)", "yield_loss", "smaller=better")],
        *[(name, False) for name in ("time (higher is better)", "error_free_rate", "MTBF (h)")],
        *[
            (name, True)
            for name in ("ttft", "p99", "FPR", "Makespan", "BIC", "Total compressed size")
        ],
        *[(name, True) for name in ("run_s", "gap_pct", "nfev", "episodes_to_solve", "iters")],
        *[(name, False) for name in ("img_s", "band_gap", "turbidity_removal", "wear resistance")],
        *[
            (name, False)
            for name in ("iterations_per_second", "wall_strength", "residual_strength")
        ],
        *[
            (name, False)
            for name in ("weight_loss", "battery_hours", "lifetime_hours", "gap_closed")
        ],
        *[(name, False) for name in ("time_on_page", "avg_session_duration", "Dwell time (s)")],
    ],
)
def test_the_name_gives_the_direction_unless_a_flag_does(write, name, lower):
    path = write(table(f"a,b,{name}", "{a},{b},{y}"))
    assert read(path, name).responses[0].minimize == lower
    flag = "--maximize" if lower else "--minimize"
    assert document("analyze", path, "--response", name, flag)["minimize"] != lower


def test_a_time_that_should_be_long_stays_so_with_a_unit(write):
    path = write(table("a,b,battery life,reduction", "{a},{b},{y} h,{y}1 h"))
    assert not read(path, "battery life").responses[0].minimize
    assert read(path, "reduction").responses[0].minimize


def test_minimize_speaks_for_the_first_response(write):
    path = write(table("a,b,y,z,loss", "{a},{b},{y},{i}7,0.{i}"))
    options = ["--response", "y", "--response", "z", "--response", "loss", "--minimize"]
    columns = document("analyze", path, *options)["schema"]["columns"]
    assert ["lower is better" in str(column) for column in columns[:3]] == [True, False, True]


@pytest.mark.parametrize(
    ("name", "known"),
    [
        *[(name, True) for name in ("BLEU", "macro_f1", "Tokens/s", "ROUGE-L", "Yield (%)")],
        *[(name, False) for name in ("f10", "bleu_drop", "1-auc", "failed_requests_per_sec")],
    ],
)
def test_a_usual_score_is_known_to_be_raised(write, name, known):
    [response] = read(write(table(f"a,b,{name}", "{a},{b},{y}")), name).responses
    assert (response.minimize, response.is_directed) == (False, known)
