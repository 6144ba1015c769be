"""`Findings` in words, for the terminal and for the page."""

import math
import textwrap
from collections.abc import Sequence

from wwblab._text import printable
from wwblab.studies.factors import describe, label
from wwblab.studies.inference.findings import CONVENTION, Findings
from wwblab.studies.inference.parts import Effect, Pick, Reversal
from wwblab.studies.phrases import some

MOST_ROWS = 15
_WIDTH = 100
_METHODS = {
    "complete factorial": "Every valid combination was run, so the effects are exact contrasts",
    "orthogonal fraction": "The runs are orthogonal, so the effects are exact contrasts",
    "least squares": "The effects are least-squares estimates",
}


class Words:
    """The sentences and table rows of a report, with figures rounded alike."""

    def __init__(self, analysis: Findings) -> None:
        self.analysis = analysis
        values = analysis.held_out.measured
        spread = float(values.max() - values.min()) or float(abs(values[0])) or 1.0
        digits = 4 - math.floor(math.log10(spread))
        self._format = f".{max(digits, 0)}f" if -6 < digits < 10 else ".4g"

    def value(self, number: float) -> str:
        return format(number, "z" + self._format)

    def change(self, number: float) -> str:
        return format(number, "+z" + self._format)

    def _effect(self, effect: Effect | None) -> list[str]:
        if effect is None:
            return ["", "", ""]
        interval = f"{self.change(effect.low)} to {self.change(effect.high)}"
        return [self.change(effect.estimate), interval, "*" if effect.clear else ""]

    def headline(self) -> str:
        analysis = self.analysis
        better = "lower" if analysis.minimize else "higher"
        return (
            f"{analysis.runs:,} runs of {analysis.distinct_runs:,} combinations of "
            f"{len(analysis.levels)} factors; {better} is better."
        )

    def method(self) -> str:
        analysis = self.analysis
        noise = f"{self.value(analysis.noise_sd)}, judged from {analysis.noise_source}"
        how = _METHODS.get(analysis.method, f"The effects are estimates of the {analysis.method}")
        return f"{how}. The noise has a standard deviation of {noise}."

    def main_rows(self, largest_first: bool = False) -> list[list[str]]:
        names, effects = self.analysis.factors, self.analysis.main_effects
        if largest_first:
            names.sort(key=lambda name: -abs(effects[name].estimate) if name in effects else 1)
        ends = {name: (levels[0], levels[-1]) for name, levels in self.analysis.levels.items()}
        return [[name, *map(label, ends[name]), *self._effect(effects.get(name))] for name in names]

    def pair_rows(self, most: int = MOST_ROWS) -> list[list[str]]:
        pairs = sorted(self.analysis.interactions.items(), key=lambda item: -abs(item[1].estimate))
        return [[":".join(pair), *self._effect(effect)] for pair, effect in pairs[:most]]

    def aliases(self) -> list[str]:
        return [" = ".join(group) for group in self.analysis.aliases]

    def reversal(self, found: Reversal) -> list[str]:
        off, on = map(label, found.depends_levels)
        lines = [
            f"{self.change(found.when_off)} with {found.depends_on}={off} and "
            f"{self.change(found.when_on)} with {found.depends_on}={on}"
        ]
        for verb, side in (("raises", found.raises), ("lowers", found.lowers)):
            lines.append(
                f"{verb} the response in {side.count:,} of {found.backgrounds:,} backgrounds, most "
                f"({self.change(side.effect)}) at {describe(side.background)}"
            )
        return lines

    def support(self, pick: Pick) -> str:
        return {0: "not yet run", 1: "run once"}.get(pick.runs, f"run {pick.runs:,} times")

    def held_out(self) -> str:
        held_out = self.analysis.held_out
        return (
            f"{self.value(held_out.rmse)} root mean square, when each combination is predicted "
            f"from the others ({held_out.model}). Guessing their mean gives "
            f"{self.value(held_out.baseline_rmse)}."
        )

    def notes(self) -> list[str]:
        notes = list(self.analysis.notes)
        if points := self.analysis.centre_points:
            notes.append(
                f"The centre points average {self.value(points['mean'])} and the corners "
                f"{self.value(points['corner_mean'])}; a gap means curvature between the levels."
            )
        return notes


def summary(analysis: Findings) -> str:
    words = Words(analysis)
    lines = [*_wrapped(f"{analysis.response}: {words.headline()} {words.method()}"), ""]
    lines += _table(["Factor", "Off", "On", "Main effect", "Interval", ""], words.main_rows(), 3)
    if pairs := words.pair_rows():
        total = len(analysis.interactions)
        title = "Pair" if total == len(pairs) else f"Pair (largest {len(pairs)} of {total})"
        lines += ["", *_table([title, "Interaction", "Interval", ""], pairs, 1)]
    lines += ["", *_wrapped(f"{CONVENTION} * marks those that leave out zero."), ""]
    if analysis.aliases:
        lines += _wrapped(f"Aliased, up to sign: {some(words.aliases(), 30)}")
    for name, reason in analysis.left_out.items():
        lines += _wrapped(f"Left out {name}: {reason}.")
    for note in words.notes():
        lines += _wrapped(note)
    if lines[-1]:
        lines.append("")
    lines.append("Effects that reverse sign:" + ("" if analysis.reversals else " none"))
    for found in analysis.reversals:
        first, *sides = words.reversal(found)
        doubt = "" if found.beyond_noise else " (could be noise)"
        lines += _wrapped(f"{found.factor}{doubt}: on average {first}", "  ")
        if found.beyond_noise:
            lines += [line for side in sides for line in _wrapped(side, "    ")]
    lines += [
        *_wrapped(f"Factors that look inactive: {', '.join(analysis.inactive) or 'none'}"),
        "",
    ]
    for title, pick in (
        ("measured", analysis.best_measured),
        ("predicted", analysis.best_predicted),
    ):
        found_at = f"{words.value(pick.value)} at {describe(pick.setting)} ({words.support(pick)})"
        lines += _wrapped(f"Best {title}: {found_at}")
    lines += [*_wrapped(f"Held-out error: {words.held_out()}"), "", *_wrapped(analysis.verdict)]
    return "\n".join(map(printable, lines))


def _wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        text,
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + "  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], words: int) -> list[str]:
    """Align columns: the first ``words`` to the left, the figures to the right."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if i < words else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in (header, *rows)
    ]
