import io
import re
from itertools import product

import pandas as pd
import pytest
from tests.lab.browser import check_page
from tests.lab.studies.tables import invoke, lines

from wwblab.studies import analyze

NAMES = ["<script>alert(1)</script>", "=1+1", r"$\frac$" + "x" * 80]


def test_the_page_stands_alone_and_names_stay_text(write, tmp_path):
    path = write([",".join([*NAMES, "<b>y"]), *lines("<i>", "<u>")[1:]])
    printed = invoke("analyze", path, "--response", "<b>y", "--html", tmp_path / "page.html").stdout
    text = check_page(tmp_path / "page.html")
    assert all(name in text for name in NAMES)
    assert all(name in text and name in printed for name in [*NAMES[:2], "<i>", "<b>y", "+10."])
    assert (tmp_path / "page.html").read_text().count("<svg") == 5


def test_the_figures_show_the_analysis(write):
    analysis = analyze(write([",".join([*NAMES, "y"]), *lines()[1:]]), "y")
    figures = analysis.figures()
    dots = figures["effects"].axes[0].collections[0].get_offsets()[:, 0]
    assert dots.tolist() == [8, 8, 12, 12]
    assert figures["interactions"].axes[0].collections[0].get_array().tolist() == [
        [0, None],
        [4, 0],
    ]
    points = figures["predictions"].axes[0].collections[0].get_offsets()
    assert ((points[:, 0] - points[:, 1]) ** 2).mean() ** 0.5 == pytest.approx(
        analysis.held_out.rmse
    )
    for figure in figures.values():
        figure.savefig(io.BytesIO(), format="png")


def test_the_smallest_study_has_a_page(write, tmp_path):
    analyze(write("A,y\n0,1\n1,1\n"), "y").write_html(tmp_path / "page.html")
    assert "every run gave the same value" in (tmp_path / "page.html").read_text()


def test_the_page_has_every_section_and_every_level(pipeline, deep, odd, tmp_path):
    pages = []
    for analysis in (pipeline, deep, odd):
        analysis.write_html(tmp_path / "page.html")
        pages.append((tmp_path / "page.html").read_text())
    sections = ["notes", "importance", "best", "levels", "effects", "interactions", "tradeoffs"]
    assert re.findall(r'<h2 id="(\w+)"', pages[0]) == [*sections, "method", "schema"]
    assert all(f">resnet-{i}-large</td>" in pages[1] for i in range(32))
    assert not re.search("<script|<i>|\x1b", pages[2])


def test_rounding_errors_get_no_colour_in_the_interaction_map():
    rows = [(a, b, c, 0.7 + 0.2 * a + 0.1 * b + 0.03 * c) for a, b, c in product([0, 1], repeat=3)]
    analysis = analyze(pd.DataFrame(rows, columns=[*"abc", "score"]), "score")
    [mesh] = analysis.figures()["interactions"].axes[0].collections
    assert mesh.norm(mesh.get_array()).compressed().tolist() == pytest.approx([0.5] * 3)
