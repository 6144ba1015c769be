"""What the asv benchmarks of wwbcore's calls have in common."""

import os
from collections.abc import Callable

BACKENDS = ("native", "numba")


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
