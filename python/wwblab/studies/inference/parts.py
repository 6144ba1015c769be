"""The parts of `Findings`."""

from dataclasses import dataclass, field
from typing import NamedTuple

from wwblab.studies.factors import Floats, Level, Runs

LEVEL = 0.95


class Effect(NamedTuple):
    """An estimate and its interval, in the response's units."""

    estimate: float
    low: float
    high: float

    @property
    def clear(self) -> bool:
        """Whether the interval leaves out zero."""
        return self.low > 0 or self.high < 0


@dataclass(frozen=True)
class Pick:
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


@dataclass(frozen=True)
class Reversal:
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


@dataclass(frozen=True)
class LevelEffect:
    """One level: the response averaged over backgrounds, and its change from the first level."""

    level: Level
    mean: float
    effect: Effect
    band: tuple[float, float]
    """The interval of the mean."""


@dataclass(frozen=True)
class BestLevel:
    """A factor's best level on average, and what that gains against its ``worst``."""

    level: Level
    region: tuple[Level, ...]
    """The levels that are about as good. In order, they are neighbours."""
    worst: Level
    gain: Effect


@dataclass(frozen=True)
class LevelFailures:
    """How many of a level's ``runs`` failed, and whether that is more than chance would give."""

    level: Level
    failed: int
    runs: int
    beyond_chance: bool


@dataclass(frozen=True, eq=False)
class BackgroundEffects:
    """The change from a factor's first level to another, in each of some backgrounds."""

    backgrounds: Runs
    """With a column for each factor of the schema."""
    estimates: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Curvature:
    """The centre points less what straight lines between the corners give there, and its test."""

    effect: Effect
    p_value: float


@dataclass(frozen=True)
class Outlier:
    """A value far from what the other runs lead one to expect."""

    row: int
    setting: dict[str, Level]
    value: float
    expected: float


@dataclass(frozen=True)
class RankedSetting:
    """A setting's estimated mean with its interval, and its measured mean if it has ``runs``."""

    setting: dict[str, Level]
    estimate: float
    low: float
    high: float
    runs: int
    measured: float | None
    against_baseline: Effect | None
    """This setting minus the baseline, if there is one."""
    others: dict[str, float | None] = field(default_factory=dict)
    """The measured mean of each further response."""


@dataclass(frozen=True)
class AmongBest:
    """A factor's commonest level in the best settings, and the ``share`` of them that have it."""

    level: Level
    share: float
    loss: Effect
    """How much worse those settings get, on average, at the factor's other levels."""
    matters: bool


@dataclass(frozen=True)
class Tradeoff:
    """A setting, and its mean of each response."""

    setting: dict[str, Level]
    values: dict[str, float]
