"""A thread pool over kernels that release the GIL. Numba's own pool does not survive a fork."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, TypeVar

import numpy as np

from wwbcore._checks import Flags

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Worker = Callable[[int, int], None]
CHUNK_SECONDS = 0.01
POLL_SECONDS = 0.1
SLOW_FACTORS = 21  # from here, one table may keep Ctrl-C waiting

_stop: ContextVar[Flags] = ContextVar("stop")


def stop_flag() -> Flags:
    """Return one flag, which is set in a pool's thread after Ctrl-C or another's failure.

    A kernel that may take long looks at it, and is run on such a thread.
    """
    return _stop.get(np.zeros(1, bool))


def checkpoint() -> None:
    """End a pool's thread once its flag is set. Call it between kernels."""
    if stop_flag()[0]:
        raise CancelledError


def on_a_thread(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Have a function run where no signal is handled, while its caller stays free to take Ctrl-C.

    Numba runs Python code as it takes a Generator or returns a tuple of arrays. If a signal's
    handler raises there, the result is a SystemError or a crash.
    """

    @wraps(function)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        if threading.current_thread() is not threading.main_thread():
            return function(*arguments, **options)
        results: list[Result] = []
        _in_threads(lambda: results.append(function(*arguments, **options)), 1, join=False)
        return results[0]

    return call


def in_parallel(
    count: int, threads: int, make_worker: Callable[[], Worker], slow: bool = False
) -> None:
    """Cover ``range(count)`` in short chunks, with one worker for each thread.

    If one item is a ``slow`` call of a kernel, none is left to the thread that takes Ctrl-C.
    The others are then left to reach their next check unattended.
    """
    lock, taken = threading.Lock(), 0

    def work() -> None:
        nonlocal taken
        worker, chunk = make_worker(), 1
        while True:
            checkpoint()
            with lock:
                first, taken = taken, taken + chunk
            if first >= count:
                return
            began = time.perf_counter()
            worker(first, min(first + chunk, count))
            if time.perf_counter() - began < CHUNK_SECONDS:
                chunk *= 2

    if min(threads, count) <= (0 if slow else 1):
        work()
        return
    taken = 0 if slow else 1
    make_worker()(0, taken)  # compiles here, where Ctrl-C can interrupt it
    _in_threads(work, min(threads, count), join=not slow)


def over_tables(count: int, factors: int, threads: int, worker: Worker) -> None:
    """As ``in_parallel``, for a kernel that takes a whole table at a time."""
    in_parallel(count, threads, lambda: worker, slow=factors >= SLOW_FACTORS)


def _in_threads(work: Callable[[], None], threads: int, join: bool) -> None:
    """Run ``work`` on each thread. After a failure, ``join`` waits for them all to stop."""
    stop = np.zeros(1, bool)
    pool = ThreadPoolExecutor(threads, initializer=_stop.set, initargs=(stop,))
    try:
        running = {pool.submit(work) for _ in range(threads)}
        while running:
            done, running = wait(running, POLL_SECONDS, FIRST_EXCEPTION)
            for future in done:
                future.result()
        join = True
    finally:
        stop[0] = True
        pool.shutdown(wait=join)
