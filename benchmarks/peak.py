"""What one core can do at best, and how much of it a kernel's work accounts for."""

import time
from collections.abc import Callable
from functools import cache

import numpy as np


def seconds(call: Callable[[], object], patience: float) -> float:
    """Return a call's time: the best of up to five rounds, in about ``patience`` seconds."""
    call()  # compiles, and fills the caches
    rounds: list[float] = []
    while not rounds or (len(rounds) < 5 and sum(rounds) < patience):
        calls, start = 0, time.process_time()
        while (elapsed := time.process_time() - start) <= patience / 5 or not calls:
            call()
            calls += 1
        rounds.append(elapsed / calls)
    return min(rounds)


@cache
def arithmetic_rate(patience: float) -> float:
    """Operations a second in BLAS's float64 matrix product, which keeps every FMA unit busy."""
    matrix = np.random.default_rng(0).random((768, 768))
    product = np.empty_like(matrix)
    return 2 * len(matrix) ** 3 / seconds(lambda: np.matmul(matrix, matrix, product), patience)


@cache
def bandwidth(size: int, patience: float) -> float:
    """Bytes a second at which BLAS reads ``size`` bytes, from whichever cache holds that many."""
    first, second = np.ones((2, size // 16))
    return size / seconds(lambda: first @ second, patience)


def scoring_operations(d: int) -> int:
    # On each edge: two differences, two absolute values, two sums and a maximum.
    return 7 * d * 2 ** (d - 1)


def episode_operations(d: int, purchases: np.ndarray, points: int) -> float:
    """Count the operations that a mean episode needs, given each episode's purchases as a row.

    This is a floor. Work that depends only on the masks so far is counted once for all the
    episodes that share them, and the gains of only one grid point are counted at each step.
    """
    episodes, budget = purchases.shape
    total = 0.0
    prefixes = np.zeros(episodes, dtype=np.int64)
    for step in range(budget):
        n = step + 3  # measurements, with the anchors
        distinct, prefixes = np.unique(prefixes << d | purchases[:, step], return_inverse=True)
        choosing = step < budget - 1
        # Two triangular products extend the factor; three sums of n rows move the gains.
        total += len(distinct) / episodes * (points * 2 * n * n + choosing * 6 * n * 2**d)
        # The weights take two products; the leave-one-out loss takes three operations a row.
        total += points * (4 * n + 3 * n)
    return total + (2 * d + 1) * 2**d + scoring_operations(d)  # two transforms predict the table
