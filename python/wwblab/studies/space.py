"""A `wwbcore.Space` by names: settings, invalid combinations and conditions, to codes and back."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import wwbcore
from wwbcore._internal import MAX_SPACE_FACTORS, inactive
from wwblab.studies.factors import (
    Codes,
    Floats,
    Level,
    NamedFactor,
    Pattern,
    Runs,
    Setting,
    describe,
    mask_of,
)

if TYPE_CHECKING:
    import pandas as pd

MAX_CONSTRAINTS = 1_000

Rules = Mapping[str, Mapping[str, Any]]


class Need(NamedTuple):
    """``factor`` changes nothing unless ``guard`` has the code ``level``, or another need's."""

    factor: int
    guard: int
    level: int


@dataclass(frozen=True)
class NamedSpace:
    """Factors, the combinations that cannot be run, and what switches factors off."""

    factors: tuple[NamedFactor, ...]
    invalid: tuple[Pattern, ...] = ()
    needs: tuple[Need, ...] = ()

    @classmethod
    def of(
        cls,
        factors: Sequence[NamedFactor],
        invalid: Iterable[Setting] = (),
        inactive_unless: Rules | None = None,
    ) -> "NamedSpace":
        """Check and combine what a user states by name."""
        if isinstance(invalid, Mapping):
            raise ValueError(f"invalid is a list of combinations, such as [{dict(invalid)}]")
        if not 1 <= len(factors) <= MAX_SPACE_FACTORS:
            raise ValueError(f"a study has 1 to {MAX_SPACE_FACTORS} factors, got {len(factors)}")
        space = cls(tuple(by_name(factors).values()))
        needs = [n for item in (inactive_unless or {}).items() for n in space._needs_of(*item)]
        stated = [tuple(sorted(space._levels(setting))) for setting in invalid]
        if len(stated) > MAX_CONSTRAINTS:
            raise ValueError(f"at most {MAX_CONSTRAINTS:,} invalid combinations can be declared")
        return cls(space.factors, tuple(dict.fromkeys(stated)), tuple(dict.fromkeys(needs)))

    @cached_property
    def core(self) -> wwbcore.Space:
        """The same space on level codes."""
        rules = [
            wwbcore.Rule(factor, when={guard: closed})
            for factor, guard in dict.fromkeys(need[:2] for need in self.needs)
            for closed in range(len(self.factors[guard].levels))
            if (factor, guard, closed) not in self.needs
        ]
        return wwbcore.Space([factor.core for factor in self.factors], (), rules, self.invalid)

    @cached_property
    def names(self) -> list[str]:
        return [factor.name for factor in self.factors]

    @cached_property
    def guards(self) -> dict[str, dict[str, list[Level]]]:
        """For each conditional factor, the levels of each guard at which it acts."""
        found: dict[str, dict[str, list[Level]]] = {}
        for factor, guard, code in self.needs:
            levels = found.setdefault(self.names[factor], {}).setdefault(self.names[guard], [])
            levels.append(self.factors[guard].level(code))
        return found

    @property
    def inactive_unless(self) -> dict[str, dict[str, Any]]:
        """The guards as a user states them, where one level needs no list."""
        return {
            name: {guard: x if len(x) > 1 else x[0] for guard, x in guards.items()}
            for name, guards in self.guards.items()
        }

    @cached_property
    def has_ranges(self) -> bool:
        return not all(factor.core.has_levels for factor in self.factors)

    def index(self, name: str) -> int:
        if name not in self.names:
            raise ValueError(f"no factor is named {name!r}; there are {', '.join(self.names)}")
        return self.names.index(name)

    def factor(self, name: str) -> NamedFactor:
        return self.factors[self.index(name)]

    def pattern(self, setting: Setting | None) -> Pattern:
        """Code a setting of some of the factors, or of none."""
        if setting is None:
            return ()
        if not hasattr(setting, "items"):  # A DataFrame's row will do.
            raise ValueError(f"expected a mapping of factor names to levels, got {setting!r}")
        places = {self.index(name): level for name, level in setting.items()}
        return tuple((i, self.factors[i].code(level)) for i, level in places.items())

    def codes(self, run: Setting | str) -> Codes:
        """Code a setting of every factor, or a string as `mask_of` spells it."""
        if isinstance(run, str):
            return self._unmasked(run)
        if self.needs and hasattr(run, "items"):
            run = {n: x for n, x in run.items() if not self.factor(n).is_unset_by(x)}
        given, every = dict(self.pattern(run)), range(len(self.factors))
        if len(given) < len(every):
            [whole] = filled = self.filled(np.array([[given.get(i, np.nan) for i in every]]))
            self._check_whole(filled)
            given = {i: type(self._firsts[i])(whole[i]) for i in every} | given
        return tuple(given[i] for i in every)

    def filled(self, runs: Floats) -> Floats:
        """Give a factor that is inactive and has no level, which is NaN, its first valid one."""
        if not self.needs or not (gaps := np.isnan(runs)).any():
            return runs
        whole = np.where(gaps, self._firsts, runs).clip(self._firsts).astype(self.runs(()).dtype)
        gaps &= inactive(self.core, whole)
        for i in np.flatnonzero(gaps.any(axis=0)) if self.invalid else ():
            for code in range(1, len(self.factors[i].levels) * self.factors[i].core.has_levels):
                whole[gaps[:, i] & ~self.core.allows(whole), i] = code
        return np.where(gaps, whole, runs)

    def _check_whole(self, runs: Floats) -> None:
        if missing := [self.names[i] for i in np.flatnonzero(np.isnan(runs).any(axis=0))]:
            raise ValueError(f"the run gives no level for {', '.join(missing)}")

    @cached_property
    def _firsts(self) -> Codes:
        return tuple(factor.code(factor.levels[0]) for factor in self.factors)

    def check_measured(self, runs: Runs | Sequence[Codes]) -> None:
        if self.invalid and not (allowed := self.core.allows(runs)).all():
            run = describe(self.setting(runs[int(np.argmin(allowed))]))
            raise ValueError(f"the run ({run}) has a value, but is declared invalid")

    def completed(self, baseline: Setting) -> Codes:
        """Code a baseline. A factor that it leaves out is at its first level, or its low end."""
        given = dict(self.pattern(baseline))
        run = tuple(given.get(i, first) for i, first in enumerate(self._firsts))
        if not self.core.allows(run):
            raise ValueError("the baseline is a combination that is declared invalid")
        return run

    def runs(self, listed: Iterable[Sequence[Any]]) -> Runs:
        """Stack runs as an array, which has its columns even if there is no run."""
        return np.array(list(listed), float if self.has_ranges else np.int64).reshape(
            -1, len(self.factors)
        )

    def runs_in(self, frame: "pd.DataFrame") -> Runs:
        """Code the rows of a DataFrame that has a column for each factor."""
        ruled = [self.names[need.factor] for need in self.needs]
        frame = frame.assign(**{name: None for name in ruled if name not in frame})
        runs = np.empty((len(frame), len(self.factors)))
        for i, factor in enumerate(self.factors):
            if (found := list(frame.columns).count(factor.name)) != 1:
                raise ValueError(f"the settings need one column {factor.name!r}, and have {found}")
            places, levels = frame[factor.name].factorize(use_na_sentinel=False)
            codes = [np.nan if factor.is_unset_by(x) else factor.code(x) for x in levels.tolist()]
            runs[:, i] = np.array(codes)[places]
        self._check_whole(runs := self.filled(runs))
        return runs.astype(self.runs(()).dtype)

    def setting(self, run: Iterable[Any]) -> dict[str, Level]:
        """Return the level of each factor."""
        return self.part(enumerate(run))

    def acting(self, setting: Setting) -> Setting:
        """Leave out the conditional factors that do nothing in a setting."""
        [idle] = inactive(self.core, self.runs([self.codes(setting)]))
        return {name: setting[name] for name, off in zip(self.names, idle, strict=True) if not off}

    def part(self, pattern: Iterable[tuple[int, Any]]) -> dict[str, Level]:
        """Return the levels of the factors in a pattern."""
        return {self.names[i]: self.factors[i].level(code) for i, code in pattern}

    def _levels(self, setting: Setting) -> Pattern:
        """As `pattern`, for what can only name levels."""
        if not (pattern := self.pattern(setting)):
            raise ValueError("a condition or an invalid combination needs at least one level")
        if ranges := [self.names[i] for i, _ in pattern if not self.factors[i].core.has_levels]:
            raise ValueError(
                f"a condition or an invalid combination names levels, and {ranges[0]!r} is a range"
            )
        return pattern

    def _needs_of(self, name: str, guards: Mapping[str, Any]) -> Iterator[Need]:
        """Code a factor's guards, each with a level or a list of levels."""
        if not isinstance(guards, Mapping) or not guards:
            raise ValueError(f"expected a mapping of factor names to levels, got {guards!r}")
        if name in guards:
            raise ValueError(f"{name!r} cannot be inactive depending on itself")
        for guard, given in guards.items():
            levels = given if isinstance(given, list | tuple | Set) else [given]
            if not levels:
                raise ValueError(
                    f"{name!r} would never act, since {guard!r} has none of the levels that it "
                    "needs. Keep one, or say where it acts now with --inactive-unless"
                )
            yield from sorted(Need(self.index(name), *self._levels({guard: x})[0]) for x in levels)

    def _unmasked(self, mask: str) -> Codes:
        if self.has_ranges:
            raise ValueError("a mask cannot hold a number in a range, so give each factor by name")
        digits = [mask_of(range(len(factor.levels))) for factor in self.factors]
        codes = tuple(map(str.find, digits, mask))
        if len(mask) != len(digits) or -1 in codes:
            raise ValueError(
                f"a mask has one level code for each of the {len(digits)} factors, "
                f"such as {'0' * len(digits)!r}, got {mask[:120]!r}"
            )
        return codes


def by_name(factors: Iterable[NamedFactor]) -> dict[str, NamedFactor]:
    named: dict[str, NamedFactor] = {}
    for factor in factors:
        if factor.name in named:
            raise ValueError(f"two factors are named {factor.name!r}")
        named[factor.name] = factor
    return named
