"""A thread pool over kernels that release the GIL. Numba's own pool does not survive a fork."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextvars import ContextVar

Worker = Callable[[int, int], None]
CHUNK_SECONDS = 0.01
POLL_SECONDS = 0.1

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
    taken, stop = 1, threading.Event()
    with ThreadPoolExecutor(threads, initializer=_stop.set, initargs=(stop,)) as pool:
        try:
            running = {pool.submit(work) for _ in range(min(threads, count))}
            while running:
                done, running = wait(running, POLL_SECONDS, FIRST_EXCEPTION)
                for future in done:
                    future.result()
        finally:
            stop.set()
