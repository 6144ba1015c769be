import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from rich.cells import cell_len
from tests.lab.studies.inference.schemas import cube, noisy, schema_of
from tests.lab.studies.views import examples

from wwblab.studies import analyze
from wwblab.studies.factors import NamedFactor
from wwblab.studies.schema import Response
from wwblab.studies.template import Template


def flowing(analysis, full=False):
    return " ".join(analysis.summary(full).split())


def test_the_first_ten_lines_are_enough_to_act_on(pipeline):
    lead, *rest = str(pipeline).split("\n\n")
    assert len(lead.splitlines()) <= 10
    assert re.fullmatch(
        r"accuracy: higher is better\. 72 runs of 24 settings\. "
        r"Best measured: 1[34]\.\d+ \(mean of 3\) at scaler=standard, k=50, pca=\w+ "
        r"Against the baseline: \+1[23]\.\d\d \(\S+ to \S+\)\. "
        r"Matters most \(\d\d%\): scaler=standard beats none by \S+ Then .* "
        r"No more runs are needed: every valid combination has been measured\.",
        " ".join(lead.split()),
    )
    assert rest[0] == "Pruned: row 80."
    assert len(str(pipeline).splitlines()) <= 60


def test_the_lead_starts_with_the_largest_share_even_if_that_is_unsure():
    runs = cube("AB", oven=3).eval("oven = 2 * oven + A")
    runs["y"] = 9 * runs.A + runs.B + np.take([0, 9, 8, -9, -8, 0], runs.oven) + runs.index / 99
    text = flowing(analyze(runs, "y", blocks="oven", minimize=False))
    assert re.search(r"May matter most \(9\d%\): A=1 may beat 0 .* Then \(\d+%\): B=1 beats", text)


def test_a_best_setting_that_had_the_harder_blocks_says_so():
    runs = pd.DataFrame({"tool": [*"aabbcc"], "day": [1, 2, 2, 3, 3, 4]})
    runs["seconds"] = [3, 13.1, 12, 22.1, 21, 31.1]
    assert "Best measured, allowing for day: 26.05 (mean of 2) at tool=c" in flowing(
        analyze(runs, "seconds", blocks="day")
    )


def test_the_full_summary_has_every_section(pipeline):
    text = flowing(pipeline, full=True)
    marks = [
        "share of all effects on accuracy",
        "What matters among the best settings",
        "Mean accuracy at each level",
        "Main effects on accuracy",
        "no other beats for high accuracy and low time (ms)",
        "accuracy response higher is better",
        "time response lower is better; in ms",
        "k factor 1, 5, 15, 50 (ordered)",
        "seed block 3 groups",
        "id ignored it numbers the rows",
    ]
    places = [text.index(mark) for mark in marks]
    assert places == sorted(places)


def test_the_json_has_the_schema(pipeline):
    schema = json.loads(json.dumps(pipeline.as_dict(), allow_nan=False))["schema"]
    assert {"column": "seed", "role": "block", "detail": "3 groups"} in schema["columns"]
    assert schema["set_aside"] == [{"reason": "Pruned", "rows": [80]}]


@pytest.mark.parametrize(
    ("name", "found"),
    [("wide", r"flag_77=1 beats 0 by [89]\."), ("deep", r"model=resnet-17-large beats \S+ by 9\.")],
)
def test_a_large_study_is_short_and_shows_what_matters(request, name, found):
    analysis = request.getfixturevalue(name)
    lines = str(analysis).splitlines()
    assert len(lines) <= 50
    assert lines.index("") <= 10
    assert max(map(len, lines)) <= 80
    assert re.search(found, flowing(analysis))


def test_long_and_wide_names_fit_the_terminal():
    factors = [NamedFactor("学習率 " * 9 + name, ("a" * 30, "b c " * 9)) for name in "xy"]
    analysis = examples.shown(schema_of(noisy(cube("xz"), "x")), factors)
    assert max(map(cell_len, str(analysis).splitlines())) <= 80


def test_names_send_the_terminal_no_escapes(odd):
    text = str(odd)
    assert text.replace("\n", "").isprintable()
    assert "[b]*x*_y_[/b]" in text


def test_leave_one_out_leads_with_differences_and_claims_no_more():
    text = flowing(examples.leave_one_out())
    assert "one background only, with every other factor on" in text
    assert "mixup 0 1 0.7 0.9 +0.2 " in text
    assert text.count("one factor at a time") == 1
    assert "noise was not estimated" in text
    assert "none" not in text
    assert "averaged" not in text


def test_what_blocks_hide_is_not_estimated():
    frame = noisy(cube("abc"), "5 * a").eval("day = 2 * ((a + b) % 2) + (a + c) % 2")
    text = flowing(examples.shown(schema_of(frame, ["day"])), full=True)
    assert "Interactions: not estimated, since they are confounded" in text
    assert "reverse sign: not estimated" in text


@pytest.mark.usefixtures("without_model")
@pytest.mark.parametrize(
    ("centre", "said"), [(20, "bends between"), (2.5, "could be noise"), (1e90, "+1e+90 ")]
)
def test_curvature_is_put_in_words(write, centre, said):
    rows = ["-1,-1,1", "-1,1,2", "1,-1,3", "1,1,4", *(f"0,0,{centre + d}" for d in (-0.1, 0, 0.1))]
    assert said in flowing(analyze(write(["A,B,y", *rows]), "y")).partition("Curvature")[2][:150]


def test_logarithms_come_with_ratios():
    frame = cube("ab").eval("y = 100 * 2**a * 3**b")
    response = Response("ms", frame["y"].to_numpy(float), log=True)
    analysis = examples.shown(schema_of(frame, responses=(response,)))
    np.testing.assert_allclose(analysis.tables()["effects"]["ratio"], [3, 2])
    assert "log(ms)" in str(analysis)
    assert "Best measured: 600 " in str(analysis)


def test_the_best_command_has_a_line_of_its_own(pipeline):
    words = ("train", "--scaler={scaler}", "-k", "{k}", "--pca={pca}", "a b " * 30)
    template = Template(pipeline.schema.space, words)
    analysis = replace(pipeline, schema=replace(pipeline.schema, template=template))
    assert analysis.best_command.startswith("train --scaler=standard -k 50 --pca=")
    assert analysis.best_command in str(analysis).splitlines()
    assert analysis.as_dict()["best_command"] == analysis.best_command
    assert pipeline.best_command is None


def test_without_a_direction_both_ends_are_given_and_neither_is_judged(tmp_path):
    runs = noisy(cube(["web", "rib", "fillet"], seed=2), "300 - 90 * web + 20 * rib")
    runs = runs.rename(columns={"y": "von_mises"}).eval("sag = von_mises / 7 + fillet")
    analysis = analyze(runs, ["von_mises", "sag"], baseline={"web": 0})
    lead = str(analysis).split("\n\n")[0]
    assert len(lead.splitlines()) <= 10
    assert re.match(
        r"von_mises: nothing tells the direction; pass --minimize or --maximize\. .* "
        r"Highest measured.*: 3[12]\d\S* .* at web=0, rib=1, .* "
        r"Lowest measured.*: 2[01]\d\S* .* at web=1, rib=0, .* "
        r"web=0 comes out higher than 1 by [89]",
        " ".join(lead.split()),
    )
    analysis.write_html(page := tmp_path / "page.html")
    for text in (analysis.summary(full=True), page.read_text(), analysis._repr_html_()):
        text = " ".join(re.sub(r"(?s)<style.*?</style>|<[^>]*>", " ", text).split())
        assert "Lowest measured" in text
        assert not re.findall(r"(?i)\b(best|worst|better|gains?|loss|=\S+ beats)\b", text)
    assert analysis.best_measured.value > 300
    assert "Best measured: 3" in str(analyze(runs, "von_mises", minimize=False))
