"""A user's own code: importing it, and telling it from ours and from installed libraries."""

import pkgutil
import site
import sys
import sysconfig
import traceback
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import wwbcore

_OURS = (Path(wwbcore.__file__).resolve().parent, Path(__file__).resolve().parent)


def load_callable(name: str) -> Callable[..., Any]:
    """Import ``module:name``, looking in the working folder too, or ``file.py:name``."""
    module, colon, attribute = name.partition(".py:")
    sys.path.append(str((Path(module).parent if colon else Path()).absolute()))
    try:
        found = pkgutil.resolve_name(f"{Path(module).name}:{attribute}" if colon else name)
    except Exception as error:  # Importing runs the user's code.
        cause = f"{type(error).__name__}: {error}"
        raise ValueError(f"cannot import {name!r} as MODULE:NAME: {cause}") from error
    if not callable(found):
        raise ValueError(f"{name!r} is a {type(found).__name__}, not a callable: use MODULE:NAME")
    return found


@cache
def is_users(filename: str | None) -> bool:
    """Tell whether a file lies outside wwbcore, Python itself and the installed packages."""
    # Frozen modules and Cython's sources do not say where they were installed.
    if filename is None or filename.startswith("<frozen") or filename.endswith((".pyx", ".pxi")):
        return False
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    libraries = [Path(folder).resolve() for folder in installed]
    path = Path(filename).resolve()
    # The folders of a cluster's workers are not this machine's, but they have the same names.
    return not (
        any(path.is_relative_to(folder) for folder in (*_OURS, *libraries))
        or {"site-packages", "dist-packages"}.intersection(path.parts)
    )


def is_users_module(name: str) -> bool:
    """Tell the same of a module. A prompt, a notebook and code that was executed have no file."""
    if name == "__main__" or name not in sys.modules:
        return True
    return is_users(getattr(sys.modules[name], "__file__", None))


def users_frames(error: BaseException) -> list[traceback.FrameSummary]:
    """Return the steps of an error's traceback that are in the user's own code."""
    return [step for step in traceback.extract_tb(error.__traceback__) if is_users(step.filename)]


def frames_below_ours(error: BaseException) -> list[traceback.FrameSummary]:
    """Return the steps after our last: those of an installed plug-in, or of a regressor."""
    below: list[traceback.FrameSummary] = []
    for step in traceback.extract_tb(error.__traceback__):
        ours = {"wwbcore", "wwblab"}.intersection(Path(step.filename).parts[-4:])
        below = [] if ours else [*below, step]
    return below
