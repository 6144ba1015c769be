"""What the asv benchmarks of wwbcore's calls have in common."""

import os
from collections.abc import Callable
from importlib import import_module
from unittest.mock import patch

import wwbcore

BACKENDS = ("native", "numba")

# asv forks a process for each case, and starting Numba in each takes most of a quick run. This
# starts it once, before the forks. It adds Numba to every peak memory, so it is not the default.
if os.environ.get("WWB_BENCH_QUICK"):
    import_module("wwblab.sweeps")
    with patch.dict(os.environ, WWBCORE_BACKEND="numba"):
        wwbcore.walsh_transform([0.0, 1.0])


class _Case:
    """Tracks the time and the peak memory of one call. The backend is the last parameter."""

    # Kernels take milliseconds and repeat well, so short samples are enough.
    rounds = 2
    repeat = (5, 20, 1.0)
    warmup_time = 0.02

    def prepare(self, *parameters: object) -> Callable[[], object]:
        raise NotImplementedError

    def setup(self, *parameters: str) -> None:
        os.environ["WWBCORE_BACKEND"] = parameters[-1]
        self.call = self.prepare(*parameters[:-1])
        self.call()  # Numba compiles, or loads its cache

    def time_call(self, *parameters: str) -> None:
        self.call()

    def peakmem_call(self, *parameters: str) -> None:
        self.call()
