import csv
import json
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from tests.lab.studies.inference.schemas import cube, grid, noisy, schema_of
from tests.lab.studies.tables import EFFECTS, invoke, lines
from tests.lab.studies.views import examples
from typer.testing import CliRunner

from wwblab.cli import app
from wwblab.studies import analyze
from wwblab.studies.factors import NamedFactor
from wwblab.studies.views import export
from wwblab.studies.views.html import study_html

pytestmark = pytest.mark.usefixtures("without_model")


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_the_tables_hold_the_findings(pipeline):
    tables = pipeline.tables()
    levels = tables["levels"].set_index(["factor", "level"])
    assert levels.loc[("scaler", "standard"), "estimate"] == pytest.approx(10, abs=0.1)
    assert tables["effects"].set_index("factor").loc["k", ["from", "to"]].tolist() == [1, 50]
    best, baseline = tables["top"].iloc[0], tables["top"].iloc[-1]
    assert (best["scaler"], best["k"], best["time"]) == ("standard", 50, 4 + 2 * best["pca"])
    assert best["low"] < best["estimate"] < best["high"]
    assert best["against_baseline_estimate"] == pytest.approx(13, abs=0.2)
    assert baseline[["rank", "scaler", "time"]].tolist() == ["baseline", "none", 1]
    assert tables["tradeoffs"].iloc[-1][["scaler", "k", "time"]].tolist() == ["standard", 1, 1]
    pca = tables["ranges"].set_index("factor").loc["pca"]
    assert [pca["lowest"], pca["highest"]] == pytest.approx([0, 4], abs=0.3)
    assert tables["conditional"].equals(pipeline.conditional_effects())


def test_a_factor_may_have_the_name_of_a_column():
    factors = [NamedFactor(name) for name in ("rank", "estimate", "estimate_")]
    top = examples.shown(schema_of(noisy(cube("abc"), "9 * a")), factors).tables()["top"]
    assert list(top)[:5] == ["rank", "rank_", "estimate__", "estimate_", "estimate"]


def test_a_wide_table_is_abridged_for_print_but_whole_as_data(wide, tmp_path):
    for name in ("top.csv", "top.md"):
        wide.export(tmp_path / name)
    assert set(wide.factors) <= set(pd.read_csv(tmp_path / "top.csv"))
    assert "Differs from the first" in (tmp_path / "top.md").read_text()


def test_a_folder_gets_everything_and_no_name_leads_out_of_it(odd, tmp_path, monkeypatch):
    monkeypatch.setattr(export, "_PICTURES", (".svg",))  # Drawing is slow.
    written = odd.export(tmp_path / "out")
    assert sorted(written) == sorted(path for path in tmp_path.rglob("*") if path.is_file())
    names = {path.relative_to(tmp_path / "out").as_posix() for path in written}
    assert {"top.tex", "levels.md", "tradeoffs.svg", "2-_z_/effects.csv"} <= names
    assert r"$\frac{a}" in (tmp_path / "out" / "effects.svg").read_text()


@pytest.mark.parametrize(
    ("name", "start"), [("effects.pdf", b"%PDF"), ("tradeoffs.png", b"\x89PNG")]
)
def test_a_figure_has_the_format_of_its_name(odd, tmp_path, name, start):
    [path] = odd.export(tmp_path / name)
    assert path.read_bytes().startswith(start)


def test_a_csv_holds_no_formula_and_keeps_its_numbers(odd, tmp_path):
    for name, table in odd.tables().items():
        [path] = odd.export(tmp_path / f"{name}.csv")
        cells = [cell for row in csv.reader(path.read_text().splitlines()) for cell in row]
        for cell in cells:
            assert cell.isprintable()
            assert not cell.startswith(("=", "+", "-", "@")) or float(cell) <= 0
        figures = table.select_dtypes(float)
        pd.testing.assert_frame_equal(
            pd.read_csv(path).iloc[:, table.columns.get_indexer(list(figures))],
            figures.rename(columns={"+y\x1b]0;": "'+y ]0;"}),
        )


def test_markdown_renders_names_as_they_are(odd, tmp_path):
    [path] = odd.export(tmp_path / "levels.md")
    page = Parsed(MarkdownIt().enable(["table", "strikethrough"]).render(path.read_text()))
    assert page.tags == {"p", "table", "thead", "tbody", "tr", "th", "td", "strong"}
    assert {*examples.ODD_NAMES, "a|b", "$^$", "[31m-O2 `a`"} <= set(page.texts)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_with_no_package(odd, pipeline, wide, tmp_path):
    inputs = ""
    for stem, analysis in {"odd": odd, "pipeline": pipeline, "wide": wide}.items():
        for name in analysis.tables():
            analysis.export(tmp_path / f"{stem}-{name}.tex")
            inputs += rf"\input{{{stem}-{name}}}\clearpage"
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{inputs}\end{{document}}"
    )
    command = ["pdflatex", "-draftmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, input=b"", check=False)
    assert done.returncode == 0, done.stdout[-2000:]
    assert b"too large" not in done.stdout


def test_a_notebook_gets_text_and_one_image(odd):
    fragment = Parsed(odd._repr_html_())
    assert not fragment.tags & {"script", "style", "i"}
    assert {"img", "table"} <= fragment.tags
    assert set(examples.ODD_NAMES) <= set(fragment.texts)


@pytest.mark.parametrize("count", [0, 30])
def test_a_notebook_shows_a_study_with_or_without_runs(pipeline, count):
    texts = Parsed(study_html(pipeline.schema.at(np.arange(count)), "<i>So far.")).texts
    assert {"<i>So far.", "none, standard, robust"} <= set(texts)
    assert texts.count("done") == min(count, 10)


def test_only_ordered_levels_are_joined(pipeline):
    panels = {axes.get_title(): axes.lines[0] for axes in pipeline.figures()["levels"].axes}
    assert (panels["k"].get_linestyle(), panels["scaler"].get_linestyle()) == ("-", "None")
    assert panels["k"].get_ydata().tolist() == [row.mean for row in pipeline.level_effects["k"]]


def test_no_panel_cuts_an_interval_off():
    frame = noisy(grid(a=2, k=6), "1.5 * a", sd=1)
    frame.loc[frame["k"] == 3, "y"] -= 0.5
    panels = examples.shown(schema_of(frame)).figures()["levels"].axes
    ends = np.concatenate(
        [np.array(p.collections[0].get_segments())[..., 1].ravel() for p in panels]
    )
    for panel in panels:
        assert panel.get_ylim()[0] < ends.min() < ends.max() < panel.get_ylim()[1]


def test_the_plots_of_a_large_study_can_be_read(wide, deep):
    labels = [text.get_text() for text in wide.figures()["effects"].axes[0].get_yticklabels()]
    assert len(labels) == 20
    assert labels[:2] == ["flag_77", "flag_3"]
    figures = deep.figures()
    assert len({text.get_text() for text in figures["levels"].axes[1].get_xticklabels()}) == 32
    assert "17" in figures["effects"].axes[0].get_yticklabels()[1].get_text()


def test_the_command_exports_and_prints_one_document(write, tmp_path):
    paths = [tmp_path / "paper" / name for name in ("My-Effects.CSV", "run.1.top.md")]
    flags = [word for path in paths for word in ("--export", path)]
    done = invoke("analyze", write(lines()), "--response", "y", "--json", *flags)
    assert json.loads(done.stdout)["factors"] == list(EFFECTS)
    assert pd.read_csv(paths[0], index_col="factor")["estimate"].to_dict() == EFFECTS
    assert "| Estimate |" in paths[1].read_text()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("table.tex", "The tables are schema, importance"),
        ("stop.tex", "The tables are"),
        ("top.pdf", "The figures are importance"),
        ("top.docx", "ends in .csv"),
        ("tradeoffs.csv", "two responses"),
        ("top.csv", "overwrite the results"),
        (".", "overwrite the results"),
    ],
)
def test_a_name_that_cannot_be_written_is_refused(write, tmp_path, name, message):
    results = write(lines(), "top.csv")
    flags = ["--response", "y", "--export", str(tmp_path / name)]
    done = CliRunner().invoke(app, ["analyze", str(results), *flags])
    assert done.exit_code
    assert message in str(done.exception)
    with pytest.raises(ValueError, match=message):
        analyze(results, "y").export(tmp_path / name)
    assert list(tmp_path.iterdir()) == [results]
    assert results.read_text().splitlines() == lines()


def test_what_was_not_estimated_is_not_exported(tmp_path):
    analysis = examples.leave_one_out()
    assert "interactions" not in analysis.tables()
    with pytest.raises(ValueError, match="not estimated, since each factor was changed in one"):
        analysis.export(tmp_path / "interactions.tex")
