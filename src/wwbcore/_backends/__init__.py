"""The one place that knows C++ from Numba.

Both backends are modules with the functions of ``wwbcore/_core.pyi``. They trust their arguments.
"""

from __future__ import annotations

import os
import warnings
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Any

_WIDEST = {"baseline": 0, "avx2": 1, "auto": 2}


def backend_name() -> str:
    """Return ``"native"`` or ``"numba"``, as the variable ``WWBCORE_BACKEND`` decides."""
    return _resolve(os.environ.get("WWBCORE_BACKEND", ""))


def load_backend() -> ModuleType:
    """Return the module that the environment chooses, set to its instruction set."""
    if backend_name() == "numba":
        return _load("wwbcore._backends.numba")
    instruction_set = os.environ.get("WWBCORE_ISA") or "auto"
    if instruction_set not in _WIDEST:
        raise ValueError(f"WWBCORE_ISA must be auto, avx2 or baseline, got {instruction_set!r}")
    core = _load("wwbcore._core")
    core.limit_instruction_set(_WIDEST[instruction_set])
    return core


_load = cache(import_module)


class _Chosen:
    """Reads each attribute from the backend that is chosen at that moment."""

    def __getattribute__(self, name: str) -> Any:
        return super().__getattribute__(name) if name[0] == "_" else getattr(load_backend(), name)


if TYPE_CHECKING:
    import wwbcore._core as backend
else:
    backend = _Chosen()


@cache
def _resolve(setting: str) -> str:
    choice = setting.strip().lower() or "auto"
    if choice not in ("auto", "native", "numba"):
        raise ValueError(f"WWBCORE_BACKEND must be auto, native or numba, got {setting!r}")
    if choice == "numba":
        return "numba"
    # Only an absent extension falls back. One that is there and fails to load is an error.
    if find_spec("wwbcore._core") is not None:
        return "native"
    missing = "wwbcore was installed without its C++ extension"
    if choice == "native":
        raise ValueError(
            f"WWBCORE_BACKEND is native, but {missing}: reinstall it with a C++20 compiler"
        )
    warnings.warn(
        f"{missing}, so it runs on Numba, which compiles on first use and then plays episodes "
        "about 5 to 10 times slower. To see the compiler's error, run WWBCORE_BACKEND=native "
        "pip install . in its folder; it needs C++20. To silence this, set WWBCORE_BACKEND=numba.",
        RuntimeWarning,
        stacklevel=2,
    )
    return "numba"
