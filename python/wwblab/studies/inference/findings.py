"""What an analysis found, by the user's names: all that a view renders."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from wwblab.studies.factors import Floats, Level, Runs
from wwblab.studies.inference.estimates import LEVEL
from wwblab.studies.inference.parts import (
    AmongBest,
    Curvature,
    Effect,
    HeldOut,
    LevelEffect,
    Outlier,
    Pick,
    RankedSetting,
    Reversal,
    Tradeoff,
)
from wwblab.studies.schema import Schema

if TYPE_CHECKING:
    import pandas as pd

CONVENTION = (
    "A main effect is the response with the factor on minus with it off, averaged over the valid "
    "backgrounds; with more levels, the last minus the first. An interaction is how much one "
    "factor's effect changes when the other goes on: twice the textbook's pair effect. "
    f"Intervals are {LEVEL:.0%}."
)


@dataclass(frozen=True, eq=False)
class BackgroundEffects:
    """The change from a factor's first level to another, in each of some backgrounds."""

    backgrounds: Runs
    """Level codes, with a column for each of `Findings.factors`."""
    estimates: Floats
    margins: Floats


@dataclass(frozen=True)
class Findings:
    """Effects, best runs and a verdict.

    Where ``log`` is set, the values of settings are in the response's own units. Effects, the
    noise and ``held_out`` are then in natural logarithms, so that ``exp`` of an effect is a ratio.
    """

    response: str
    minimize: bool
    levels: dict[str, tuple[Level, ...]]
    left_out: dict[str, str]
    runs: int
    distinct_runs: int
    method: str
    noise_sd: float
    noise_source: str
    main_effects: dict[str, Effect]
    interactions: dict[tuple[str, str], Effect]
    aliases: list[list[str]]
    reversals: list[Reversal]
    inactive: list[str]
    best_measured: Pick
    best_predicted: Pick
    held_out: HeldOut
    centre_points: dict[str, float] | None
    """Their number of ``runs``, their ``mean``, and the ``corner_mean`` to expect there."""
    more_runs_needed: bool
    verdict: str
    notes: list[str]
    curvature: Curvature | None
    unit: str
    log: bool
    blocks: dict[str, int]
    """Each kind of block, with how many there are."""
    level_effects: dict[str, list[LevelEffect]]
    """Every level of each factor that has an effect."""
    reference: dict[str, Level] | None
    """In a leave-one-out table, the one background in which ``main_effects`` hold."""
    not_estimated: dict[str, str]
    """Why "interactions", "reversals", "inactive" or "among_best" is empty, where it is not for
    want of any."""
    outliers: list[Outlier]
    top: list[RankedSetting]
    """The best settings, best first."""
    baseline: RankedSetting | None
    among_best: dict[str, AmongBest]
    """The factors, from the one that matters most among the best settings."""
    precision: float | None
    """Where the verdict states it: the effects' error, as a share of their size."""
    to_repeat: list[dict[str, Level]]
    """The settings of which repeats would help. Empty unless the verdict says so."""
    other_responses: dict[str, "Findings"]
    pareto: list[Tradeoff]
    """With several responses, the measured settings that no other beats on all of them."""
    schema: Schema = field(repr=False, compare=False)
    _by_background: dict[tuple[str, int], BackgroundEffects] = field(repr=False, compare=False)

    @property
    def factors(self) -> list[str]:
        return list(self.levels)

    @property
    def _conditionals(self) -> dict[str, BackgroundEffects]:
        """What each main effect is the average of."""
        last = {name: (name, len(levels) - 1) for name, levels in self.levels.items()}
        return {n: self._by_background[k] for n, k in last.items() if k in self._by_background}

    def conditional_effects(self) -> "pd.DataFrame":
        """Return each factor's effect in each background, or in a sample where they are many.

        Returns
        -------
        DataFrame
            The columns ``factor``, ``from``, ``to``, ``estimate``, ``low`` and ``high``, and then
            the background: a column for each factor, which is empty for the one that changes. A
            factor with one of those six names gets an underscore after it.
        """
        import pandas as pd

        own = ["factor", "from", "to", "estimate", "low", "high"]
        labels = [np.array([*levels, None], dtype=object) for levels in self.levels.values()]
        parts = [np.empty((0, len(own) + len(labels)), dtype=object)]
        for (name, level), found in self._by_background.items():
            codes = np.where(np.equal(self.factors, name), -1, found.backgrounds)
            step = np.array([name, self.levels[name][0], self.levels[name][level]], dtype=object)
            sizes = found.estimates[:, None] + np.outer(found.margins, [0, -1, 1])
            background = (names[column] for names, column in zip(labels, codes.T, strict=True))
            parts.append(np.column_stack([np.tile(step, (len(codes), 1)), sizes, *background]))
        columns = own + [name + "_" if name in own else name for name in self.factors]
        table = pd.DataFrame(np.vstack(parts), columns=columns, dtype=object)
        return table.astype(dict.fromkeys(own[3:], float))

    def as_dict(self) -> dict[str, Any]:
        """Return the document that ``wwb analyze --json`` prints."""
        held_out = self.held_out
        return {
            "response": self.response,
            "unit": self.unit,
            "log": self.log,
            "minimize": self.minimize,
            "factors": self.factors,
            "levels": {name: list(levels) for name, levels in self.levels.items()},
            "blocks": self.blocks,
            "left_out": self.left_out,
            "runs": self.runs,
            "distinct_runs": self.distinct_runs,
            "method": self.method,
            "convention": CONVENTION,
            "noise": {"sd": self.noise_sd, "source": self.noise_source},
            "reference": self.reference,
            "main_effects": {name: effect._asdict() for name, effect in self.main_effects.items()},
            "level_effects": {
                name: [
                    {"level": row.level, "mean": row.mean, **row.effect._asdict()} for row in rows
                ]
                for name, rows in self.level_effects.items()
            },
            "interactions": [
                {"factors": list(pair), **effect._asdict()}
                for pair, effect in self.interactions.items()
            ],
            "aliases": self.aliases,
            "reversals": [_plain(reversal) for reversal in self.reversals],
            "inactive": self.inactive,
            "not_estimated": self.not_estimated,
            "outliers": [_plain(outlier) for outlier in self.outliers],
            "best_measured": _plain(self.best_measured),
            "best_predicted": _plain(self.best_predicted),
            "top": [_plain(row) for row in self.top],
            "baseline": self.baseline and _plain(self.baseline),
            "among_best": {name: _plain(row) for name, row in self.among_best.items()},
            "held_out": {key: getattr(held_out, key) for key in ("rmse", "baseline_rmse", "model")},
            "centre_points": self.centre_points,
            "curvature": self.curvature and _plain(self.curvature),
            "more_runs_needed": self.more_runs_needed,
            "verdict": self.verdict,
            "precision": self.precision,
            "to_repeat": self.to_repeat,
            "notes": self.notes,
            "other_responses": {n: other.as_dict() for n, other in self.other_responses.items()},
            "pareto": [_plain(row) for row in self.pareto],
        }


def _plain(part: Any) -> dict[str, Any]:
    """Return a part as JSON has it."""

    def plain(value: Any) -> Any:
        if isinstance(value, Effect):
            return value._asdict()
        return list(value) if isinstance(value, tuple) else value

    return {name: plain(value) for name, value in asdict(part).items()}
