"""The figure and the LaTeX table."""

import json
import xml.etree.ElementTree as ET

import pytest
from tests.lab.reports.players import FOUR, tasks

import wwbcore
from wwblab.reports import compare, report
from wwblab.sweeps import run_sweep

NAME = "_50% & $x$ <b>"


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")
    methods = ["gp-effect", wwbcore.Method("random", "gp", name=NAME)]
    run_sweep(tasks(FOUR), methods, [4, 8], seeds=5, noise=0.1, out=folder / "noisy")
    run_sweep(tasks(FOUR), ["gp-effect"], ["50%"], out=folder / "clean")
    return folder


def test_one_command_writes_the_figure_and_the_table(rows, tmp_path, command):
    done = command("report", rows, "--figures", tmp_path, "--against", "gp-effect", "--json")
    assert "leaderboard" in json.loads(done.stdout)
    assert (tmp_path / "recovery.pdf").read_bytes().startswith(b"%PDF")
    drawn = {text.strip() for text in ET.parse(tmp_path / "recovery.svg").getroot().itertext()}
    assert {NAME, "gp-effect", "Track four, 6 tasks, noise 0.1", "50%"} <= drawn
    latex = (tmp_path / "comparisons.tex").read_text(encoding="utf-8")
    lines = [line for line in latex.splitlines() if r"\_50\% \& \$x\$ \textless{}b" in line]
    found = compare(NAME, "gp-effect", rows).summary.to_dict("records")
    assert len(lines) == 2
    for line, row in zip(lines, found, strict=True):
        assert "${low:+.3f}$ to ${high:+.3f}$ & {wins}/{draws}/{losses}".format(**row) in line
        assert f"{row['difference']:+.3f}" in line


def test_an_unknown_baseline_is_refused_before_anything_is_written(rows, tmp_path):
    with pytest.raises(ValueError, match=r"unknown contestant 'gp'.*'gp-effect'"):
        report(rows / "clean").write_figures(tmp_path, against="gp")
    assert not list(tmp_path.iterdir())
