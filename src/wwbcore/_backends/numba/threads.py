"""A thread pool over kernels that release the GIL. Numba's own pool does not survive a fork."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

import numpy as np
from numpy.typing import NDArray

Worker = Callable[[int, int], None]
CHUNK_SECONDS = 0.01
POLL_SECONDS = 0.1


def in_parallel(
    count: int, threads: int, make_worker: Callable[[NDArray[np.bool_]], Worker]
) -> None:
    """Cover ``range(count)`` in short chunks, with one worker for each thread.

    Workers get a flag that is raised on Ctrl-C or on another's failure, to end a long item early.
    """
    stop = np.zeros(1, dtype=np.bool_)
    first_worker = make_worker(stop)
    first_worker(0, 0)  # compiles here, where Ctrl-C can interrupt it
    lock, taken = threading.Lock(), 0

    def work(index: int) -> None:
        nonlocal taken
        worker, chunk = make_worker(stop) if index else first_worker, 1
        while not stop[0]:
            with lock:
                first, taken = taken, taken + chunk
            if first >= count:
                return
            began = time.perf_counter()
            worker(first, min(first + chunk, count))
            if time.perf_counter() - began < CHUNK_SECONDS:
                chunk *= 2

    with ThreadPoolExecutor(threads) as pool:
        try:
            running = {pool.submit(work, index) for index in range(min(threads, count))}
            while running:
                done, running = wait(running, POLL_SECONDS, FIRST_EXCEPTION)
                for future in done:
                    future.result()
        finally:
            stop[0] = True


def over_rows(count: int, threads: int, worker: Worker) -> None:
    """Run a kernel that is quick on each row, without a pool where one thread will do."""
    if min(threads, count) <= 1:
        worker(0, count)
    else:
        in_parallel(count, threads, lambda _: worker)
