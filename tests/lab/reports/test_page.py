"""The command's three outputs: the page, the terminal and JSON."""

import json
import re
import shutil

import pytest
from tests.lab.browser import check_page
from tests.lab.reports.players import entry, honest, save, tasks

import wwbcore
from wwblab.reports import report
from wwblab.reports.ranking.curves import curves
from wwblab.sweeps import Synthetic, run_sweep

pytestmark = pytest.mark.usefixtures("few_controls")

NAME = '<img src=x onerror="console.error(1)">$\\frac{$[/b]{0}\x1b[2J模'
SAID = "</pre></details><script>console.error(2)</script>{{ 7 * 7 }}"


def test_the_page_is_clean_in_a_browser_and_text_stays_text(tmp_path, play, command):
    def talker(tools):
        tools.call(SAID, json.dumps({"code": SAID + "\ud800" + "w" * 30_000}))
        honest(tools)

    for budget in (4, 8):
        runs = play(talker, budget=budget, name=NAME)
    for path in runs.glob("*.jsonl"):
        header, rest = path.read_text().split("\n", 1)
        said = {"kind": "message", "at": 0, "by": "model", "role": "assistant"}
        said |= {"content": f"I say {SAID}", "reasoning": "I think so"}
        path.write_text(f"{header}\n{json.dumps(said)}\n{rest}")
    entries = [entry("wine", 0.5, "long" * 60, budget=8), entry("co2", None, "long" * 60, budget=8)]
    save(runs / "release.json", entries)
    (runs / "<b>broken.json").write_text("[")
    run_sweep(tasks(["wine", "co2"]), ["gp-effect"], [4, 8], out=runs / "sweep")

    page = tmp_path / "new" / "report.html"
    printed = command("report", runs, "--html", page).stdout
    text = check_page(page)
    assert text.count(f"I say {SAID}") == text.count("I think so") == 4
    for expected in (
        *(NAME[:-6], "<b>broken.json", "more characters are in the record", "no valid submission"),
        *("against budget", "Design \N{MULTIPLICATION SIGN} estimator", "against tolerance"),
        *("Recovery per task", "Who did the work", "Validity cards"),
    ):
        assert expected in text
    ids = re.findall(r' id="([^"]+)"', page.read_text(encoding="utf-8"))
    assert len(ids) == len(set(ids))
    assert "[/b]{0}" in printed
    assert "\x1b" not in printed
    assert "Validity card" in printed


def test_json_has_the_frames_of_the_python_call(tmp_path, play, command):
    folder = play(honest)
    document = json.loads(command("report", folder, "--json", "--threshold", 0.01).stdout)
    assert document == report(folder, threshold=0.01).as_dict()
    keys = {"contestant", "budget", "recovery", "valid_rate", "worst", "cvar", "reliability", "elo"}
    assert all(row[key] is not None for row in document["leaderboard"] for key in keys)
    assert document["leaderboard"][0]["reliability"] == 1


def test_a_page_of_many_generated_tables_stays_small(tmp_path):
    run_sweep(Synthetic(3000, 4), ["gp-effect"], [8], out=tmp_path / "sweep")
    report(tmp_path / "sweep").write_html(tmp_path / "r.html")
    assert "too many tables to list" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert (tmp_path / "r.html").stat().st_size < 100_000


def test_a_curve_against_budget_holds_its_tasks_fixed(tmp_path):
    run_sweep(tasks(["wine", "co2"]), ["gp-effect"], [4], out=tmp_path / "a")
    run_sweep(tasks(["wine", "glass"]), ["gp-effect"], [8], out=tmp_path / "b")
    result = report(tmp_path)
    [curve] = curves(result._boards, 0)
    assert curve.title == "track four, 1 task"
    on_wine = result.tasks.query("task == 'wine'")["recovery"]
    assert curve.points["recovery"].tolist() == on_wine.tolist()


@pytest.mark.parametrize(("budgets", "headline"), [([0, 14], "Budget 0"), ([14], None)])
def test_the_headline_is_never_taken_where_every_cell_is_bought(tmp_path, budgets, headline):
    run_sweep(tasks(["wine", "co2"]), ["ridge-main"], budgets, out=tmp_path / "sweep")
    report(tmp_path).write_html(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert f"Leaderboard <span>{headline or 'Budget 14'}" in page
    assert ("recovery of the best method" in page) == bool(headline)
    assert "leads with 1.000" not in page
    assert ("no headline, since nothing is left to infer" in page) != bool(headline)


def test_a_page_to_publish_has_the_settings_and_no_secret(tmp_path, play, command):
    runs = play(honest, out="SECRET folder/runs")
    request = {
        "model": "m-1",
        "temperature": 0.25,
        "max_tokens": 77,
        "user": 31337,
        "stop": ["SECRET"],
    }
    request |= {"extra_headers": {"type": "SECRET"}, "extra_body": {"x": "SECRET", "top_k": 41}}
    events = [
        {"kind": "message", "at": 0, "by": "model", "role": "assistant", "content": "SECRET"},
        {"kind": "request", "at": 0, "model": "m-1-june", "error": "SECRET", "warning": "SECRET"},
    ]
    for path in runs.glob("*.jsonl"):
        first, rest = path.read_text().split("\n", 1)
        header = json.loads(first)
        endpoint = "https://me:SECRET@models.example/SECRET/v1?key=SECRET"
        header["settings"] |= {"endpoint": endpoint, "request": request}
        path.write_text("\n".join([*map(json.dumps, [header, *events]), rest]))
    shutil.copy(path, runs / "copy.jsonl")
    (runs / "broken.jsonl").write_text(json.dumps(header | {"SECRET": 1}) + "\n")

    page = tmp_path / "page.html"
    done = command("report", runs, "--html", page, "--no-transcripts", "--json")
    text = page.read_text(encoding="utf-8")
    assert "SECRET" not in text
    assert "31337" not in text
    for shown in ("m-1-june", "models.example", ">0.25<", ">77<", ">41<", "broken.jsonl"):
        assert shown in text
    assert f"wwbcore {wwbcore.__version__}" in text
    assert "may have spoilt a turn" in text
    assert json.loads(done.stdout)["validity"][0]["has_model"]
