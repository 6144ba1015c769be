"""Generated tables, any range of which can be drawn without those before it."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

import wwbcore
from wwbcore._internal import as_integer

MAX_COUNT = 2**53  # as large as any JSON reader keeps exact
# Tables are drawn in blocks of this many values, each block from a stream of its own. Changing
# it changes every table.
BLOCK_CELLS = 2**18


@dataclass(frozen=True)
class Synthetic:
    """``count`` tables of a kind that ``wwbcore.synthetic_tables`` draws.

    Table ``i`` depends on ``n_factors``, ``kind`` and ``rng`` but not on ``count``, so a longer
    sweep begins with the tables of a shorter one.

    >>> Synthetic(10**8, n_factors=4).tables(99_999_998, 100_000_000).shape
    (2, 16)
    """

    count: int
    n_factors: int
    kind: str = "mixed"
    rng: int = 0

    def __post_init__(self) -> None:
        for name, least in (("count", 1), ("n_factors", 1), ("rng", 0)):
            object.__setattr__(self, name, as_integer(getattr(self, name), name, least, MAX_COUNT))
        wwbcore.synthetic_tables(0, self.n_factors, self.kind)  # refuses a bad size or kind

    def tables(self, start: int, stop: int, threads: int = 1) -> NDArray[np.float64]:
        """Return the tables numbered from ``start`` up to, but without, ``stop``."""
        if not 0 <= start <= stop <= self.count:
            raise ValueError(f"the tables run from 0 to {self.count}, got {start} to {stop}")
        size = block_size(2**self.n_factors)
        tables = np.empty((stop - start, 2**self.n_factors))

        def fill(first: int) -> None:
            stream = np.random.SeedSequence([self.rng, first // size])
            block = wwbcore.synthetic_tables(size, self.n_factors, self.kind, rng=stream)
            low, high = max(first, start), min(first + size, stop)
            tables[low - start : high - start] = block[low - first : high - first]

        with ThreadPoolExecutor(threads) as pool:
            list((pool.map if threads > 1 else map)(fill, range(start - start % size, stop, size)))
        return tables


def block_size(cells: int) -> int:
    return max(1, BLOCK_CELLS // cells)


def digest(synthetic: Synthetic) -> str:
    """Hash the first tables, rounded so that another processor's last digits do not count."""
    first = Synthetic(16, min(synthetic.n_factors, 6), synthetic.kind, synthetic.rng).tables(0, 16)
    return hashlib.sha256(np.rint(first * 1e4).astype("<i8").tobytes()).hexdigest()
