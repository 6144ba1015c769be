"""What an analysis found, by the user's names: all that a view renders."""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from wwblab.studies.factors import Floats, Level, Runs
from wwblab.studies.phrases import unused
from wwblab.studies.schema import Schema

if TYPE_CHECKING:
    import pandas as pd

LEVEL = 0.95
TOP = 10
Step = tuple[str, Level, Level]
CONVENTION = (
    "A factor's importance is its share of all absolute conditional effects. "
    "A main effect is the response with the factor on minus with it off, averaged over the valid "
    "backgrounds; with more levels, the last minus the first. An interaction is how much one "
    "factor's effect changes when the other goes on: twice the textbook's pair effect. "
    f"Intervals are {LEVEL:.0%}."
)


class Effect(NamedTuple):
    """An estimate and its interval, in the response's units."""

    estimate: float
    low: float
    high: float

    @property
    def clear(self) -> bool:
        """Whether the interval leaves out zero."""
        return self.low > 0 or self.high < 0


class Pick(NamedTuple):
    """A combination, its mean or predicted value, and how many times it was run."""

    setting: dict[str, Level]
    mask: str
    value: float
    runs: int


@dataclass(frozen=True)
class HeldOut:
    """The root mean squared error of predicting each combination from the others."""

    rmse: float
    baseline_rmse: float
    model: str
    measured: Floats = field(repr=False, compare=False)
    predicted: Floats = field(repr=False, compare=False)


@dataclass(frozen=True)
class Side:
    """The backgrounds in which an effect has one sign: how many, and the most extreme."""

    count: int
    effect: float
    background: dict[str, Level]


class Reversal(NamedTuple):
    """A change between two ``levels`` that raises the response here and lowers it there.

    ``depends_on`` is the other factor that moves the effect most, and ``when_off`` and ``when_on``
    are the mean effect at its ``depends_levels``. ``beyond_noise`` allows for the many comparisons.
    """

    factor: str
    beyond_noise: bool
    backgrounds: int
    raises: Side
    lowers: Side
    depends_on: str
    when_off: float
    when_on: float
    levels: tuple[Level, Level]
    depends_levels: tuple[Level, Level]


class LevelEffect(NamedTuple):
    """One level: the response averaged over backgrounds, and its change from the first level."""

    level: Level
    mean: float
    effect: Effect
    band: tuple[float, float]
    """The interval of the mean."""


class BestLevel(NamedTuple):
    """A factor's best level on average, and what that gains against its ``worst``."""

    level: Level
    region: tuple[Level, ...]
    """The levels that are about as good. In order, they are neighbours."""
    worst: Level
    gain: Effect


class LevelFailures(NamedTuple):
    """How many of a level's ``runs`` failed, and whether that is more than chance would give."""

    level: Level
    failed: int
    runs: int
    beyond_chance: bool


class BackgroundEffects(NamedTuple):
    """The change from a factor's first level to another, in each of some backgrounds."""

    backgrounds: Runs
    estimates: Floats
    low: Floats
    high: Floats


class Curvature(NamedTuple):
    """The centre points less what straight lines between the corners give there, and its test."""

    effect: Effect
    p_value: float


class Outlier(NamedTuple):
    """A value far from what the other runs lead one to expect."""

    row: int
    setting: dict[str, Level]
    value: float
    expected: float


class RankedSetting(NamedTuple):
    """A setting's estimated mean with its interval, and its measured mean if it has ``runs``."""

    setting: dict[str, Level]
    estimate: float
    low: float
    high: float
    runs: int
    measured: float | None
    against_baseline: Effect | None
    """This setting minus the baseline, if there is one."""
    others: dict[str, float | None]
    """The measured mean of each further response."""


class AmongBest(NamedTuple):
    """A factor's commonest level in the best settings, and the ``share`` of them that have it."""

    level: Level
    share: float
    loss: Effect
    """How much worse those settings get, on average, at the factor's other levels."""
    matters: bool


class Tradeoff(NamedTuple):
    """A setting, and its mean of each response."""

    setting: dict[str, Level]
    values: dict[str, float]


@dataclass(frozen=True)
class Findings:
    """Effects, best runs and a verdict. The manual's page on the analysis explains each field.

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
    more_runs_needed: bool
    verdict: str
    notes: list[str]
    curvature: Curvature | None
    unit: str
    log: bool
    blocks: dict[str, int]
    level_effects: dict[str, list[LevelEffect]]
    reference: dict[str, Level] | None
    not_estimated: dict[str, str]
    outliers: list[Outlier]
    failures: dict[str, list[LevelFailures]]
    requirements: list[str]
    requirements_met: bool
    top: list[RankedSetting]
    baseline: RankedSetting | None
    among_best: dict[str, AmongBest]
    precision: float | None
    to_repeat: list[dict[str, Level]]
    other_responses: dict[str, "Findings"]
    pareto: list[Tradeoff]
    schema: Schema = field(repr=False, compare=False)
    _worst_measured: Pick = field(repr=False, compare=False)
    _by_background: dict[Step, BackgroundEffects] = field(repr=False, compare=False)
    _progress: Floats = field(repr=False, compare=False)

    @property
    def factors(self) -> list[str]:
        return list(self.levels)

    @property
    def _spread(self) -> float:
        """The range of the settings' means or, if they all agree, their size."""
        means = self.held_out.measured
        return float(np.ptp(means) or abs(means[0]) or 1.0)

    def conditional_effects(self) -> "pd.DataFrame":
        """Return each factor's effect in each background, or in a sample where they are many.

        The columns are ``factor``, ``from``, ``to``, ``estimate``, ``low`` and ``high``, and then
        the background: a column for each factor, which is empty for the one that changes. A factor
        with one of those six names gets an underscore after it.
        """
        import pandas as pd

        own, rows = ["factor", "from", "to", *Effect._fields], []
        for step, effects in self._by_background.items():
            for run, *figures in zip(*(column.tolist() for column in effects), strict=True):
                setting = self.schema.space.setting(run) | {step[0]: None}
                rows.append([*step, *figures, *map(setting.get, self.levels)])
        columns = own + [unused(name, own) for name in self.factors]
        table = pd.DataFrame(rows, columns=columns, dtype=object)
        return table.astype(dict.fromkeys(own[3:], float))

    def as_dict(self) -> dict[str, Any]:
        """Return the document that ``wwb analyze --json`` prints."""
        document = _plain(self, nested=False)
        noise = {"sd": document.pop("noise_sd"), "source": document.pop("noise_source")}
        for row in (row for rows in document["level_effects"].values() for row in rows):
            row |= row.pop("effect")
        pairs = [
            {"factors": [*pair], **effect} for pair, effect in document["interactions"].items()
        ]
        added = {"factors": self.factors, "convention": CONVENTION, "noise": noise}
        return document | added | {"interactions": pairs}


def _plain(value: Any, nested: bool = True) -> Any:
    """Return a value as JSON has it. A field that is not in the ``repr`` is left out."""
    if isinstance(value, Findings) and nested:
        return value.as_dict()
    if is_dataclass(value):
        value = {each.name: getattr(value, each.name) for each in fields(value) if each.repr}
    value = value._asdict() if hasattr(value, "_asdict") else value
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value
