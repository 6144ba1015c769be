"""Names and level labels over a `wwbcore.Space`."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

import wwbcore
from wwbcore._internal import MAX_LEVELS, MAX_SPACE_FACTORS, Factor
from wwblab._text import first_few
from wwblab.studies.spelling import EMPTY_LEVEL, level_key

if TYPE_CHECKING:
    import pandas as pd

MAX_FACTORS = MAX_SPACE_FACTORS
MAX_CONSTRAINTS = 1_000
MAX_VALUE = 1e100  # Variances square it.

Level = bool | int | float | str | None
Setting = Mapping[str, Level]
Codes = tuple[Any, ...]
"""One run, with an entry for each factor: a level's code, or a number in a range."""
Pattern = tuple[tuple[int, Any], ...]
"""Some factors, each with an entry."""
Runs = NDArray[Any]
"""Integers, or floats where a factor is a range."""
Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


class _ListedLevels(tuple[Level, ...]):
    def __new__(cls, levels: Iterable[Level]) -> Self:
        return super().__new__(cls, _listed(levels, cls.__name__))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({list(self)})"


class Ordered(_ListedLevels):
    """Levels of which neighbours are alike, as in ``Ordered(["S", "M", "L"])``.

    Parameters
    ----------
    levels : iterable
        From 2 to 32 levels, in their order. Numbers are ordered without this.
    """


class Categorical(_ListedLevels):
    """Levels that have no order, though they may be numbers, as in ``Categorical([3, 1, 2])``.

    Parameters
    ----------
    levels : iterable
        From 2 to 32 levels. Effects are measured from the first. Text is categorical without this.
    """


@dataclass(frozen=True)
class NamedFactor:
    """A choice, with the label of each level. ``ordered``: neighbouring levels are alike."""

    name: str
    levels: tuple[Level, ...] = (False, True)
    ordered: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise ValueError(f"a factor needs a name, got {self.name!r}")
        if not 2 <= len(self.levels) <= MAX_LEVELS:
            raise ValueError(
                f"{self.name!r} needs 2 to {MAX_LEVELS} levels, got {len(self.levels)}"
            )
        for place, level in enumerate(self.levels):
            if not isinstance(level, Level) or (
                isinstance(level, float) and not math.isfinite(level)
            ):
                raise ValueError(
                    f"{self.name!r}: a level is text, a number, a bool or None, not {level!r}"
                )
            if (level in self.levels[:place] or self._keys[place] in self._keys[:place]) and any(
                _same(level, earlier) for earlier in self.levels[:place]
            ):
                count = "two" if len(self.levels) == 2 else len(self.levels)
                raise ValueError(
                    f"{self.name!r} needs {count} different levels, got {level!r} twice"
                )

    @cached_property
    def core(self) -> Factor:
        """The same factor on level codes. Ordered numbers lie at their values."""
        numbers = [key for key in self._keys if isinstance(key, float)]
        placed = self.ordered and len(set(numbers)) == len(self.levels) > 2
        return wwbcore.Space([numbers if placed else len(self.levels)], [self.ordered]).factors[0]

    def level(self, code: Any) -> Level:
        return self.levels[int(code)]

    def rounded(self, code: Any, extra: int = 0) -> Any:
        return code

    def has(self, level: object) -> bool:
        try:
            self.code(level)
        except ValueError:
            return False
        return True

    def code(self, level: object) -> Any:
        """Return a level's place among the levels, however a file spells it."""
        if None in self.levels and str(level) in ("nan", "<NA>") and not isinstance(level, str):
            level = None  # As pandas holds it.
        if isinstance(level, Level | np.generic) and level in self.levels:
            return self.levels.index(level)
        key = key_of(level)
        if self._keys.count(key) == 1:
            return self._keys.index(key)
        if all(isinstance(known, bool) for known in self.levels) and key in (0.0, 1.0):
            return self.levels.index(key == 1.0)
        *others, last = map(repr, self.levels)
        raise ValueError(
            f"{self.name!r} is {first_few(others, MAX_LEVELS)} or {last}, not {level!r}"
        )

    @cached_property
    def _keys(self) -> list[float | str]:
        return list(map(key_of, self.levels))


@dataclass(frozen=True)
class NamedRange(NamedFactor):
    """A number to choose, which is its own code. Its ``levels`` are its two ends."""

    levels: tuple[Any, ...] = (0.0, 1.0)
    ordered: bool = True
    log: bool = False
    integer: bool = False

    def __post_init__(self) -> None:
        try:
            object.__setattr__(self, "levels", (self.core.low, self.core.high))
        except ValueError as error:
            raise ValueError(f"{self.name!r}: {error}") from None
        super().__post_init__()

    @cached_property
    def core(self) -> wwbcore.Range:
        low, high = self.levels
        return wwbcore.Range(low, high, self.log, self.integer)

    def level(self, code: Any) -> Level:
        return int(code) if self.integer else float(code)

    def code(self, level: object) -> Any:
        """A number that single precision or a spreadsheet has changed a little is put back."""
        number = level if type(level) is float and math.isfinite(level) else key_of(level)
        low, high = self.levels
        if not isinstance(number, str) and not self.integer:
            near = self.rounded(min(max(number, low), high))
            number = near if abs(near - number) <= 1e-6 * min(abs(near), high - low) else number
        if isinstance(number, str) or not low <= number <= high or (self.integer and number % 1):
            raise ValueError(f"{self.name!r} takes {self.core.domain}, not {level!r}")
        return number

    def rounded(self, code: Any, extra: int = 0) -> Any:
        """Keep the digits that tell thousandths of the range apart, and ``extra`` more."""
        low, high = self.levels
        if self.integer or code in self.levels:
            return code
        if self.log:
            digits = max(3, 3 - math.floor(math.log10(math.log(high) - math.log(low))))
            number = float(f"{code:.{digits + extra}g}")
        else:
            number = round(code, 3 + extra - math.floor(math.log10(high - low)))
        return min(max(number + 0.0, low), high)  # Adding 0 makes 0 of -0.


def key_of(level: object) -> float | str:
    """Return what identifies a level in a file."""
    key = level_key(label(level).strip())
    return key.lower() if isinstance(key, str) and key.lower() in ("true", "false") else key


def _same(one: Level, other: Level) -> bool:
    """Tell whether a file could not tell two levels apart. As text, 1.1 and 1.10 are versions."""
    if one == other:
        return True
    versions = all(isinstance(x, str) and re.fullmatch(r"\d+\.[1-9]\d*", x) for x in (one, other))
    return not versions and key_of(one) == key_of(other)


def label(level: object) -> str:
    """Spell a level for a file or a report."""
    return str(level) or EMPTY_LEVEL


def describe(setting: Setting) -> str:
    """Spell a setting on one line."""
    return ", ".join(f"{name}={label(level)}" for name, level in setting.items())


def mask_of(run: Sequence[int]) -> str:
    """Spell a run without ranges as one character for each factor's code: 0 to 9, then a to v."""
    return "".join(np.base_repr(code, MAX_LEVELS).lower() for code in run)


def as_factors(
    factors: Iterable[str | NamedFactor] | Mapping[str, Iterable[Level] | wwbcore.Range],
) -> list[NamedFactor]:
    """Accept names, `NamedFactor` objects, or a mapping of names to levels or ranges."""
    if isinstance(factors, str | int):
        raise ValueError(f"factors are a list of names or a mapping to levels, got {factors!r}")
    if not isinstance(factors, Mapping):
        return [item if isinstance(item, NamedFactor) else NamedFactor(item) for item in factors]
    return [factor_of(name, levels) for name, levels in factors.items()]


def factor_of(name: str, levels: Iterable[Level] | wwbcore.Range) -> NamedFactor:
    """Name some levels. Unless they say what they are, three or more numbers are ordered."""
    if isinstance(levels, wwbcore.Range):
        return NamedRange(name, (levels.low, levels.high), True, levels.log, levels.integer)
    listed = _listed(levels, repr(name))
    if isinstance(levels, Ordered | Categorical):
        return NamedFactor(name, listed, isinstance(levels, Ordered))
    numeric = all(isinstance(x, int | float) and not isinstance(x, bool) for x in listed)
    return NamedFactor(name, listed, numeric and len(listed) > 2)


def _listed(levels: Any, owner: str) -> tuple[Level, ...]:
    if isinstance(levels, str | bytes | Set | Mapping) or not np.iterable(levels):
        raise ValueError(f"{owner} needs a list of levels, such as (off, on), got {levels!r:.60}")
    listed = tuple(map(_native, islice(levels, MAX_LEVELS + 1)))
    if len(listed) > MAX_LEVELS:
        raise ValueError(f"{owner} has too many levels: a factor takes 2 to {MAX_LEVELS}")
    return listed


def _native(level: Level | np.generic) -> Level:
    return level.item() if isinstance(level, np.generic) else level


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
        inactive_unless: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> "NamedSpace":
        """Check and combine what a user states by name."""
        if isinstance(invalid, Mapping):
            raise ValueError(f"invalid is a list of combinations, such as [{dict(invalid)}]")
        if not 1 <= len(factors) <= MAX_FACTORS:
            raise ValueError(f"a study has 1 to {MAX_FACTORS} factors, got {len(factors)}")
        [(name, count)] = Counter(factor.name for factor in factors).most_common(1)
        if count > 1:
            raise ValueError(f"two factors are named {name!r}")
        space = cls(tuple(factors))
        needs = []
        for name, setting in (inactive_unless or {}).items():
            for guard, level in space._conditions(setting):
                if guard == space.index(name):
                    raise ValueError(f"{name!r} cannot be inactive depending on itself")
                needs.append(Need(space.index(name), guard, level))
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

    @property
    def inactive_unless(self) -> dict[str, dict[str, Any]]:
        """The needs, as a user states them: each guard with a level, or a list of several."""
        stated: dict[str, dict[str, Any]] = {}
        for factor, guard, _ in self.needs:
            codes = [need.level for need in self.needs if need[:2] == (factor, guard)]
            levels = list(map(self.factors[guard].level, codes))
            own = stated.setdefault(self.names[factor], {})
            own[self.names[guard]] = levels if len(levels) > 1 else levels[0]
        return stated

    @cached_property
    def has_ranges(self) -> bool:
        return any(isinstance(factor, NamedRange) for factor in self.factors)

    def index(self, name: str) -> int:
        if name not in self.names:
            raise ValueError(f"no factor is named {name!r}; there are {', '.join(self.names)}")
        return self.names.index(name)

    def pattern(self, setting: Setting) -> Pattern:
        """Code a setting of some of the factors."""
        if not hasattr(setting, "items") or not len(setting):  # A DataFrame's row will do.
            raise ValueError(f"expected a mapping of factor names to levels, got {setting!r}")
        places = {self.index(name): level for name, level in setting.items()}
        return tuple((i, self.factors[i].code(level)) for i, level in places.items())

    def held(self, fixed: Setting | None) -> Pattern:
        """As `pattern`, where no factor need be named."""
        if fixed is None or (hasattr(fixed, "items") and not len(fixed)):
            return ()
        return self.pattern(fixed)

    def codes(self, run: Setting | str) -> Codes:
        """Code a setting of every factor, or a string as `mask_of` spells it."""
        if isinstance(run, str):
            return self._unmasked(run)
        given = dict(self.pattern(run))
        if missing := [name for i, name in enumerate(self.names) if i not in given]:
            raise ValueError(f"the run gives no level for {', '.join(missing)}")
        return tuple(given[i] for i in range(len(self.factors)))

    def completed(self, baseline: Setting) -> Codes:
        """Code a baseline. A factor that it leaves out is at its first level, or its low end."""
        given = dict(self.pattern(baseline))
        run = tuple(given.get(i, f.code(f.levels[0])) for i, f in enumerate(self.factors))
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
        runs = np.empty((len(frame), len(self.factors)), self.runs(()).dtype)
        for factor, codes in zip(self.factors, runs.T, strict=True):
            if (found := list(frame.columns).count(factor.name)) != 1:
                raise ValueError(f"the settings need one column {factor.name!r}, and have {found}")
            places, levels = frame[factor.name].factorize(use_na_sentinel=False)
            codes[:] = np.array([factor.code(level) for level in levels.tolist()])[places]
        return runs

    def setting(self, run: Iterable[Any]) -> dict[str, Level]:
        """Return the level of each factor."""
        return self.part(enumerate(run))

    def part(self, pattern: Iterable[tuple[int, Any]]) -> dict[str, Level]:
        """Return the levels of the factors in a pattern."""
        return {self.names[i]: self.factors[i].level(code) for i, code in pattern}

    def forbidding(self, patterns: Iterable[Pattern]) -> "NamedSpace":
        """Also forbid these runs. Beside a range, one run is too small a part to take out."""
        added = () if self.has_ranges else tuple(patterns)
        return replace(self, invalid=self.invalid + added) if added else self

    def _levels(self, setting: Setting) -> Pattern:
        """As `pattern`, for what can only name levels."""
        pattern = self.pattern(setting)
        if ranges := [self.names[i] for i, _ in pattern if not self.factors[i].core.has_levels]:
            raise ValueError(
                f"a condition or an invalid combination names levels, and {ranges[0]!r} is a range"
            )
        return pattern

    def _conditions(self, stated: Mapping[str, Any]) -> Pattern:
        """Code guards, each with a level or a list of levels."""
        if not isinstance(stated, Mapping) or not stated:
            return self._levels(stated)
        found: Pattern = ()
        for guard, given in stated.items():
            levels = list(given) if isinstance(given, list | tuple | Set) else [given]
            if not levels:
                raise ValueError(f"a condition on {guard!r} needs at least one level")
            found += tuple(sorted(self._levels({guard: level})[0] for level in levels))
        return found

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
