"""How kernels are compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit

# Sums may be reordered and fused, which lets loops vectorise. NaN and infinity keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc"}}

Compiler = Callable[[Any], Any]

# Numba's cache watches a function's own file only, and a stale caller of a changed kernel crashes.
# So cached functions are named after all the source that can be compiled into them.
_FOLDER = Path(__file__).parent
_SOURCES = *sorted(_FOLDER.glob("*.py")), _FOLDER.parents[1] / "_methods/structured/priors.py"
_DIGEST = zlib.crc32(b"".join(source.read_bytes() for source in _SOURCES))


def _cached(**options: Any) -> Compiler:
    def decorate(function: Any) -> Any:
        function.__qualname__ += f"_{_DIGEST:08x}"
        return njit(cache=True, **options, **_OPTIONS)(function)

    return decorate


# Called from Python, and cached on disk.
entry = _cached()
# Called from other kernels, and free to allocate.
allocating: Compiler = njit(_nrt=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)
# Called from other kernels. It cannot allocate, and so spares its arrays their reference counts.
kernel: Compiler = njit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)
inline: Compiler = njit(
    _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, **_OPTIONS
)
# A stepper's method: a kernel that Python may call too.
method = _cached(_nrt=False, no_cfunc_wrapper=True, forceinline=True)


def counters(**fields: type) -> Any:
    """Make a zeroed record, which is how a named tuple holds numbers that change."""
    return np.zeros(1, np.dtype(list(fields.items()), align=True)).view(np.recarray)[0]
