"""The columns of a sweep that a report can rank by."""

from typing import Any, NamedTuple

LABELS = {
    "recovery": "Recovery",
    "effect_mae": "Effect error",
    "interaction_mae": "Interaction error",
    "grid_mae": "Cell error",
    "max_effect_error": "Largest effect error",
    "unmeasured_error": "Unmeasured error",
    "regret": "Regret",
    "best_run_regret": "Best run's regret",
    "coverage": "Coverage",
    "interval_width": "Interval width",
    "interval_score": "Interval score",
    "cpu_seconds": "CPU seconds",
}
# The option without which a sweep lacks the column.
OPTIONS = dict.fromkeys(("coverage", "interval_width", "interval_score"), "--intervals")
OPTIONS["cpu_seconds"] = "--timed"


class Measure(NamedTuple):
    name: str = "recovery"
    level: float | None = None
    """The probability of the intervals, if it measures those."""

    @property
    def label(self) -> str:
        return LABELS[self.name]

    @property
    def ideal(self) -> float:
        return {"recovery": 1.0, "coverage": self.level or 0.0}.get(self.name, 0.0)

    @property
    def is_share(self) -> bool:
        """Whether it runs from 0 to 1, with 0 the worst. The others are best at 0, in any units."""
        return self.name in ("recovery", "coverage")

    @property
    def is_time(self) -> bool:
        """A time is the mean of a shard's episodes, so it does not show how they vary."""
        return self.name == "cpu_seconds"

    @property
    def digits(self) -> str:
        return ".3f" if self.is_share else ".3g"

    def merit(self, scores: Any) -> Any:
        """Return what to rank by, from the highest down."""
        return -abs(scores - self.ideal)


RECOVERY = Measure()
