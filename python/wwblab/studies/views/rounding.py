"""The figures of one analysis, rounded alike."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from wwblab._pages import Column, Number, Significant, numbers
from wwblab.studies.inference.estimates import LEVEL
from wwblab.studies.inference.findings import Findings
from wwblab.studies.inference.parts import Effect

INTERVAL = f"{LEVEL:.0%} interval"


def titled(analysis: Findings) -> str:
    """Name the response with its unit."""
    name, unit = analysis.response, analysis.unit
    return f"{name} ({unit})" if unit and f"({unit})" not in name else name


def scale(analysis: Findings) -> str:
    """Name what the effects are measured in."""
    return f"log({analysis.response})" if analysis.log else titled(analysis)


class Rounding:
    """Gives the values' range five digits, or as few as three where repeats show more noise."""

    def __init__(self, analysis: Findings) -> None:
        values = analysis.held_out.measured
        spread = float(values.max() - values.min()) or float(abs(values[0])) or 1.0
        step = spread / 10_000
        if analysis.runs > analysis.distinct_runs and analysis.main_effects:
            margin = median(e.high - e.estimate for e in analysis.main_effects.values())
            step = min(max(step, margin / 10), spread / 100)
        decimals = -math.floor(math.log10(step))
        self._format = f".{max(decimals, 0)}f" if -6 < decimals < 10 else ".4g"
        self._log = analysis.log

    def size(self, number: float) -> str:
        """Spell a figure on the scale of the effects."""
        return format(number, "z" + self._format_of(number))

    def change(self, number: float) -> str:
        return format(number, "+z" + self._format_of(number))

    def value(self, number: float) -> str:
        """Spell a value of the response, in its own units."""
        if not self._log:
            return self.size(number)
        return f"{number:.0f}" if 1000 <= number < 1e9 else f"{number:#.4g}"

    def effect(self, effect: Effect) -> str:
        return f"{self.change(effect.estimate)} ({INTERVAL} {self._interval(effect)})"

    def effect_columns(
        self, heading: str, effects: Sequence[Effect | None], prefix: str = ""
    ) -> list[Column]:
        """Return the estimates, their intervals and, if they are of logarithms, the ratios."""
        estimates = [effect and effect.estimate for effect in effects]
        sizes = numbers(prefix + "estimate", heading, estimates, self.change)
        marked = [
            Significant(cell) if effect and effect.clear else cell
            for cell, effect in zip(sizes.cells, effects, strict=True)
        ]
        ends = {
            prefix + end: [getattr(effect, end, math.nan) for effect in effects]
            for end in ("low", "high")
        }
        intervals = [Number(self._interval(e)) if e else "" for e in effects]
        columns = [replace(sizes, cells=marked), Column(INTERVAL, intervals, ends, numeric=True)]
        if self._log:
            ratios = [effect and math.exp(min(effect.estimate, 700)) for effect in effects]
            columns.append(numbers(prefix + "ratio", "Ratio", ratios, "{:.4g}".format))
        return columns

    def _format_of(self, number: float) -> str:
        """Past the digits that a float holds, fixed decimals would only fill the line."""
        return self._format if abs(number) < 1e15 else ".4g"

    def _interval(self, effect: Effect) -> str:
        return f"{self.change(effect.low)} to {self.change(effect.high)}"
