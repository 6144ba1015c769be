"""The sandbox's file system: an empty root, with only what Python and the allowed packages need."""

import os
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

PACKAGES_FOLDER = "/wwb/packages"
# NumPy, SciPy, scikit-learn, and what they import.
LIBRARIES = ("numpy", "scipy", "sklearn", "joblib", "threadpoolctl", "narwhals", "cloudpickle")
WWBCORE = ("wwbcore", "numba", "llvmlite")
# Wheels keep their shared libraries in a folder beside the package, named after the project.
_PROJECTS = {"sklearn": "scikit_learn"}


def interpreter() -> Path:
    """Return the real Python behind any virtual environment."""
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


@cache
def library_folders() -> tuple[Path, ...]:
    """Return the folders of the interpreter's own shared libraries, and of the system's."""
    own = interpreter().parent.parent / "lib"
    system = _system_folders()
    return tuple(dict.fromkeys([own, *system])) if any(own.glob("lib*.so*")) else system


@cache
def _system_folders() -> tuple[Path, ...]:
    mapped = [
        line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()
    ]
    libc = ("libc.so", "libc-", "ld-musl")
    return tuple(dict.fromkeys(Path(f).parent for f in mapped if Path(f).name.startswith(libc)))


@cache
def mounts(with_wwbcore: bool) -> tuple[str, ...]:
    """Return bubblewrap's arguments for every read-only part of the file system."""
    shown: dict[Path, Path] = {}  # place in the sandbox -> place on the host
    blank: set[Path] = set()

    for folder in library_folders():
        # Packages, and so data sets and tables, may be installed anywhere below a library folder.
        shown[folder] = folder
        blank.update(_subfolders(folder))
    for loader in (*Path("/lib").glob("ld-*.so*"), *Path("/lib64").glob("ld-*.so*")):
        if loader.exists() and loader.parent not in shown:
            shown[loader] = loader
    shown[interpreter()] = interpreter()
    named = Path(sysconfig.get_path("stdlib")).resolve()
    standard = _original(named / "os.py").parent
    for place in (named, standard):  # The real interpreter may look in either.
        shown[place] = standard
        blank.update(place / s.name for s in _subfolders(standard) if s.name.endswith("-packages"))

    for name in LIBRARIES + WWBCORE if with_wwbcore else LIBRARIES:
        shown.update((Path(PACKAGES_FOLDER, inside), source) for inside, source in _package(name))
    if sklearn := shown.get(Path(PACKAGES_FOLDER, "sklearn")):
        # The generators are code and stay. The bundled data sets are the sources of some tasks.
        datasets = Path(PACKAGES_FOLDER, "sklearn", "datasets")
        blank.update(datasets / sub.name for sub in _subfolders(sklearn / "datasets"))

    blank -= shown.keys()
    for place, source in list(shown.items()):
        if source.is_dir() and place not in _system_folders():
            shown |= _link_targets(place, source, shown, blank)
    arguments: list[str] = []
    for place in sorted([*shown, *blank]):  # A folder is mounted before whatever lies in it.
        how = ["--tmpfs"] if place in blank else ["--ro-bind", str(shown[place])]
        arguments += [*how, str(place)]
    for place in sorted(blank):
        arguments += ["--remount-ro", str(place)]
    return tuple(arguments)


def _subfolders(folder: Path) -> list[Path]:
    # A link needs no cover: it leads to something that is shown anyway, or to nothing.
    return [sub for sub in folder.iterdir() if sub.is_dir() and not sub.is_symlink()]


def _original(file: Path) -> Path:
    """Return where a file really lies, if its folder mirrors another with a link for each file.

    Links dangle in a bind mount, and a whole package has too many to mount one by one.
    """
    target = file.resolve()
    return target if target.parts[-2:] == file.parts[-2:] else file


def _link_targets(
    place: Path, source: Path, shown: dict[Path, Path], blank: set[Path]
) -> dict[Path, Path]:
    """Return the files that links below a mounted folder lead to, where no mount shows them."""
    targets = {}
    for entry in list(os.scandir(source)):
        if entry.is_symlink() and entry.is_file():
            target = Path(os.path.normpath(place / os.readlink(entry)))
            if not any(folder in shown for folder in (target, *target.parents)):
                targets[target] = Path(entry).resolve()
        elif entry.is_dir(follow_symlinks=False) and entry.name != "__pycache__":
            inner = place / entry.name
            if inner not in blank and inner not in shown:
                targets |= _link_targets(inner, Path(entry), shown, blank)
    return targets


def _package(name: str) -> Iterator[tuple[str, Path]]:
    """Yield each part of an installed package: its path among the packages, and its source."""
    spec = find_spec(name)
    if spec is None or spec.origin is None:
        return
    origin = _original(Path(spec.origin))
    if spec.submodule_search_locations is None:
        yield origin.name, origin
        return
    core = find_spec("wwbcore._core") if name == "wwbcore" else None
    extension = _original(Path(core.origin)) if core and core.origin else origin
    if extension.parent == origin.parent:
        yield name, origin.parent
    else:  # An editable install keeps the extension apart from the sources.
        for part in (*origin.parent.iterdir(), extension):
            yield f"{name}/{part.name}", part
    for folder in (origin.parent, Path(spec.origin).parent):
        bundled = folder.with_name(f"{_PROJECTS.get(name, name)}.libs")
        if bundled.is_dir():
            yield bundled.name, bundled
            return
