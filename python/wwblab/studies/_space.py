"""Named factors, and what is known about their combinations."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

import wwbcore
from wwblab.studies._cells import EMPTY_LEVEL, level_key

MAX_FACTORS = 62  # A mask is one int64.
MAX_LISTED_FACTORS = 20  # Rules and suggestions need a list of all 2**d masks.
MAX_CONSTRAINTS = 1_000
MAX_VALUE = 1e100  # Variances square it.

Level = bool | int | float | str | None
Setting = Mapping[str, Level]
Masks = NDArray[np.int64]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Factor:
    """An on/off choice, with the label of each level."""

    name: str
    off: Level = False
    on: Level = True

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise ValueError(f"a factor needs a name, got {self.name!r}")
        for level in self.levels:
            if not isinstance(level, Level) or (
                isinstance(level, float) and not math.isfinite(level)
            ):
                raise ValueError(
                    f"{self.name!r}: a level is text, a number, a bool or None, not {level!r}"
                )
        if self.off == self.on or key_of(self.off) == key_of(self.on):
            raise ValueError(f"{self.name!r} needs two different levels, got {self.off!r} twice")

    @property
    def levels(self) -> tuple[Level, Level]:
        return self.off, self.on

    def bit(self, level: object) -> int:
        """Return 0 for the off level and 1 for the on level, however a file spells them."""
        keys = [key_of(self.off), key_of(self.on)]
        if level in self.levels:
            return self.levels.index(level)
        if key_of(level) in keys:
            return keys.index(key_of(level))
        if isinstance(self.off, bool) and key_of(level) in (0.0, 1.0):
            return self.levels.index(key_of(level) == 1.0)
        raise ValueError(f"{self.name!r} is {self.off!r} or {self.on!r}, not {level!r}")


def key_of(level: object) -> float | str:
    """Return what identifies a level in a file."""
    key = level_key(label(level).strip())
    return key.lower() if isinstance(key, str) and key.lower() in ("true", "false") else key


def label(level: object) -> str:
    """Spell a level for a file or a report."""
    return str(level) or EMPTY_LEVEL


def as_factors(factors: Iterable[str | Factor] | Mapping[str, Sequence[Level]]) -> list[Factor]:
    """Accept names, `Factor` objects, or a mapping of names to ``(off, on)``."""
    if isinstance(factors, str | int):
        raise ValueError(f"factors are a list of names or a mapping to levels, got {factors!r}")
    if not isinstance(factors, Mapping):
        return [factor if isinstance(factor, Factor) else Factor(factor) for factor in factors]
    for name, levels in factors.items():
        if not isinstance(levels, list | tuple | np.ndarray) or len(levels) != 2:
            raise ValueError(f"{name!r} needs two levels, (off, on), got {levels!r}")
    return [Factor(name, *map(_native, levels)) for name, levels in factors.items()]


def _native(level: Level | np.generic) -> Level:
    return level.item() if isinstance(level, np.generic) else level


@dataclass(frozen=True)
class Space:
    """Factors, the combinations that cannot be run, and the rules that switch factors off.

    Each of ``invalid`` is a pair ``(which, levels)`` and forbids the masks with
    ``mask & which == levels``.
    """

    factors: tuple[Factor, ...]
    invalid: tuple[tuple[int, int], ...] = ()
    rules: tuple[wwbcore.Rule, ...] = ()

    @classmethod
    def of(
        cls,
        factors: Sequence[Factor],
        invalid: Iterable[Setting] = (),
        inactive_unless: Mapping[str, Setting] | None = None,
    ) -> "Space":
        """Check and combine what a user states by name."""
        if not 1 <= len(factors) <= MAX_FACTORS:
            raise ValueError(f"a study has 1 to {MAX_FACTORS} factors, got {len(factors)}")
        [(name, count)] = Counter(factor.name for factor in factors).most_common(1)
        if count > 1:
            raise ValueError(f"two factors are named {name!r}")
        space = cls(tuple(factors))
        rules = []
        for name, needs in (inactive_unless or {}).items():
            for guard, bit in space.bits_of(needs).items():
                if guard == space.index(name):
                    raise ValueError(f"{name!r} cannot be inactive depending on itself")
                rules.append(wwbcore.Rule(space.index(name), when={guard: 1 - bit}))
        if rules and len(factors) > MAX_LISTED_FACTORS:
            raise ValueError(f"inactive-unless rules take at most {MAX_LISTED_FACTORS} factors")
        patterns = [space.pattern(space.bits_of(setting)) for setting in invalid]
        if len(patterns) > MAX_CONSTRAINTS:
            raise ValueError(f"at most {MAX_CONSTRAINTS:,} invalid combinations can be declared")
        return cls(space.factors, tuple(patterns), tuple(rules))

    @property
    def size(self) -> int:
        return len(self.factors)

    @property
    def names(self) -> list[str]:
        return [factor.name for factor in self.factors]

    def index(self, name: str) -> int:
        if name not in self.names:
            raise ValueError(f"no factor is named {name!r}; there are {', '.join(self.names)}")
        return self.names.index(name)

    def flag(self, factor: int) -> int:
        """Return the mask in which this factor alone is on."""
        return 1 << (self.size - 1 - factor)

    def bits_of(self, setting: Setting) -> dict[int, int]:
        if not hasattr(setting, "items") or not len(setting):  # A DataFrame's row will do.
            raise ValueError(f"expected a mapping of factor names to levels, got {setting!r}")
        places = {self.index(name): level for name, level in setting.items()}
        return {i: self.factors[i].bit(level) for i, level in places.items()}

    def pattern(self, bits: Mapping[int, int]) -> tuple[int, int]:
        return sum(map(self.flag, bits)), sum(self.flag(i) for i in bits if bits[i])

    def mask(self, run: Setting | str) -> int:
        """Return the mask of a setting of every factor, or of a string of 0s and 1s."""
        if isinstance(run, str):
            return int(wwbcore.parse_masks(run, self.size))
        bits = self.bits_of(run)
        if missing := [name for i, name in enumerate(self.names) if i not in bits]:
            raise ValueError(f"the run gives no level for {', '.join(missing)}")
        return self.pattern(bits)[1]

    def setting(self, mask: int, which: int = -1) -> dict[str, Level]:
        """Return the level of each factor, or of those that are on in ``which``."""
        return {
            factor.name: factor.levels[bool(mask & self.flag(i))]
            for i, factor in enumerate(self.factors)
            if which & self.flag(i)
        }

    def signs(self, masks: Masks) -> Floats:
        """Code masks as -1 and +1, shape ``(len(masks), size)``."""
        return (masks[:, None] >> np.arange(self.size - 1, -1, -1) & 1) * 2.0 - 1.0

    def valid(self, masks: Masks) -> NDArray[np.bool_]:
        single = [levels for which, levels in self.invalid if which == 2**self.size - 1]
        valid = ~np.isin(masks, single)
        for which, levels in self.invalid:
            if which != 2**self.size - 1:
                valid &= masks & which != levels
        return valid

    def all_valid(self) -> Masks:
        masks = np.arange(2**self.size)
        return masks[self.valid(masks)]

    def classes(self, masks: Masks) -> Masks:
        """Map masks that the rules make equivalent to one mask."""
        return wwbcore.representatives(self.size, self.rules)[masks] if self.rules else masks

    def without(self, masks: Iterable[int]) -> "Space":
        """Also forbid these masks."""
        single = ((2**self.size - 1, int(mask)) for mask in masks)
        return replace(self, invalid=(*self.invalid, *single))


def describe(setting: Setting) -> str:
    """Spell a setting on one line."""
    return ", ".join(f"{name}={label(level)}" for name, level in setting.items())
