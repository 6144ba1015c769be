"""Who works on a study's file: the lock that they share, and the runs that each has under way.

A worker holds a lock of its own for as long as it has runs. The system frees that when the process
dies, so neither a clock nor a heartbeat has to judge whether it lives.
"""

import contextlib
import errno
import os
import re
import socket
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from wwblab._files import read_json, write_json
from wwblab.studies.store.log import read_run, stored_run
from wwblab.studies.trials import Trial

LOCK_WAIT_SECONDS = 3600
_HOME = "user.wwb.home"


class Workers:
    """The hidden files beside a study's. Only `lock` may be called without the lock."""

    def __init__(self, path: Path, name: str) -> None:
        self._path, self._name, home = path, name, _home(path)
        self.folder = home.with_name(f".{home.name}.workers")
        self._lock = home.with_name(f".{home.name}.lock")
        self._own: BaseFileLock | None = None
        self._listed: list[Trial] = []

    @contextlib.contextmanager
    def lock(self, check: bool = False) -> Iterator[None]:
        """Keep all others from the file. With ``check``, refuse one that cannot be written."""
        try:
            self._lock.parent.mkdir(parents=True, exist_ok=True)
            if check and self._path.exists():
                self._path.open("ab").close()
            if check:
                _check_locking(self._lock)
            lock = _acquired(self._lock, LOCK_WAIT_SECONDS)
        except Timeout:
            raise OSError(f"another process has held {self._lock} for an hour") from None
        except PermissionError as error:
            raise OSError(f"{self._path} cannot be written: {error}") from None
        try:
            yield
        finally:
            lock.release()

    def read(self) -> tuple[list[Trial], list[Trial]]:
        """Return the runs of the other live workers, and of the dead ones."""
        listing, live, dead = self.folder / "runs.json", [], []
        self._listed = (
            [read_run(x, listing) for x in read_json(listing)] if listing.exists() else []
        )
        for owner in dict.fromkeys(trial.owner for trial in self._listed):
            theirs = [trial for trial in self._listed if trial.owner == owner]
            if owner != owner_named(self._name) or self._own is None:
                try:
                    _acquired(self._sign(owner), 0).release()
                except Timeout:
                    live += theirs
                else:
                    self._sign(owner).unlink(missing_ok=True)
                    dead += theirs
        return live, dead

    def write(self, own: Sequence[Trial], others: Sequence[Trial]) -> None:
        listed = [trial._replace(run=()) for trial in (*others, *own)]
        if own and self._own is None:
            self.folder.mkdir(exist_ok=True)
            self._own = _acquired(self._sign(owner_named(self._name)), LOCK_WAIT_SECONDS)
        if listed and listed != self._listed:
            write_json(self.folder / "runs.json", list(map(stored_run, listed)))
        if not own and self._own is not None:
            self._own.release()
            self._own = None
            self._sign(owner_named(self._name)).unlink(missing_ok=True)
        if self._listed and not listed:
            (self.folder / "runs.json").unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                self.folder.rmdir()
        self._listed = listed

    def _sign(self, owner: str) -> Path:
        return self.folder / (re.sub(r"[^\w-]", "_", owner)[-200:] + ".lock")


def owner_named(name: str) -> str:
    """Return what a run's owner is called. A forked process is another owner."""
    return f"{socket.gethostname()}:{os.getpid()}:{name}"


def _acquired(path: Path, seconds: float) -> BaseFileLock:
    lock = FileLock(path, thread_local=False)
    lock.acquire(timeout=seconds, poll_interval=0.01)
    return lock


def _check_locking(path: Path) -> None:
    """filelock would wait for ever, or fall back on a lock that outlives a killed worker."""
    if sys.platform == "win32":
        return
    import fcntl

    with path.open("ab") as file, contextlib.suppress(BlockingIOError):
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise
            raise OSError(
                f"the disk of {path.parent} cannot lock files, so runs could be lost. Keep the "
                "study on another disk, or mount this one with locks"
            ) from None


def _home(path: Path) -> Path:
    """Return the name beside which all workers meet. Hard links agree on it through the file."""
    if not path.is_file() or path.stat().st_nlink == 1:
        return path
    with contextlib.suppress(OSError, AttributeError):
        if path.samefile(home := os.fsdecode(os.getxattr(path, _HOME))):
            return Path(home)
    # A worker that began before there was a link is found if its name is in the same folder.
    names = [name for name in path.parent.iterdir() if name.exists() and name.samefile(path)]
    first = min(names, key=lambda name: (not name.with_name(f".{name.name}.lock").exists(), name))
    with contextlib.suppress(OSError, AttributeError):
        os.setxattr(path, _HOME, os.fsencode(first))
    return first
