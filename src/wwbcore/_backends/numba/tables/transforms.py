"""Transforms that apply one 2 x 2 matrix to the two ends of every edge, a factor at a time."""

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.tables.masks import with_gap
from wwbcore._checks import Floats

Butterfly = tuple[float, float, float, float]

WALSH = 1.0, 1.0, -1.0, 1.0  # x[s] becomes the sum of x[z] times the codes of s at z
INVERSE_WALSH = 1.0, -1.0, 1.0, 1.0
MOEBIUS = 1.0, 0.0, -1.0, 1.0
SUBSET_SUMS = 1.0, 0.0, 1.0, 1.0
SUPERSET_SUMS = 1.0, 1.0, 0.0, 1.0


@kernel
def transform(x: Floats, butterfly: Butterfly) -> None:
    a, b, c, d = butterfly
    bit = 1
    while bit < len(x):
        for background in range(len(x) // 2):
            at = with_gap(background, bit)
            off, on = x[at], x[at + bit]
            x[at], x[at + bit] = a * off + b * on, c * off + d * on
        bit *= 2
