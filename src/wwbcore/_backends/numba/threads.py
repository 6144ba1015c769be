"""A thread pool over kernels that release the GIL. Numba's own pool does not survive a fork."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextvars import ContextVar

Worker = Callable[[int, int], None]
CHUNK_SECONDS = 0.01
POLL_SECONDS = 0.1
SLOW_FACTORS = 21  # from here, one table may keep Ctrl-C waiting

_stop: ContextVar[threading.Event | None] = ContextVar("stop", default=None)


def checkpoint() -> None:
    """End a pool's thread after Ctrl-C or another's failure. Call it between kernels."""
    stop = _stop.get()
    if stop is not None and stop.is_set():
        raise CancelledError


def in_parallel(count: int, threads: int, make_worker: Callable[[], Worker]) -> None:
    """Cover ``range(count)`` in short chunks, with one worker for each thread."""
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

    if min(threads, count) <= 1:
        work()
        return
    make_worker()(0, 1)  # compiles here, where Ctrl-C can interrupt it
    taken = 1
    _in_threads(work, min(threads, count), join=True)


def over_tables(count: int, factors: int, threads: int, worker: Worker) -> None:
    """As ``in_parallel``, for a kernel that takes a whole table at a time."""
    if factors < SLOW_FACTORS:
        in_parallel(count, threads, lambda: worker)
        return
    # A kernel cannot be interrupted, so after Ctrl-C it is left to finish its table unattended.
    worker(0, 0)
    tables = iter(range(count))

    def work() -> None:
        for table in tables:
            checkpoint()
            worker(table, table + 1)

    _in_threads(work, max(min(threads, count), 1), join=False)


def _in_threads(work: Callable[[], None], threads: int, join: bool) -> None:
    """Run ``work`` on each thread. After a failure, ``join`` waits for them all to stop."""
    stop = threading.Event()
    pool = ThreadPoolExecutor(threads, initializer=_stop.set, initargs=(stop,))
    try:
        running = {pool.submit(work) for _ in range(threads)}
        while running:
            done, running = wait(running, POLL_SECONDS, FIRST_EXCEPTION)
            for future in done:
                future.result()
        join = True
    finally:
        stop.set()
        pool.shutdown(wait=join)
