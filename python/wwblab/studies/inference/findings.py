"""What an analysis found, by the user's names: all that a view renders."""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from wwblab.studies.factors import Floats, Level, NamedFactor
from wwblab.studies.inference.parts import (
    LEVEL,
    AmongBest,
    BackgroundEffects,
    BestLevel,
    Curvature,
    Effect,
    HeldOut,
    LevelEffect,
    LevelFailures,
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
    "A factor's importance is its share of all absolute conditional effects. "
    "A main effect is the response with the factor on minus with it off, averaged over the valid "
    "backgrounds; with more levels, the last minus the first. An interaction is how much one "
    "factor's effect changes when the other goes on: twice the textbook's pair effect. "
    f"Intervals are {LEVEL:.0%}."
)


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
    importance: dict[str, Effect]
    """Each factor's share of all absolute conditional effects, from the largest."""
    best_levels: dict[str, BestLevel]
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
    failures: dict[str, list[LevelFailures]]
    """Each factor's levels, or the parts of its range. It is empty if no run failed."""
    requirements: list[str]
    requirements_met: bool
    """If not, the best settings are those that came nearest."""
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
    _by_background: dict[tuple[str, Level, Level], BackgroundEffects] = field(
        repr=False, compare=False
    )
    _progress: Floats = field(repr=False, compare=False)

    @property
    def factors(self) -> list[str]:
        return list(self.levels)

    def _factor(self, name: str) -> NamedFactor:
        return self.schema.space.factors[self.schema.space.index(name)]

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
        factors = self.schema.space.factors
        shown = [(i, factor) for i, factor in enumerate(factors) if factor.name in self.levels]
        parts = [np.empty((0, len(own) + len(shown)), dtype=object)]
        for step, found in self._by_background.items():
            part = np.full((len(found.estimates), len(own) + len(shown)), None)
            part[:, :3] = np.array(step, dtype=object)
            part[:, 3:6] = np.transpose([found.estimates, found.low, found.high])
            for column, (i, factor) in zip(part.T[len(own) :], shown, strict=True):
                if factor.name != step[0]:
                    column[:] = list(map(factor.level, found.backgrounds[:, i].tolist()))
            parts.append(part)
        columns = own + [name + "_" if name in own else name for name in self.factors]
        table = pd.DataFrame(np.vstack(parts), columns=columns, dtype=object)
        return table.astype(dict.fromkeys(own[3:], float))

    def as_dict(self) -> dict[str, Any]:
        """Return the document that ``wwb analyze --json`` prints."""
        skipped = "noise_sd", "noise_source"
        document = {key: x for key, x in _plain(self, nested=False).items() if key not in skipped}
        return document | {
            "factors": self.factors,
            "convention": CONVENTION,
            "noise": {"sd": self.noise_sd, "source": self.noise_source},
            "level_effects": {
                name: [
                    {"level": r.level, "mean": r.mean, "band": [*r.band], **_plain(r.effect)}
                    for r in rows
                ]
                for name, rows in self.level_effects.items()
            },
            "interactions": [
                {"factors": list(pair), **_plain(effect)}
                for pair, effect in self.interactions.items()
            ],
        }


def _plain(value: Any, nested: bool = True) -> Any:
    """Return a value as JSON has it. A field that is not in the ``repr`` is left out."""
    if isinstance(value, Findings) and nested:
        return value.as_dict()
    if is_dataclass(value):
        value = {each.name: getattr(value, each.name) for each in fields(value) if each.repr}
    if isinstance(value, Effect | dict):
        items = value._asdict() if isinstance(value, Effect) else value
        return {key: _plain(each) for key, each in items.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value
