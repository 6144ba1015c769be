"""The one way to run keyed jobs and keep their results: here, in a pool, or on a Dask cluster."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeVar
from weakref import WeakSet

from wwblab._extras import require

Key = TypeVar("Key")
Job = TypeVar("Job")
Result = TypeVar("Result")

CONNECT_SECONDS = 10
# Where there is no terminal to draw a bar on, a line of progress goes out this often.
LOG_SECONDS = 10


class _Pool(NamedTuple):
    submit: Callable[[Callable[[Any], Any], Any], Any]  # returns a future
    capacity: Callable[[], int]  # how many jobs may be in flight just now
    check: Callable[[], object] = lambda: None  # called before a wait, and during it
    outages: tuple[type[BaseException], ...] = ()  # faults of the pool, not of a job


def run_jobs(
    work: Callable[[Job], Result],
    jobs: Iterable[tuple[Key, Job]],
    keep: Callable[[Key, Result], object],
    *,
    workers: int | None = 1,
    processes: bool = False,
    scheduler: str | None = None,
    executor: Executor | None = None,
    failed: Callable[[Key, Exception], object] | None = None,
    label: str | None = None,
    total: int | None = None,
    weight: Callable[[Job], int] = lambda job: 1,
) -> int:
    """Call ``work(job)`` for each ``(key, job)``, and return how many results were kept.

    ``keep(key, result)`` is called in the calling thread as each job ends, in any order. ``jobs``
    is read lazily and few are in flight, so memory does not grow with their number.

    One worker runs the jobs inline. More are threads, or ``processes``. ``scheduler`` is the
    address of a Dask cluster, which may run a job twice but keeps it once. A user's ``executor``
    is given ``workers`` jobs at once, or with None as many as it can run.

    When a job raises, no more start, those in flight are kept, and the error is raised; or, if
    ``failed`` is given, it receives the error and the rest go on. Ctrl-C abandons those in flight.

    With a ``label``, progress is shown on standard error. A job counts for its ``weight``, out of
    ``total``, which need only be given if ``jobs`` has no length.
    """
    if workers is not None and workers < 1:
        raise ValueError(f"at least one worker is needed, got {workers}")
    if total is None and isinstance(jobs, Sized):
        total = sum(weight(job) for _, job in jobs)
    finished: SimpleQueue[Any] = SimpleQueue()
    running: dict[Any, tuple[Key, int]] = {}
    errors: list[Exception] = []
    kept = 0

    def collect() -> None:
        nonlocal kept
        future = _next(finished, pool.check)
        key, amount = running.pop(future)
        try:
            result = future.result()
        except pool.outages as error:
            raise _lost(error) from error
        except Exception as error:
            if failed is None:
                errors.append(error)
                return
            failed(key, error)
        else:
            keep(key, result)
            kept += 1
        advance(amount)

    chosen = _given(executor, workers) if executor else _pool(workers or 1, processes, scheduler)
    with chosen as pool, _progress(label, total) as advance:
        for key, job in jobs:
            future = pool.submit(work, job)
            running[future] = key, weight(job)
            future.add_done_callback(finished.put)
            del future  # it holds the result, which must be free to go once kept
            while running and (not finished.empty() or len(running) >= pool.capacity()):
                collect()
            if errors:
                break
        while running:
            collect()
    if errors:
        raise errors[0]
    return kept


def _next(finished: SimpleQueue[Any], check: Callable[[], object]) -> Any:
    while True:
        check()  # Even if a job has ended: its result may have been lost with its worker.
        with suppress(Empty):  # A wait without a timeout is deaf to Ctrl-C on Windows.
            return finished.get(timeout=0.2)


def _pool(workers: int, processes: bool, scheduler: str | None) -> AbstractContextManager[_Pool]:
    if scheduler is not None:
        return _cluster(scheduler)
    if processes and workers > 1:
        return _processes(workers)
    return nullcontext(_Pool(partial(_here, workers > 1), lambda: workers))


@contextmanager
def _given(executor: Any, workers: int | None) -> Iterator[_Pool]:
    futures: WeakSet[Any] = WeakSet()

    def submit(work: Callable[[Any], Any], job: Any) -> Any:
        futures.add(future := executor.submit(work, job))
        return future

    def capacity() -> int:
        # The interface has no way to ask, so this knows Dask's executor and the standard ones.
        if hasattr(client := getattr(executor, "_client", executor), "nthreads"):
            return max(1, sum(client.nthreads().values()))
        return int(getattr(executor, "_max_workers", None) or os.cpu_count() or 1)

    try:
        yield _Pool(submit, lambda: workers or capacity())
    finally:
        for future in [future for future in futures if not future.done()]:
            future.cancel()


def _here(in_thread: bool, work: Callable[[Any], Any], job: Any) -> Future[Any]:
    future: Future[Any] = Future()

    def settle() -> None:
        try:
            future.set_result(work(job))
        except BaseException as error:  # Ctrl-C too is raised again by `result`.
            future.set_exception(error)

    # Python joins a ThreadPoolExecutor at exit, which would make Ctrl-C wait for the slowest job.
    threading.Thread(target=settle, daemon=True).start() if in_thread else settle()
    return future


@contextmanager
def _processes(workers: int) -> Iterator[_Pool]:
    from joblib.externals.loky import ProcessPoolExecutor

    # Ctrl-C reaches the whole process group; only the parent should answer it.
    deaf = partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
    executor = ProcessPoolExecutor(workers, initializer=deaf)
    try:
        yield _Pool(executor.submit, lambda: workers, outages=(BrokenExecutor,))
    finally:
        executor.shutdown(kill_workers=True)


@contextmanager
def _cluster(address: str) -> Iterator[_Pool]:
    require("dask", "distributed")
    from distributed import Client, KilledWorker

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(f"no Dask scheduler answers at {address!r}: {error}") from None

    def ask(call: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        try:
            return call(*arguments, **options)
        except Exception as error:
            if isinstance(error, OSError) or client.status != "running":
                raise _lost(error) from error
            raise

    had_workers = True

    def check() -> None:
        nonlocal had_workers
        has_workers = bool(ask(client.nthreads))
        if had_workers and not has_workers:  # Dask itself would wait for ever, and say nothing.
            logging.getLogger(__name__).warning("waiting for a worker to join %s", address)
        had_workers = has_workers

    with client:
        check()
        yield _Pool(
            partial(ask, client.submit, pure=False),
            # Workers come and go. A second job each hides the time that results take to travel.
            lambda: max(2, 2 * sum(ask(client.nthreads).values())),
            check,
            (CancelledError, KilledWorker),
        )


def _lost(error: BaseException) -> OSError:
    cause = str(error).partition("\n")[0] or type(error).__name__
    return OSError(f"the workers were lost: {cause}")


@contextmanager
def _progress(label: str | None, total: int | None) -> Iterator[Callable[[int], None]]:
    if label is None:
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    count = "{task.completed:,}" if total is None else "{task.completed:,}/{task.total:,}"
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn(count),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    task = bar.add_task(label, total=total)
    logged = time.monotonic()

    def advance(amount: int) -> None:
        nonlocal logged
        bar.advance(task, amount)
        if bar.disable and time.monotonic() - logged > LOG_SECONDS:
            logged = time.monotonic()
            console.out(f"{label}: {count.format(task=bar.tasks[0])}", highlight=False)

    with nullcontext() if bar.disable else bar:
        yield advance
