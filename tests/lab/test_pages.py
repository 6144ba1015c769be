import shutil
import subprocess

import pytest
from tests.lab.browser import PHONE, chromium

from wwblab._pages import chart, latex_number, latex_table, latex_text, render, save_figure, short

HOSTILE = '</svg><script>console.error("ran")</script> $\\frac{$ 模型 \ud800'


def test_text_in_a_chart_stays_text():
    svg = chart(lambda figure: figure.subplots().set_title(short(HOSTILE, 99)), HOSTILE)
    assert "<script" not in svg
    assert "$\\frac{$ 模型" in svg
    assert svg.count("</svg>") == 1


def test_a_chart_is_the_same_every_time():
    def draw(figure):
        figure.subplots().plot([0, 1], "o-")

    assert chart(draw, "a line") == chart(draw, "a line")


def test_short_keeps_both_ends():
    assert short("abcdefghij", 7) == "abc…hij"
    assert short("a\nb", 7) == "a b"


def test_the_browser_check_passes_the_shell_and_sees_each_fault(tmp_path):
    good, bad = tmp_path / "good.html", tmp_path / "bad.html"
    good.write_text(render("wwblab._pages", "base.html"), encoding="utf-8")
    bad.write_text('<script>console.error(1)</script><img src="no.png"><p style="width:900px">x')
    with chromium() as tab:
        tab.open(good, PHONE)
        assert tab.problems() == []
        tab.open(bad, PHONE)
        assert {p.split(":")[0] for p in tab.problems()} == {"console", "request", "overflow"}


def test_a_saved_figure_is_the_same_every_time_and_has_no_type_3_font(tmp_path):
    def saved(folder):
        paths = [folder / "a.svg", folder / "a.PDF"]
        save_figure(lambda figure: figure.subplots().set_title(short(HOSTILE, 99)), paths, (3, 2))
        return [path.read_bytes() for path in paths]

    svg, pdf = saved(tmp_path / "first")
    assert [svg, pdf] == saved(tmp_path / "second")
    assert b"<script" not in svg
    assert pdf.startswith(b"%PDF")
    assert b"/Type3" not in pdf
    with pytest.raises(ValueError, match="must end in"):
        save_figure(print, [tmp_path / "a.doc"], (3, 2))


def test_latex_is_escaped_once():
    escaped = latex_text("\\input{x} & \N{GREEK SMALL LETTER LAMDA}\n[1]")
    assert escaped == r"\textbackslash{}input\{x\} \& $\lambda$ {[}1{]}" == latex_text(escaped)
    assert latex_number(2e-7, ".1e") == r"$2.0\times 10^{-7}$"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_a_table_of_any_signs_compiles(tmp_path):
    signs = [
        *map(chr, range(400)),
        *"\u2713\u274c\u2191\u2013\u2014\u2020\u2026\u6a21\u0416",
        "\\end{table}",
        "caf\xe9 \N{GREEK SMALL LETTER SIGMA}",
    ]
    rows = [[sign, latex_number(-1e-9, ".2g", bold=True)] for sign in signs]
    table = latex_table(["[a]", "#"], [rows[:9], rows[9:]], "".join(signs))
    document = rf"\documentclass{{article}}\begin{{document}}{table}\end{{document}}"
    (tmp_path / "t.tex").write_text(document, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-draftmode", "t.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout[-500:]
