"""A digest of a plug-in: its code, and every value that the code can reach.

No address, file name, line number or comment goes in, so another process gets the same digest.
The user's own functions and classes are read. Those of libraries count by their names.
"""

import copyreg
import dataclasses
import dis
import hashlib
import random
import sys
from collections.abc import Iterator
from functools import cached_property
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from wwblab._user_code import is_users

_PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes)
_METHODS = (FunctionType, staticmethod, classmethod, property)


class Digester:
    """Hashes objects by their contents. ``complete`` turns false if one would not show them."""

    def __init__(self) -> None:
        self.complete = True
        # Each object is kept beside its digest, so that its address cannot be used again.
        self._seen: dict[int, tuple[object, str]] = {}

    def digest(self, value: object) -> str:
        try:
            return self._digest(value)
        except RecursionError:
            self.complete = False
            return _hash(_qualified(type(value)))

    def _digest(self, value: Any) -> str:
        if type(value) in _PLAIN:
            return _hash(hex(value) if type(value) is int else repr(value))
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "itself"  # what it stands for inside its own contents
            contents = [self._digest(part) for part in self._contents(value)]
            self._seen[id(value)] = value, _hash(" ".join(contents))
        return self._seen[id(value)][1]

    def _contents(self, value: Any) -> list[Any]:
        kind = type(value)
        if kind in (list, tuple):
            return [kind.__name__, *value]
        if kind in (set, frozenset):
            # Their order differs between processes, so no member may lean on an earlier one.
            return ["set", *sorted(map(self._apart, value))]
        if kind is dict:
            keys = sorted(value, key=self._apart)
            return ["dict", *keys, *(value[key] for key in keys)]
        if isinstance(value, np.generic):
            return [str(value.dtype), value.tobytes()]
        if kind is np.ndarray and not value.dtype.hasobject:
            return [str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
        if isinstance(value, ModuleType):
            return ["module", value.__name__]
        if isinstance(value, CodeType):
            return _code(value)
        if isinstance(value, FunctionType):
            return _function(value)
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, BuiltinFunctionType):
            return [value.__qualname__, value.__self__]
        if isinstance(value, type):
            return _class(value)
        return [kind, *self._state(value)]

    def _apart(self, value: object) -> str:
        if type(value) in _PLAIN:
            return self._digest(value)
        seen, self._seen = self._seen, dict(self._seen)
        try:
            return self._digest(value)
        finally:
            self._seen = seen

    def _state(self, value: Any) -> list[Any]:
        if isinstance(value, property):
            return [value.fget]
        if isinstance(value, cached_property):
            return [value.func]
        if _is_global_generator(value):
            return ["unseeded"]
        try:
            if not _in_users_module(type(value)):
                if hasattr(value, "__wrapped__"):  # a cache or a compiler around a function
                    return [value.__wrapped__]
                if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
                    return [value.tolist()]  # a tensor, which pickles by its address
                if dataclasses.is_dataclass(value):
                    return [getattr(value, field.name) for field in dataclasses.fields(value)]
            reducer = copyreg.dispatch_table.get(type(value))
            reduced = reducer(value) if reducer else value.__reduce_ex__(4)
            return [list(part) if isinstance(part, Iterator) else part for part in reduced]
        except Exception:  # a lock, a file or a connection: each refuses in its own way
            self.complete = False
            return []


def _is_global_generator(value: object) -> bool:
    """Tell whether this is a library's own generator, which each process starts anew."""
    # Each of SciPy's distributions holds NumPy's.
    return any(value is getattr(draw, "__self__", None) for draw in (random.random, np.random.rand))


def _function(function: FunctionType) -> list[Any]:
    own = is_users(function.__code__.co_filename)
    if not own and _is_importable(function):
        return [_qualified(function)]
    return [
        function.__code__ if own else _qualified(function),
        function.__defaults__,
        function.__kwdefaults__,
        vars(function),
        enclosed(function),
        _globals_read(function) if own else None,
    ]


def enclosed(function: FunctionType) -> dict[str, Any]:
    """Return the variables that a closure took from the function that made it."""
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            values[name] = cell.cell_contents
        except ValueError:  # it was never assigned
            continue
    return values


def _code(code: CodeType) -> list[Any]:
    # Constants count where they are used, which leaves the docstring out.
    steps = [
        (step.opname, step.argval if step.opcode in dis.hasconst else step.arg)
        for step in dis.get_instructions(code)
    ]
    arguments = code.co_argcount + code.co_kwonlyargcount
    return [steps, code.co_names, code.co_varnames[:arguments]]


def _globals_read(function: FunctionType) -> dict[str, Any]:
    """Return the globals that a function names, and what it names in the user's other modules."""
    steps = list(_steps(function.__code__))
    loaded = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    found = {
        name: function.__globals__[name]
        for name in loaded
        if name in function.__globals__ and not name.startswith("__")
    }
    attributes = sorted({step.argval for step in steps if step.opcode in dis.hasname})
    modules = [v for v in (found | enclosed(function)).values() if isinstance(v, ModuleType)]
    while modules:
        module = modules.pop()
        if is_users(getattr(module, "__file__", None)):
            for name in attributes:
                key = f"{module.__name__}.{name}"
                if name in vars(module) and not name.startswith("__") and key not in found:
                    found[key] = vars(module)[name]
                    if isinstance(found[key], ModuleType):
                        modules.append(found[key])
    return found


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _steps(constant)


def _class(kind: type) -> list[Any]:
    if not _in_users_module(kind):
        return [_qualified(kind)]
    # Python keeps notes of its own in a class, such as the line on which it begins.
    members = {
        name: member
        for name, member in vars(kind).items()
        if isinstance(member, _METHODS) or not name.startswith(("__", "_abc_"))
    }
    return [kind.__name__, kind.__bases__, members]


def _in_users_module(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    if module is None or kind.__module__ == "__main__":  # a prompt or a notebook has no file
        return True
    return is_users(getattr(module, "__file__", None))


def _is_importable(function: FunctionType) -> bool:
    """Tell whether the name leads back to the function, and so says all about it."""
    found: Any = sys.modules.get(function.__module__)
    for name in function.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is function and not is_users(
        getattr(sys.modules[function.__module__], "__file__", "<prompt>")
    )


def _qualified(named: Any) -> str:
    # Libraries move things between their private modules, and the package's name stays.
    return f"{str(named.__module__).partition('.')[0]}.{named.__qualname__}"


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
