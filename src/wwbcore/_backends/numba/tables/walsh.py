"""The Walsh-Hadamard transform, unnormalised: x[s] becomes the sum of (-1)^|s & z| x[z]."""

from wwbcore._backends.numba.jit import kernel
from wwbcore._backends.numba.tables.masks import factors_on, with_gap
from wwbcore._checks import Floats


@kernel
def walsh(x: Floats) -> None:
    bit = 1
    while bit < len(x):
        for background in range(len(x) // 2):
            off = with_gap(background, bit)
            x[off], x[off + bit] = x[off] + x[off + bit], x[off] - x[off + bit]
        bit *= 2


@kernel
def convolve(x: Floats, spectrum: Floats) -> None:
    """Replace x by the sum of k(., z) x[z], for the kernel with this Walsh coefficient by order."""
    walsh(x)
    for s in range(len(x)):
        x[s] *= spectrum[factors_on(s)]
    walsh(x)
