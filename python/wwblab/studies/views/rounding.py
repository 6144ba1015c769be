"""Figures and levels as an analysis spells them. Digits follow the uncertainty."""

import math
import re
from collections.abc import Iterable, Sequence
from statistics import median_low

from wwblab._pages import Column, Number, Significant, numbers, words
from wwblab.studies.factors import Level, Setting, label
from wwblab.studies.inference.findings import LEVEL, Effect, Findings
from wwblab.studies.schema import Response

INTERVAL = f"{LEVEL:.0%} interval"

Figures = Sequence[Sequence[float] | None]
"""Estimates, each with the ends of its interval."""


def titled(analysis: Findings) -> str:
    """Name the response with its unit."""
    name, unit = analysis.response, analysis.unit
    return f"{name} ({unit})" if unit and f"({unit})" not in name else name


def scale(analysis: Findings) -> str:
    """Name what the effects are measured in."""
    return f"log({analysis.response})" if analysis.log else titled(analysis)


def direction(response: Response) -> str:
    known = f"{'lower' if response.minimize else 'higher'} is better"
    return known if response.is_directed else "nothing tells the direction"


def worded(analysis: Findings, judging: str, neutral: str) -> str:
    """Choose the words that are true. Without a direction, the highest may be the worst."""
    return judging if analysis.schema.responses[0].is_directed else neutral


def is_bare(analysis: Findings) -> bool:
    """Tell whether the runs say nothing of the noise, so that figures stand without intervals."""
    return "noise" in analysis.not_estimated


def shown(level: Level) -> str:
    """Spell a level. A number that was drawn from a range has more digits than anyone needs."""
    if len(text := label(level)) > 10 and re.fullmatch(r"-?\d+\.\d+(e[-+]\d+)?", text):
        return str(float(f"{float(text):.4g}")).removesuffix(".0")
    return text


def spelled(setting: Setting) -> str:
    return ", ".join(f"{name}={shown(level)}" for name, level in setting.items())


def measured(number: float, runs: int = 2) -> str:
    """Spell one measurement with its own digits, or a mean with enough of them."""
    if runs == 1 and len(own := f"{number:z.11g}") <= 11:
        return own
    return f"{number:z.0f}" if 1e5 <= abs(number) < 1e12 else f"{number:z.5g}"


def change(number: float) -> str:
    """Spell a change that has no interval."""
    return f"{float(f'{number:.3g}'):+zg}"


def rounded(analysis: Findings, figures: Figures, sign: str = "") -> list[list[Number]]:
    """Give half of each interval two digits, or five in all. Like figures share their decimals."""
    if is_bare(analysis):
        return [[Number(format(x, sign + "z.5g")) for x in row or ()] for row in figures]
    lowest, spread, own = analysis.held_out.measured.min(), analysis._spread, {}
    least = min(spread, lowest) if lowest > 0 else spread
    for at, (estimate, low, high) in ((at, x) for at, x in enumerate(figures) if x and any(x)):
        size = abs(estimate) if analysis.log else min(abs(estimate), spread)
        margin = min(estimate - low, high - estimate) or (high - low) / 2
        own[at] = 1 - math.floor(math.log10(max(margin, least / 1e3, size / 1e3)))
    usual, texts = median_low(own.values() or [1]), []
    for at, row in enumerate(figures):
        count = own[at] if abs(own.get(at, usual) - usual) > 1 else usual
        form = f"z.{max(count, 0)}f" if count < 10 and max(map(abs, row or [0])) < 1e15 else ".4g"
        texts.append([Number(format(number, sign + form)) for number in row or ()])
    return texts


def with_interval(analysis: Findings, figure: Sequence[float]) -> str:
    form = "{}" if is_bare(analysis) else "{} ({} to {})"
    return form.format(*rounded(analysis, [figure], "+")[0])


def columns(analysis: Findings, heading: str, figures: Figures, key: str = "") -> list[Column]:
    """Return the estimates, their intervals and, for effects in logarithms, the ratios."""
    effects = any(isinstance(figure, Effect) for figure in figures)
    texts, sizes = rounded(analysis, figures, "+" * effects), list[str]()
    for figure, row in zip(figures, texts, strict=True):
        clear = isinstance(figure, Effect) and figure.clear and not is_bare(analysis)
        sizes.append(Significant(row[0]) if clear else row[0] if row else "")
    data = {
        key + name: [figure[at] if figure else math.nan for figure in figures]
        for at, name in enumerate(Effect._fields)
    }
    found = [Column(heading, sizes, data, numeric=True)]
    if not is_bare(analysis):
        found.append(Column(INTERVAL, [Number(" to ".join(x[1:])) for x in texts], numeric=True))
    if effects and analysis.log:
        ratios = (math.exp(min(figure[0], 700)) if figure else None for figure in figures)
        found.append(numbers(key + "ratio", "Ratio", ratios, "{:.4g}".format))
    return found


def names(keys: list[str], rows: Iterable[Sequence], grouped: bool = False) -> list[Column]:
    """Return columns of names and levels. If ``grouped``, the first names a group of rows once."""
    found = [words(k, k.title(), (row[at] for row in rows), shown) for at, k in enumerate(keys)]
    return [found[0].without_repeats(), *found[1:]] if grouped else found
