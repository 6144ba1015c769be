"""Transforms that apply one 2 x 2 matrix to the two ends of every edge, a factor at a time."""

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.tables.batches import TableFunction, batched
from wwbcore._backends.numba.tables.masks import with_gap
from wwbcore._checks import Floats

Butterfly = tuple[float, float, float, float]

WALSH = 1.0, 1.0, -1.0, 1.0  # x[s] becomes the sum of x[z] times the codes of s at z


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


@kernel
def _transform_rows(butterfly: Butterfly, scale: float, rows: Floats, out: Floats) -> None:
    for i in range(len(rows)):
        for mask in range(rows.shape[1]):
            out[i, mask] = rows[i, mask] * scale
        transform(out[i], butterfly)


def _whole_transform(butterfly: Butterfly, mean: bool = False) -> TableFunction:
    @batched(lambda d: 2**d)
    def run(rows: Floats, factors: int, out: Floats) -> None:
        _transform_rows(butterfly, 0.5**factors if mean else 1.0, rows, out)

    return run


walsh_transform = _whole_transform(WALSH, mean=True)
inverse_walsh_transform = _whole_transform((1.0, -1.0, 1.0, 1.0))
moebius_transform = _whole_transform((1.0, 0.0, -1.0, 1.0))
subset_sums = _whole_transform((1.0, 0.0, 1.0, 1.0))
superset_sums = _whole_transform((1.0, 1.0, 0.0, 1.0))
