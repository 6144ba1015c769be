"""Who works on a study's file: the lock that they share, and the runs that they have claimed.

While a process has runs, it holds a lock of its own and keeps a sign beside it. The system frees
the lock when the process dies, so no clock or heartbeat has to judge whether it lives. Only a clean
exit removes the sign, so a sign without a held lock means a death.
"""

import errno
import os
import re
import socket
import sys
import uuid
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager, suppress
from multiprocessing import parent_process
from multiprocessing.util import Finalize
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from wwblab._files import read_json, write_json
from wwblab.studies.store.log import read_run, stored_run
from wwblab.studies.trials import Trial

LOCK_WAIT_SECONDS = 3600
MOST_DEATHS = 3
"""A run counts as a crash once so many workers have died with it, since it may be the cause."""

_HOME = "user.wwb.home"
_HOST, _TOKEN = socket.gethostname(), uuid.uuid4().hex[:6]
_held: dict[Path, tuple[BaseFileLock, Finalize]] = {}
"""By their signs, the locks of this process. They outlive the `Study` that asked for the runs."""


class Workers:
    """The hidden files beside a study's. Only `write` and `watch` need the `lock`."""

    def __init__(self, path: Path) -> None:
        self._path, home = path, _home(path)
        self._folder = home.with_name(f".{home.name}.workers")
        self._lock, self._list = home.with_name(f".{home.name}.lock"), self._folder / "runs.json"
        self._listed: list[Trial] = []
        self._dead: list[Path] = []

    def lock(self, check: bool = False) -> AbstractContextManager[object]:
        """Keep all others from the file. With ``check``, refuse one that cannot be written."""
        try:
            self._lock.parent.mkdir(parents=True, exist_ok=True)
            if check:
                _check_locking(self._lock)
            if check and self._path.exists():
                self._path.open("ab").close()
            return FileLock(self._lock).acquire(LOCK_WAIT_SECONDS, poll_interval=0.01)
        except Timeout:
            raise OSError(f"another process has held {self._lock} for an hour") from None
        except PermissionError as error:
            raise OSError(f"{self._path} cannot be written: {error}") from None

    def read(self) -> dict[int, Trial]:
        """Return the claims by their ids, and any outcome that the study's file could not take."""
        self._listed, self._dead = [], []
        with suppress(FileNotFoundError):
            self._listed = [read_run(run, self._list) for run in read_json(self._list)]
        return {trial.id: trial for trial in self._listed}

    def reclaimed(self, claims: dict[int, Trial], waiting: Iterable[Trial]) -> dict[int, Trial]:
        """Return the claims, with what dead workers had claimed or asked for as queued."""
        signs = [*self._folder.glob("*.sign")]
        self._dead = [sign for sign in signs if _is_abandoned(sign)]
        asked = {t.id: t for t in (waiting if self._dead else ()) if t.status == "pending"}
        kept = dict(claims)
        for number, trial in (asked | claims).items():
            if trial.status != "pending" or _is_mine(trial):
                continue
            if (sign := self._sign(trial.owner)) in self._dead:
                status = "queued" if trial.deaths + 1 < MOST_DEATHS else "failed"
                kept[number] = trial._replace(status=status, deaths=trial.deaths + 1)
            elif sign not in signs:  # Its owner has ended cleanly.
                kept.pop(number, None)
        return kept

    def watch(self, added: Iterable[Trial]) -> None:
        """Let others see if this process dies before it tells runs that it has asked for."""
        if not _is_interactive() and any(map(_is_mine, added)):
            self._sign_in()

    def write(self, claims: Collection[Trial], waiting: Iterable[Trial]) -> None:
        """List the claims, and keep a sign for as long as this process has runs."""
        listed, sign = [trial._replace(run=()) for trial in claims], self._sign(owner())
        if busy := any(map(_is_mine, listed)):
            self._sign_in()
        if not listed:
            self._list.unlink(missing_ok=True)
        elif listed != self._listed:
            write_json(self._list, [*map(stored_run, listed)])
        if sign in _held and not busy and (_is_interactive() or not any(map(_is_mine, waiting))):
            lock, at_exit = _held.pop(sign)
            sign.unlink(missing_ok=True)
            at_exit.cancel()
            lock.release()
            self._dead.append(sign)
        for gone in self._dead:
            gone.unlink(missing_ok=True)
            gone.with_suffix(".lock").unlink(missing_ok=True)
        self._listed, self._dead = listed, []
        with suppress(OSError):
            self._folder.rmdir()

    def _sign(self, name: str) -> Path:
        return self._folder / (re.sub(r"[^\w-]", "_", name)[-200:] + ".sign")

    def _sign_in(self) -> None:
        if not (sign := self._sign(owner())).exists():  # Or the folder was deleted meanwhile.
            self._folder.mkdir(exist_ok=True)
            if sign in _held:
                _held[sign][0].release()
            lock = FileLock(sign.with_suffix(".lock"), thread_local=False)
            lock.acquire(LOCK_WAIT_SECONDS)
            # Unlike atexit, this also runs in a child of multiprocessing, and only in its own.
            _held[sign] = lock, Finalize(None, _at_exit, (sign,), exitpriority=0)
            sign.touch()


def owner() -> str:
    """Return what this process is called as the owner of a run."""
    return f"{_HOST}:{os.getpid()}:{_TOKEN}"


def _is_mine(trial: Trial) -> bool:
    return trial.status == "pending" and trial.owner == owner()


def _is_interactive() -> bool:
    """At a prompt or in a notebook, a person has the runs, and outlives the process."""
    return hasattr(sys, "ps1") and parent_process() is None


def _at_exit(sign: Path) -> None:
    """An exception that nobody caught is a death too."""
    error = sys.exception() if parent_process() else getattr(sys, "last_value", None)
    if not isinstance(error, Exception | KeyboardInterrupt):
        with suppress(OSError):
            sign.unlink()
            sign.with_suffix(".lock").unlink()


def _is_abandoned(sign: Path) -> bool:
    with suppress(OSError), FileLock(sign.with_suffix(".lock")).acquire(timeout=0):
        return sign.exists()  # Its owner may have ended cleanly just now.
    return False


def _check_locking(path: Path) -> None:
    """filelock would wait for ever, or fall back on a lock that outlives a killed worker."""
    if sys.platform == "win32":
        return
    import fcntl

    with path.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise OSError(
                    f"the disk of {path.parent} cannot lock files, so runs could be lost. Keep the "
                    "study on another disk, or mount this one with locks"
                ) from None


def _home(path: Path) -> Path:
    """Return the name beside which all workers meet. Hard links agree on it through the file."""
    if not path.is_file() or path.stat().st_nlink == 1:
        return path
    with suppress(OSError, AttributeError):
        if path.samefile(home := os.fsdecode(os.getxattr(path, _HOME))):
            return Path(home)
    # A worker that began before there was a link is found if its name is in the same folder.
    names = [name for name in path.parent.iterdir() if name.exists() and name.samefile(path)]
    first = min(names, key=lambda name: (not name.with_name(f".{name.name}.lock").exists(), name))
    with suppress(OSError, AttributeError):
        os.setxattr(path, _HOME, os.fsencode(first))
    return first
