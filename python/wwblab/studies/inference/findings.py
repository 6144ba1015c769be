"""What an analysis found, by the user's names: all that a view renders."""

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from wwblab.studies.factors import Floats, Level
from wwblab.studies.inference.estimates import LEVEL, Conditional
from wwblab.studies.schema import Schema

CONVENTION = (
    "A main effect is the response with the factor on minus with it off, averaged over the valid "
    "backgrounds. An interaction is how much one factor's effect changes when the other goes on: "
    f"twice the textbook's pair effect. Intervals are {LEVEL:.0%}."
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
class Findings:
    """Effects, best runs and a verdict."""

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
    more_runs_needed: bool
    verdict: str
    notes: list[str]
    schema: Schema = field(repr=False, compare=False)
    _conditionals: dict[str, Conditional] = field(repr=False, compare=False)

    @property
    def factors(self) -> list[str]:
        return list(self.levels)

    def as_dict(self) -> dict[str, Any]:
        """Return the document that ``wwb analyze --json`` prints."""
        held_out = self.held_out
        return {
            "response": self.response,
            "minimize": self.minimize,
            "factors": self.factors,
            "levels": {name: list(levels) for name, levels in self.levels.items()},
            "left_out": self.left_out,
            "runs": self.runs,
            "distinct_runs": self.distinct_runs,
            "method": self.method,
            "convention": CONVENTION,
            "noise": {"sd": self.noise_sd, "source": self.noise_source},
            "main_effects": {name: effect._asdict() for name, effect in self.main_effects.items()},
            "interactions": [
                {"factors": list(pair), **effect._asdict()}
                for pair, effect in self.interactions.items()
            ],
            "aliases": self.aliases,
            "reversals": [asdict(reversal) for reversal in self.reversals],
            "inactive": self.inactive,
            "best_measured": asdict(self.best_measured),
            "best_predicted": asdict(self.best_predicted),
            "held_out": {key: getattr(held_out, key) for key in ("rmse", "baseline_rmse", "model")},
            "centre_points": self.centre_points,
            "more_runs_needed": self.more_runs_needed,
            "verdict": self.verdict,
            "notes": self.notes,
        }
