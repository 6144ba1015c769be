"""How kernels are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the result on disk.

    Sums may be reordered and fused, which lets loops vectorise; NaN and infinity keep their
    meaning. The cache watches only a kernel's own file, so after editing a kernel that other files
    call, delete their ``__pycache__``.

    Python may call one that takes a Generator, or returns a tuple of arrays, only ``on_a_thread``.
    """
    compiler = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})
    return cast("Function", compiler(function))
