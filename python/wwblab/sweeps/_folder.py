"""A sweep's folder: opening one to read or to write."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
from pydantic_core import to_json

from wwblab._files import read_json, sole_writer, write_text
from wwblab._stored import check_format, validate
from wwblab.sweeps._migration import upgrade
from wwblab.sweeps._shards import read_shard, schema, write_shard
from wwblab.sweeps.manifest import MANIFEST, VERSION, Manifest, Shard

LOCK = ".lock"
_SHARD_NAME = re.compile(r"shard-([0-9]{7})\.parquet")


class SweepFolder:
    """A finished or unfinished sweep on disk.

    ``shards`` lists the finished shards and ``missing`` counts the rest. Each has at most 131,072
    rows, so reading one at a time keeps memory flat.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path, file = Path(path), Path(path, MANIFEST)
        if not file.is_file():
            raise ValueError(f"{path} is not a sweep folder: it has no {MANIFEST}")
        stored, damaged = read_json(file), f"{file} is damaged"
        check_format(stored, "wwb-sweep", VERSION, file)
        self.manifest = validate(Manifest, upgrade(stored, damaged), damaged)
        self.schema = schema(self.manifest)
        # Each shard carries a hash of the stored manifest, without the software's versions.
        del stored["versions"]
        self._fingerprint = hashlib.sha256(to_json(stored)).hexdigest()
        # Going by the files, since a sweep that has just begun may plan millions more.
        found = map(_SHARD_NAME.fullmatch, os.listdir(self.path))
        self.shards = list(self.manifest.shards(sorted(int(name[1]) for name in found if name)))
        self.missing = self.manifest.shard_count - len(self.shards)

    def read(self, shard: Shard, columns: Sequence[str] | None = None) -> pa.Table:
        """Return the rows of one of ``shards``. A ValueError names a damaged or foreign file."""
        if unknown := set(columns or ()) - set(self.schema.names):
            raise ValueError(f"the sweep in {self.path} has no column {min(unknown)!r}")
        expected = self.schema.with_metadata(self._stamp(shard))
        return read_shard(self.path, shard, expected, columns)

    def _write(self, shard: Shard, rows: pa.Table) -> None:
        write_shard(self.path / shard.name, rows.replace_schema_metadata(self._stamp(shard)))

    def _stamp(self, shard: Shard) -> dict[str, str]:
        version, number = str(self.manifest.version), str(shard.number)
        return {"wwb.version": version, "wwb.sweep": self._fingerprint, "wwb.shard": number}


def is_sweep_folder(path: str | os.PathLike[str]) -> bool:
    """Tell whether ``path`` holds a sweep's manifest."""
    return Path(path, MANIFEST).is_file()


@contextmanager
def open_for_writing(path: Path, manifest: Manifest) -> Iterator[SweepFolder]:
    """Lock ``path`` and begin the sweep there, or resume it if it has the same settings.

    A resumed folder keeps its own manifest, and so its own cut into shards.
    """
    if path.exists() and not path.is_dir():
        raise ValueError(f"{path} is a file; a sweep needs a folder")
    path.mkdir(parents=True, exist_ok=True)
    visible = [name for name in os.listdir(path) if not name.startswith(".")]
    if visible and not is_sweep_folder(path):
        raise ValueError(f"{path} holds {min(visible)} but no {MANIFEST}: use an empty folder")
    with sole_writer(path / LOCK, f"another sweep is writing to {path}"):
        # Settings, software or a plug-in that never gave a row must not bar another command.
        if not any(path.glob("*.parquet")):
            write_text(path / MANIFEST, manifest.model_dump_json(indent=1) + "\n")
        folder = SweepFolder(path)
        if differences := folder.manifest.differences(manifest):
            raise ValueError(
                f"{path} holds a sweep with different settings: {'; '.join(differences)}. "
                "Only the same sweep resumes, so use another folder for this one"
            )
        for scratch in [*path.glob(".shard-*.tmp"), *path.glob(f".{MANIFEST}.*.tmp")]:
            scratch.unlink()  # left by a sweep that was killed
        yield folder
