"""The sandbox's file system: an empty root, with only what Python and the allowed packages need."""

import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

PACKAGES_FOLDER = "/wwb/packages"
# NumPy, SciPy, scikit-learn, and what they import.
LIBRARIES = ("numpy", "scipy", "sklearn", "joblib", "threadpoolctl", "narwhals", "cloudpickle")
# What wwb_helpers imports.
HELPER_LIBRARIES = ("wwbcore", "numba", "llvmlite")
# Wheels keep their shared libraries in a folder beside the package, named after the project.
_PROJECTS = {"sklearn": "scikit_learn"}


def interpreter() -> Path:
    """Return the real Python behind any virtual environment."""
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


@cache
def library_folders() -> tuple[Path, ...]:
    """Return the folders of the interpreter's own shared libraries, and of the system's."""
    mapped = [
        line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()
    ]
    libc = ("libc.so", "libc-", "ld-musl")
    system = [Path(file).parent for file in mapped if Path(file).name.startswith(libc)]
    own = interpreter().parent.parent / "lib"
    return tuple(dict.fromkeys([own, *system] if any(own.glob("lib*.so*")) else system))


@cache
def mounts(helpers: bool) -> tuple[str, ...]:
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
    standard = Path(sysconfig.get_path("stdlib")).resolve()
    shown[standard] = standard
    blank.update(sub for sub in _subfolders(standard) if sub.name.endswith("-packages"))

    libraries = LIBRARIES + HELPER_LIBRARIES if helpers else LIBRARIES
    for name in libraries:
        shown.update((Path(PACKAGES_FOLDER, inside), source) for inside, source in _package(name))
    if sklearn := shown.get(Path(PACKAGES_FOLDER, "sklearn")):
        # The generators are code and stay. The bundled data sets are the sources of some tasks.
        datasets = Path(PACKAGES_FOLDER, "sklearn", "datasets")
        blank.update(datasets / sub.name for sub in _subfolders(sklearn / "datasets"))

    blank -= shown.keys()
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


def _package(name: str) -> Iterator[tuple[str, Path]]:
    """Yield each part of an installed package: its path among the packages, and its source."""
    spec = find_spec(name)
    if spec is None or spec.origin is None:
        return
    origin = Path(spec.origin)
    if spec.submodule_search_locations is None:
        yield origin.name, origin
        return
    core = find_spec("wwbcore._core") if name == "wwbcore" else None
    extension = Path(core.origin) if core and core.origin else origin
    if extension.parent == origin.parent:
        yield name, origin.parent
    else:  # An editable install keeps the extension apart from the sources.
        for part in (*origin.parent.iterdir(), extension):
            yield f"{name}/{part.name}", part
    bundled = origin.parent.with_name(f"{_PROJECTS.get(name, name)}.libs")
    if bundled.is_dir():
        yield bundled.name, bundled
