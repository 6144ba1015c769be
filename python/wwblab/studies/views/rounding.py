"""Figures and levels as an analysis spells them. Digits follow the uncertainty."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import median_low

from wwblab._pages import Column, Number, Significant, numbers
from wwblab.studies.factors import Level, Setting, label
from wwblab.studies.inference.findings import Findings
from wwblab.studies.inference.parts import LEVEL, Effect

INTERVAL = f"{LEVEL:.0%} interval"


def titled(analysis: Findings) -> str:
    """Name the response with its unit."""
    name, unit = analysis.response, analysis.unit
    return f"{name} ({unit})" if unit and f"({unit})" not in name else name


def scale(analysis: Findings) -> str:
    """Name what the effects are measured in."""
    return f"log({analysis.response})" if analysis.log else titled(analysis)


def shown(level: Level) -> str:
    """Spell a level. A number that was drawn from a range has more digits than anyone needs."""
    if isinstance(level, float) and len(str(level)) > 10:
        return str(float(f"{level:.4g}")).removesuffix(".0")
    return label(level)


def spelled(setting: Setting) -> str:
    return ", ".join(f"{name}={shown(level)}" for name, level in setting.items())


def measured(number: float, runs: int = 2) -> str:
    """Spell one measurement with its own digits, or a mean with enough of them."""
    own = f"{number:z.11g}"
    if runs == 1 and len(own) <= 11:
        return own
    return f"{number:z.0f}" if 1e5 <= abs(number) < 1e12 else f"{number:z.5g}"


class Rounding:
    """Gives half of each interval two digits, and exact figures about five."""

    def __init__(self, analysis: Findings) -> None:
        values, self._log = analysis.held_out.measured, analysis.log
        self._spread = float(values.max() - values.min()) or float(abs(values[0])) or 1.0
        self._smallest = min(self._spread, values.min()) if values.min() > 0 else self._spread

    def spell(self, figures: Sequence[Sequence[float]], sign: str = "") -> list[list[Number]]:
        """Spell estimates with their intervals' ends. Those that are alike share their decimals."""
        own = [self._decimals(*row) for row in figures]
        usual = median_low(
            [count for count, row in zip(own, figures, strict=True) if any(row)] or own or [0]
        )
        own = [count if any(row) else usual for count, row in zip(own, figures, strict=True)]
        decimals = [usual if abs(count - usual) <= 1 else count for count in own]
        return [
            [
                Number(
                    format(
                        x,
                        f"{sign}z.{max(count, 0)}f"
                        if count < 10 and abs(x) < 1e15
                        else f"{sign}.4g",
                    )
                )
                for x in row
            ]
            for row, count in zip(figures, decimals, strict=True)
        ]

    def value(self, *figure: float) -> str:
        """Spell an estimate, given the ends of its interval."""
        return self.spell([figure])[0][0]

    def change(self, number: float) -> str:
        """Spell a change that has no interval."""
        return f"{float(f'{number:.3g}'):+zg}"

    def effect(self, effect: Effect) -> str:
        return "{} ({} to {})".format(*self.spell([effect], "+")[0])

    def columns(
        self, key: str, heading: str, figures: Sequence[Sequence[float] | None], sign: str = ""
    ) -> list[Column]:
        """Return a column of estimates and one of intervals. ``key`` opens their data's names."""
        known = iter(self.spell([row for row in figures if row], sign))
        texts = [next(known) if row else None for row in figures]
        data = [
            {key + name: [row[i] if row else math.nan for row in figures]}
            for i, name in enumerate(Effect._fields)
        ]
        intervals = [Number(f"{row[1]} to {row[2]}") if row else "" for row in texts]
        return [
            Column(heading, [row[0] if row else "" for row in texts], data[0], numeric=True),
            Column(INTERVAL, intervals, data[1] | data[2], numeric=True),
        ]

    def effect_columns(
        self, heading: str, effects: Sequence[Effect | None], prefix: str = ""
    ) -> list[Column]:
        """Return the estimates, their intervals and, if they are of logarithms, the ratios."""
        sizes, intervals = self.columns(prefix, heading, effects, "+")
        marked = [
            Significant(cell) if effect and effect.clear else cell
            for cell, effect in zip(sizes.cells, effects, strict=True)
        ]
        columns = [replace(sizes, cells=marked), intervals]
        if self._log:
            ratios = [effect and math.exp(min(effect.estimate, 700)) for effect in effects]
            columns.append(numbers(prefix + "ratio", "Ratio", ratios, "{:.4g}".format))
        return columns

    def _decimals(self, estimate: float, low: float, high: float) -> int:
        size = abs(estimate) if self._log else min(abs(estimate), self._spread)
        margin = min(estimate - low, high - estimate) or (high - low) / 2
        return 1 - math.floor(math.log10(max(margin, self._smallest / 1e3, size / 1e3)))
