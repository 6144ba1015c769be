"""All that a study is, apart from its runs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from wwbcore._internal import MAX_SEED, as_integer
from wwblab.studies.factors import Codes, NamedFactor, Setting
from wwblab.studies.phrases import unused
from wwblab.studies.requirements import Requirement, as_requirements
from wwblab.studies.secrets import hidden
from wwblab.studies.space import NamedSpace, Rules
from wwblab.studies.spelling import number
from wwblab.studies.template import Template

MAX_REPEATS = 1_000
MAX_RESPONSES = 32
TIMED = "seconds"

Options = dict[str, Any]
"""What a user states of a study, by the names in `Definition.options`."""
Words = Mapping[str, tuple[str, ...]]
"""The words of ``command``, ``build``, ``pattern``, ``time``, ``warmup`` and ``timeout``."""


@dataclass(frozen=True)
class Definition:
    """What is varied and measured, and how runs are chosen and made."""

    space: NamedSpace
    responses: Mapping[str, bool]
    """Whether each response is to be minimised. The first one steers."""
    requirements: tuple[Requirement, ...] = ()
    baseline: Setting | None = None
    """A factor that it leaves out is at its first level."""
    goal: str = "effects"
    repeats: int = 1
    method: Any = "structured"
    seed: int = 0
    was: Setting = field(default_factory=dict)
    """For each factor that was added later, its level in the runs before that."""
    program: Words = field(default_factory=dict)
    """It is there to be compared and shown, and is never run. It holds no secret."""
    units: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.goal not in ("effects", "best"):
            raise ValueError(f"the goal is 'effects' or 'best', not {self.goal!r:.60}")
        if len(self.responses) > MAX_RESPONSES:
            raise ValueError(f"a study has at most {MAX_RESPONSES} responses")
        if both := [name for name in self.responses if name in self.space.names]:
            raise ValueError(f"{both[0]!r} names both a factor and the response; pass response=")
        vars(self).update(
            repeats=as_integer(self.repeats, "repeats", 1, MAX_REPEATS),
            seed=as_integer(self.seed, "the seed", 0, MAX_SEED),
            was=self.space.part(self.space.pattern(self.was)),
            program={
                key: tuple(words) if key == "pattern" else hidden(words)
                for key, words in sorted(self.program.items())
                if words
            },
            baseline=self.baseline_run and self.space.setting(self.baseline_run),
        )

    @classmethod
    def of(
        cls,
        levels: Mapping[str, NamedFactor],
        responses: Mapping[str, bool],
        invalid: Iterable[Setting] = (),
        inactive_unless: Rules | None = None,
        require: str | Iterable[str] = (),
        **others: Any,
    ) -> "Definition":
        space = NamedSpace.of([*levels.values()], invalid, inactive_unless)
        return cls(space, responses, as_requirements(require, [*responses]), **others)

    @property
    def options(self) -> Options:
        """The arguments of `of` that give this study."""
        others = ("responses", "baseline", "goal", "repeats", "method", "seed", "was", "units")
        return {
            "levels": {factor.name: factor for factor in self.space.factors},
            "invalid": [self.space.part(pattern) for pattern in self.space.invalid],
            "inactive_unless": self.space.inactive_unless,
            "require": list(map(str, self.requirements)),
            "program": {key: list(words) for key, words in self.program.items()},
            **{name: getattr(self, name) for name in others},
        }

    def still_true(self, factors: Mapping[str, NamedFactor]) -> Options:
        """Return the options, less those that name a factor or a level that ``factors`` lack."""

        def holds(setting: Setting) -> bool:
            return all(name in factors and factors[name].has(x) for name, x in setting.items())

        # A guard that loses all its levels keeps an empty list, which only a new rule can mend.
        rules = {
            name: {g: [*filter(factors[g].has, x)] for g, x in guards.items() if g in factors}
            for name, guards in self.space.guards.items()
            if name in factors
        }
        return self.options | {
            "invalid": [*filter(holds, self.options["invalid"])],
            "inactive_unless": {name: guards for name, guards in rules.items() if guards},
            "was": {name: level for name, level in self.was.items() if holds({name: level})},
            "baseline": self.baseline if holds(self.baseline or {}) else None,
        }

    @cached_property
    def baseline_run(self) -> Codes | None:
        return None if self.baseline is None else self.space.completed(self.baseline)

    @cached_property
    def seed_name(self) -> str:
        """What tells repeats apart: "seed", unless that has another meaning."""
        return unused("repeat", self.taken) if "seed" in self.taken else "seed"

    @property
    def taken(self) -> set[str]:
        """The names that no other column of a file may have, in any letter case."""
        return {name.casefold() for name in (*self.space.names, *self.responses)}

    @property
    def time_limit(self) -> float | None:
        """The seconds after which a program is ended. What is no number gives 0."""
        given = self.program.get("timeout")
        return number("".join(given)) or 0.0 if given else None

    def least_time(self, duration: float) -> float:
        """Return the least that `TIMED` would have been in a run that timed out, or else 0."""
        if "time" not in self.program or (self.time_limit is None and "build" in self.program):
            return 0.0
        return min(duration, self.time_limit or duration)

    @property
    def template(self) -> Template | None:
        command, build = self.program.get("command"), self.program.get("build", ())
        return Template(self.space, command, build) if command else None

    @property
    def caveats(self) -> list[str]:
        """What an analysis of the chosen runs should add."""
        searched = "These runs were chosen to find the best setting; the verdict is about effects."
        return [searched] if self.goal == "best" else []

    def same_as(self, other: "Definition | None") -> bool:
        """As ``==``, which does not see that another response steers."""
        return self is other or (self == other and [*self.responses] == [*other.responses])
