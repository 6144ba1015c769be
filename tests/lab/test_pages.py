from tests.lab.browser import PHONE, chromium

from wwblab._pages import chart, render, short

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
