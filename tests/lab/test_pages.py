import shutil
import subprocess

import pytest
from tests.lab.browser import PHONE, chromium

from wwblab._pages import (
    Chart,
    Column,
    Number,
    Significant,
    Table,
    render,
    short,
    to_csv,
    to_latex,
    to_text,
)
from wwblab._text import guard_formula, unguard_formula

HOSTILE = '</svg><script>console.error("ran")</script> $\\frac{$ 模型 \ud800'
TITLED = Chart(lambda figure: figure.subplots().set_title(short(HOSTILE, 99)), (3, 2), HOSTILE)


def test_text_in_a_chart_stays_text():
    svg = TITLED.svg()
    assert "<script" not in svg
    assert "$\\frac{$ 模型" in svg
    assert svg.count("</svg>") == 1


def test_a_chart_is_the_same_every_time():
    def draw(figure):
        figure.subplots().plot([0, 1], "o-")

    assert Chart(draw, (3, 2)).svg() == Chart(draw, (3, 2)).svg()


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
        TITLED.save(paths)
        return [path.read_bytes() for path in paths]

    svg, pdf = saved(tmp_path / "first")
    assert [svg, pdf] == saved(tmp_path / "second")
    assert b"<script" not in svg
    assert pdf.startswith(b"%PDF")
    assert b"/Type3" not in pdf


def test_latex_escapes_text_and_sets_figures_as_formulas():
    names = Column("a", ["\\input{x} & \N{GREEK SMALL LETTER LAMDA}\n[1]"])
    latex = to_latex(Table("", [names, Column("b", [Number("2.0e-07")], numeric=True)]))
    assert r"\textbackslash{}input\{x\} \& $\lambda$ {[}1{]} & $2.0\times 10^{-7}$" in latex


def test_a_table_too_wide_for_the_terminal_is_split_and_loses_no_figure():
    figures = [Column(name, [Number("0.12345")], numeric=True) for name in "bcde"]
    table = Table("", [Column("a", ["name"]), *figures])
    assert table.split(42) == [table]
    assert [to_text(part, 41).split()[:3] for part in table.split(41)] == [[*"abc"], [*"ade"]]


@pytest.mark.parametrize("text", ["=1+1", "+a", "-O2", "@x", "'=1", "-1+cmd"])
def test_a_formula_is_guarded_and_reads_back(text):
    assert to_csv(Table("", [Column("a", [text], {"a": [text]})])) == f"a\n'{text}\n"
    assert unguard_formula(guard_formula(text)) == text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_a_table_of_any_signs_compiles(tmp_path):
    signs = [
        *map(chr, range(400)),
        *"\u2713\u274c\u2191\u2013\u2014\u2020\u2026\u6a21\u0416",
        "\\end{table}",
        "caf\xe9 \N{GREEK SMALL LETTER SIGMA}",
    ]
    figures = Column("#", [Significant("-1e-09")] * len(signs), numeric=True)
    table = to_latex(Table("".join(signs), [Column("[a]", signs), figures]))
    document = rf"\documentclass{{article}}\begin{{document}}{table}\end{{document}}"
    (tmp_path / "t.tex").write_text(document, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-draftmode", "t.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout[-500:]
