"""The one place that knows C++ from Numba.

Both backends are modules with the functions of ``wwbcore/_core.pyi``. They trust their arguments.
"""

from __future__ import annotations

import os
import warnings
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Protocol, cast

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from wwbcore._backends.interface import Backend
    from wwbcore._core import Model as BackendModel

    class Stepper(Protocol):
        def observe(self, mask: int, value: float, /) -> None: ...
        def propose(self, open_masks: NDArray[np.uint8], pending: NDArray[np.int64], /) -> int: ...
        def predict(self) -> NDArray[np.float64]: ...


__all__ = ["BackendModel", "Stepper", "backend", "backend_name"]

_WIDEST = {"baseline": 0, "avx2": 1, "auto": 2}


def backend_name() -> str:
    """Return ``"native"`` or ``"numba"``, as the variable ``WWBCORE_BACKEND`` decides."""
    return _resolve(os.environ.get("WWBCORE_BACKEND", ""))


def backend() -> Backend:
    if backend_name() == "numba":
        return cast("Backend", _load("wwbcore._backends.numba"))
    instruction_set = os.environ.get("WWBCORE_ISA") or "auto"
    if instruction_set not in _WIDEST:
        raise ValueError(f"WWBCORE_ISA must be auto, avx2 or baseline, got {instruction_set!r}")
    core = _load("wwbcore._core")
    core.limit_instruction_set(_WIDEST[instruction_set])
    return cast("Backend", core)


_load = cache(import_module)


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
