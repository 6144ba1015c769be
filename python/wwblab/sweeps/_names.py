"""The methods of a sweep, each once and under a name of its own."""

import inspect
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import Enum
from functools import partial
from typing import Any

import numpy as np

import wwbcore
from wwblab._hashing import Hasher
from wwblab._lists import as_list, grouped
from wwblab.sweeps.identity import hash_key, label_of, parameters_of

MAX_VALUE_LENGTH = 40
MAX_SETTINGS_SHOWN = 4
DIGITS_SHOWN = 6


def resolve(methods: Iterable[Any], stored: Sequence[str] = ()) -> list[wwbcore.Method]:
    """Drop repeats, and rename different methods that would share a name.

    ``stored`` holds the names in the folder that is being resumed, which the methods keep.
    """
    distinct: dict[tuple[str, str, object], tuple[wwbcore.Method, bool]] = {}
    for given in [methods] if hasattr(methods, "fit") else as_list(methods):
        method, hasher = wwbcore.Method.of(given), Hasher()
        name = given if isinstance(given, str) and given in stored else method.name
        digest = hasher.hash(hash_key(method))
        # What could not be hashed may differ, so then only the very same objects are one method.
        objects = None if hasher.complete else (id(method.design), id(method.estimator))
        named_by_user = isinstance(given, str) or getattr(given, "_is_named", False)
        distinct.setdefault((name, digest, objects), (method, named_by_user))
    if not distinct:
        raise ValueError("a sweep needs at least one method")

    names, digests, _ = map(list, zip(*distinct, strict=True))
    kept, named = map(list, zip(*distinct.values(), strict=True))
    for group in _duplicates(names):
        for index, name in zip(group, _with_settings([kept[i] for i in group]), strict=True):
            names[index] = names[index] if named[index] else name
    for group in _duplicates(names):
        unnamed = [index for index in group if not named[index]]
        tagged = _with_digests(names[group[0]], [digests[index] for index in unnamed], stored)
        for index, name in zip(unnamed, tagged, strict=True):
            names[index] = name
    if clashes := _duplicates(names):
        name = names[clashes[0][0]]
        raise ValueError(f"two methods are named {name!r}: give each its own Method(..., name=...)")
    return [m if m.name == n else replace(m, name=n) for m, n in zip(kept, names, strict=True)]


def _duplicates(names: list[str]) -> list[list[int]]:
    """Return the positions of each name that occurs more than once."""
    positions = grouped(range(len(names)), names.__getitem__)
    return [group for group in positions.values() if len(group) > 1]


def _with_digests(name: str, digests: list[str], stored: Sequence[str]) -> list[str]:
    """Add the start of each digest to a name, and a count where those are alike too."""
    names, met = [], Counter[str]()
    for digest in digests:
        met[digest] += 1
        names.append(f"{name}#{digest[:DIGITS_SHOWN]}" + f"-{met[digest]}" * (met[digest] > 1))
    # Where digests have changed since a folder began, only the order tells which method is which.
    before = [other for other in stored if other.startswith(f"{name}#")]
    return before if len(before) == len(names) and set(before) != set(names) else names


def _with_settings(methods: list[wwbcore.Method]) -> list[str]:
    """Add to each name the settings in which the methods differ."""
    settings = list(map(_settings, methods))
    keys = sorted({key for own in settings for key in own})
    differing = [key for key in keys if len({own.get(key) for own in settings}) > 1]
    names = []
    for method, own in zip(methods, settings, strict=True):
        name = method.name
        for part in (method.design, method.estimator):
            if isinstance(part, partial):
                name = name.replace("partial", label_of(part), 1)
        shown = [f"{key}={own[key]}" for key in differing[:MAX_SETTINGS_SHOWN] if key in own]
        names.append(f"{name}({', '.join(shown)})" if shown else name)
    return names


def _settings(method: wwbcore.Method) -> dict[str, str]:
    """Return the parameters of both parts that can be written briefly."""
    design, estimator = _parameters(method.design), _parameters(method.estimator)
    if method.design is not method.estimator:
        design = {f"design.{k}" if k in estimator else k: value for k, value in design.items()}
    texts = {str(key): _text(value) for key, value in (design | estimator).items()}
    return {key: text for key, text in texts.items() if text and len(text) <= MAX_VALUE_LENGTH}


def _parameters(part: Any) -> dict[str, Any]:
    # A name can do without what has no signature, or a variable that was never assigned.
    with suppress(TypeError, ValueError):
        if isinstance(part, partial):
            bound = inspect.signature(part.func).bind_partial(*part.args).arguments
            return _parameters(part.func) | dict(bound) | part.keywords
        if inspect.isfunction(part):
            parameters = inspect.signature(part).parameters.values()
            defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
            return {**inspect.getclosurevars(part).nonlocals, **defaults}
    part = part.__self__ if inspect.ismethod(part) else part
    names = [*getattr(part, "__slots__", ()), *getattr(part, "__dict__", ())]
    return parameters_of(part, deep=True) or {name: getattr(part, name, None) for name in names}


def _text(value: Any) -> str | None:
    if isinstance(value, np.generic | np.ndarray) and value.size <= MAX_VALUE_LENGTH:
        value = value.tolist()
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, str | int | None):
        return str(value) if str(value).isprintable() else None
    if isinstance(value, list | tuple) and len(value) <= MAX_VALUE_LENGTH:
        items = [None if isinstance(item, list | tuple) else _text(item) for item in value]
        return None if None in items else f"[{', '.join(map(str, items))}]"
    return value.name if isinstance(value, Enum) else getattr(value, "__name__", None)
