"""Hashing any object: joblib's hash, with the user's own code taken by value as cloudpickle does.

``cloudpickle.dumps`` itself would not do. Its bytes hold file names, line numbers and a random
tag for each class, so they differ in the next process.
"""

import dataclasses
import random
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
from cloudpickle.cloudpickle import _function_getstate
from joblib.hashing import NumpyHasher

from wwblab._stored import software_versions
from wwblab._user_code import is_users, is_users_module

# Each process seeds these anew, and every distribution of SciPy holds NumPy's.
_GLOBAL_GENERATORS = [getattr(draw, "__self__", draw) for draw in (random.random, np.random.rand)]


def digest(value: Any) -> str:
    """Hash ``value``, with the user's code, globals and closed-over values that it can reach.

    Comments, line numbers and file names do not count. Installed code counts by its name alone.
    """
    return Hasher().hash(value)


def hashed_by() -> str:
    """Name the software whose upgrade may give the same code and objects another `digest`."""
    versions = software_versions("wwbcore", "joblib", "cloudpickle", "numpy", "scikit-learn")
    return ", ".join(f"{name} {version}" for name, version in versions.items())


class Hasher(NumpyHasher):
    """Hashes one object. ``complete`` turns false if a part of it could not be pickled."""

    dispatch_table = cloudpickle.Pickler.dispatch_table  # closure cells, properties and the like
    complete = True

    def save(self, value: Any) -> None:
        try:
            super().save(value)
        except Exception:  # a lock, a file or a connection: each refuses in its own way
            self.complete = False

    def reducer_override(self, value: Any) -> Any:
        # The pickle is never loaded, so any callable will do. A state may refer back to its owner.
        state = None if value is str else _state(value)
        return NotImplemented if state is None else (str, (), state)


def _state(value: Any) -> Any:
    """Return what to hash in place of ``value``, or None to pickle it as usual."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names, value.co_varnames
    if isinstance(value, FunctionType):
        own = is_users(value.__code__.co_filename)
        if not (own or is_users_module(value.__module__) or "<locals>" in value.__qualname__):
            return _library_name(value)
        attributes, slots = _function_getstate(value)
        code = (value.__code__, slots["__globals__"]) if own else _library_name(value)
        return code, attributes, value.__defaults__, value.__kwdefaults__, value.__closure__
    if isinstance(value, type):
        own = is_users_module(value.__module__)
        return (value.__name__, value.__bases__, _members(value)) if own else _library_name(value)
    if isinstance(value, ModuleType):
        return _members(value) if is_users_module(value.__name__) else value.__name__
    if type(value) in (set, frozenset):
        return sorted(value, key=repr)
    if any(value is generator for generator in _GLOBAL_GENERATORS):
        return "unseeded"
    if is_users_module(type(value).__module__):
        return None
    if hasattr(value, "__wrapped__"):  # a cache or a compiler around a function
        return type(value), value.__wrapped__
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        return value.tolist()  # a tensor, which pickles with its address
    if dataclasses.is_dataclass(value):  # without what it has cached
        return type(value), [getattr(value, f.name, None) for f in dataclasses.fields(value)]
    return None


def _members(owner: type | ModuleType) -> dict[str, Any]:
    """Leave out Python's own notes, such as the file and the line on which a class begins."""
    return {
        name: member
        for name, member in vars(owner).items()
        if isinstance(member, FunctionType) or not name.startswith(("__", "_abc_"))
    }


def _library_name(named: Any) -> str:
    # Libraries move things between their private modules, and the package's name stays.
    return f"{str(named.__module__).partition('.')[0]}.{named.__qualname__}"
