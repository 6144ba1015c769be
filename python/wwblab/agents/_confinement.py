"""What a command sees of the machine: its installed programs, less all that holds a truth."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path

from wwblab.episodes._sandbox._mounts import interpreter

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/etc/resolv.conf", "/nix/store")
# A program in PREFIX/bin keeps its other parts here.
_BESIDE_BIN = ("lib", "lib64", "libexec", "share", "ssl", "pyvenv.cfg")
_PACKAGE_FOLDERS = ("", "python*/", "lib/python*/", "*/lib/python*/")
# Our tables and workflows, and the packages that bundle the data of some tasks.
_PACKAGES = ("wwblab", "statsmodels", "skimage", "networkx")
_DATA = tuple(f"sklearn/datasets/{name}" for name in ("data", "images", "tests"))
_ABSENT = "raise ModuleNotFoundError(f'{__name__} is hidden from the agent', name=__name__)\n"


def truth_of(reference: Path | None) -> list[Path]:
    """Return what gives a task away: our package, its catalog, and the data that it came from."""
    places = [Path(__file__).parents[1], Path.home() / ".cache" / "wwbcore"]
    places += [Path(os.environ[name]) for name in ("WWB_CACHE", "WWB_DATA") if os.getenv(name)]
    if reference is not None:
        folder = reference.resolve().parent.parent
        is_catalog = folder.name == "evaluator"
        places += [folder, folder.with_name("public")] if is_catalog else [reference]
    return [place.resolve() for place in places]


def bubblewrap(
    scratch: Path, shared: list[Path], truth: Iterable[Path], records: Path, with_wwbcore: bool
) -> list[str]:
    """Return the start of a command line that can write only to ``scratch``, and to memory."""
    packages = (*_PACKAGES, *_DATA, *(() if with_wwbcore else ["wwbcore"]))
    ours = Path(str(getattr(find_spec("wwbcore"), "origin", ""))).parent.resolve()
    places = {*_installed(shared), *shared, *([ours] if with_wwbcore else [])}
    places = {p for place in places if place.exists() for p in (place, place.resolve())}
    secret = {*truth, *([] if with_wwbcore else [ours])}
    for place in places:  # Any Python on the PATH may have a copy of its own.
        folders = [f for pattern in _PACKAGE_FOLDERS for f in place.glob(pattern + "*-packages")]
        folders += [f for f in (place, *place.parents) if f.name.endswith("-packages")]
        secret.update((folder / name).resolve() for folder in folders for name in packages)
    secret = {path for path in secret if path.exists() and secret.isdisjoint(path.parents)}

    (blank := scratch / "hidden").mkdir()
    (blank / "__init__.py").write_text(_ABSENT)
    line = [str(shutil.which("bwrap")), "--unshare-all", "--share-net", "--die-with-parent"]
    line += ["--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev", "--dir", "/tmp"]
    if os.getuid() == 0:  # Root could change the kernel's settings, even with no capabilities.
        line += ["--remount-ro", "/proc"]
    line += ["--dir", str(Path.home())]
    for place in sorted(p for p in places if places.isdisjoint(p.parents)):
        source = place.resolve()
        if secret.isdisjoint([source, *source.parents]):
            line += ["--ro-bind", str(source), str(place)]
            inside = [path for path in {*secret, records} if source in path.parents]
            for path in sorted(inside, reverse=True):  # A folder is covered after what lies in it.
                cover = blank if path.is_dir() else blank / "__init__.py"
                line += ["--ro-bind", str(cover), str(place / path.relative_to(source))]
    return [*line, "--bind", str(scratch), str(scratch)]


def _installed(shared: list[Path]) -> Iterator[Path]:
    yield from map(Path, _SYSTEM)
    home = Path.home().resolve()
    on_path = [Path(entry) for entry in os.get_exec_path() if os.path.isabs(entry)]
    on_path += [place for place in shared if place.name == "bin"]
    # A virtual environment's Python is a link to one that may not be on the PATH.
    pythons = [(folder / "python3").resolve().parent for folder in on_path]
    for folder in {*on_path, *pythons, interpreter().parent, Path(sys.base_prefix, "bin")}:
        yield folder
        if folder.name != "bin":
            continue
        beside = {name: folder.with_name(name) for name in _BESIDE_BIN}
        if folder.resolve().parent in (home, home / ".local"):
            # Here "share" holds the user's data, keys among them. Show only where programs lead.
            share = beside.pop("share").resolve()
            inside = (p for p in map(Path.resolve, folder.glob("*")) if share in p.parents)
            yield from (share / program.relative_to(share).parts[0] for program in inside)
        yield from beside.values()
