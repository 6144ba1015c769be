"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

# Sums may be reordered and fused, which lets loops vectorise. NaN and infinity keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc"}}

Compiler = Callable[[Any], Any]

# Called from Python, and cached on disk.
entry: Compiler = njit(cache=True, **_OPTIONS)
# Called from other kernels, and free to allocate.
allocating: Compiler = njit(_nrt=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)
# Called from other kernels. It cannot allocate, and so spares its arrays their reference counts.
kernel: Compiler = njit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)
inline: Compiler = njit(
    _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, **_OPTIONS
)
# A stepper's method: a kernel that Python may call too.
method: Compiler = njit(cache=True, _nrt=False, no_cfunc_wrapper=True, forceinline=True, **_OPTIONS)


def counters(**fields: type) -> Any:
    """Make a zeroed record, which is how a named tuple holds numbers that change."""
    return np.zeros(1, np.dtype(list(fields.items()), align=True)).view(np.recarray)[0]
