"""A sweep's folder: opening one to read, and claiming one to write."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
from filelock import FileLock, Timeout

from wwblab._files import write_text
from wwblab.sweeps._manifest import MANIFEST, Manifest, Shard, read_manifest
from wwblab.sweeps._shards import read_shard, write_shard

LOCK = ".lock"
_SHARD_NAME = re.compile(r"shard-([0-9]{7})\.parquet")


class SweepFolder:
    """A finished or unfinished sweep on disk.

    ``shards`` lists the finished shards and ``missing`` counts the rest. Each has at most 131,072
    rows, so reading one at a time keeps memory flat.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.manifest = read_manifest(self.path)
        self._fingerprint = self.manifest._fingerprint()
        # Going by the files, since a sweep that has just begun may plan millions more.
        found = map(_SHARD_NAME.fullmatch, os.listdir(self.path))
        self.shards = list(self.manifest.shards(sorted(int(name[1]) for name in found if name)))
        self.missing = self.manifest.shard_count - len(self.shards)

    def read(self, shard: Shard, columns: Sequence[str] | None = None) -> pa.Table:
        """Return the rows of one of ``shards``. A ValueError names a damaged or foreign file."""
        return read_shard(self.path, self.manifest, self._fingerprint, shard, columns)

    def _write(self, shard: Shard, rows: pa.Table) -> None:
        write_shard(self.path, self.manifest.version, self._fingerprint, shard, rows)


def is_sweep_folder(path: str | os.PathLike[str]) -> bool:
    """Tell whether ``path`` holds a sweep's manifest."""
    return Path(path, MANIFEST).is_file()


@contextmanager
def claim(path: Path, manifest: Manifest) -> Iterator[SweepFolder]:
    """Lock ``path`` and begin the sweep there, or resume it if it has the same settings.

    A resumed folder keeps its own manifest, and so its own cut into shards.
    """
    if path.exists() and not path.is_dir():
        raise ValueError(f"{path} is a file; a sweep needs a folder")
    path.mkdir(parents=True, exist_ok=True)
    visible = [name for name in os.listdir(path) if not name.startswith(".")]
    if visible and not is_sweep_folder(path):
        raise ValueError(f"{path} holds {min(visible)} but no {MANIFEST}: use an empty folder")
    try:
        lock = FileLock(path / LOCK).acquire(blocking=False)
    except Timeout:
        raise ValueError(f"another sweep is writing to {path}") from None
    with lock:
        new = not is_sweep_folder(path)
        if new:
            write_text(path / MANIFEST, manifest.model_dump_json(indent=1) + "\n")
        folder = SweepFolder(path)
        _check_resumable(folder, manifest)
        for scratch in [*path.glob(".shard-*.tmp"), *path.glob(f".{MANIFEST}.*.tmp")]:
            scratch.unlink()  # left by a sweep that was killed
        try:
            yield folder
        except Exception:
            # Settings or a plug-in that never gave a row must not bar the corrected command.
            if new and not any(path.glob("*.parquet")):
                (path / MANIFEST).unlink()
            raise


def _check_resumable(folder: SweepFolder, manifest: Manifest) -> None:
    if differences := folder.manifest._differences(manifest):
        advice = "Repeat its settings to resume it, or use another folder"
        if fault := _first_release_fault(folder.manifest, manifest):
            advice = f"The wwbcore that began it {fault}, so use another folder"
        raise ValueError(
            f"{folder.path} holds a sweep with different settings: {'; '.join(differences)}. "
            + advice
        )
    for name, now in manifest.versions.items():
        if folder.missing and (then := folder.manifest.versions.get(name)) != now:
            logging.getLogger(__name__).warning(
                "warning: this sweep began with %s %s and goes on with %s, "
                "so new rows may differ from those that it would have given",
                *(name, then, now),
            )


def _first_release_fault(stored: Manifest, wanted: Manifest) -> str | None:
    """Say what version 1 got wrong in this sweep, which no repeat of its settings can resume."""
    if stored.version > 1:
        return None
    clipped = {task.digest for task in stored.tasks}
    if any(task.digest in clipped and not task.bounded for task in wanted.tasks):
        return "clipped every estimate to [0, 1]"
    lost = set(stored.methods) - set(wanted.methods)
    renamed = tuple(name + mark for name in lost for mark in "(#")
    if any(name.startswith(renamed) for name in wanted.methods):
        return "kept only one of the methods that share a name"
    return None
