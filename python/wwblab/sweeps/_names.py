"""The methods of a sweep, each once and under a name of its own."""

import dataclasses
import inspect
from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from dataclasses import replace
from enum import Enum
from functools import partial
from types import FunctionType, MethodType
from typing import Any, NamedTuple

import numpy as np

import wwbcore
from wwblab.sweeps._digest import enclosed
from wwblab.sweeps._identity import digest_of, label_of, parameters_of, without_addresses

MAX_VALUE_LENGTH = 40
MAX_SETTINGS_SHOWN = 4
DIGITS_SHOWN = 6


class _Given(NamedTuple):
    method: wwbcore.Method
    digest: str
    named: bool  # by the user, and not after its parts


def resolve(methods: Iterable[Any], stored: Container[str] = ()) -> list[wwbcore.Method]:
    """Drop repeats, and rename different methods that would share a name.

    Version 1 called ``"module:object"`` by that text. Where it is among the ``stored`` names of
    a folder, the method goes on under it.
    """
    alone = isinstance(methods, str) or not isinstance(methods, Iterable) or hasattr(methods, "fit")
    distinct: dict[tuple[object, ...], _Given] = {}
    for given in [methods] if alone else methods:
        method = wwbcore.Method.of(given)
        named = isinstance(given, str) or getattr(given, "_is_named", False)
        name = given if isinstance(given, str) and given in stored else method.name
        if name != method.name or name != without_addresses(name):
            method = replace(method, name=without_addresses(name))
        digest, complete = digest_of(method)
        # What a digest could not read may differ, so then only the very same objects are one.
        objects = None if complete else (id(method.design), id(method.estimator))
        distinct.setdefault((method.name, digest, objects), _Given(method, digest, named))
    if not distinct:
        raise ValueError("a sweep needs at least one method")

    namesakes = defaultdict(list)
    for one in distinct.values():
        namesakes[one.method.name].append(one)
    names = {name: iter(_names(group)) for name, group in namesakes.items()}
    resolved = []
    for method, *_ in distinct.values():
        name = next(names[method.name])
        resolved.append(method if name == method.name else replace(method, name=name))
    [(name, count)] = Counter(method.name for method in resolved).most_common(1)
    if count > 1:
        raise ValueError(f"two methods are named {name!r}: give each its own Method(..., name=...)")
    return resolved


def _names(group: list[_Given]) -> list[str]:
    """Add to a shared name the settings that differ, or else the start of the digest."""
    if len(group) == 1:
        return [group[0].method.name]
    settings = [_settings(one.method) for one in group]
    keys = sorted({key for own in settings for key in own})
    differing = [key for key in keys if len({own.get(key) for own in settings}) > 1]
    names = []
    for one, own in zip(group, settings, strict=True):
        shown = [f"{key}={own[key]}" for key in differing[:MAX_SETTINGS_SHOWN] if key in own]
        name = _stem(one.method) + (f"({', '.join(shown)})" if shown else "")
        names.append(one.method.name if one.named else name)
    counts, met = Counter(names), Counter[str]()
    for index, one in enumerate(group):
        if counts[names[index]] > 1 and not one.named:
            name = f"{names[index]}#{one.digest[:DIGITS_SHOWN]}"
            met[name] += 1
            names[index] = name if met[name] == 1 else f"{name}-{met[name]}"
    return names


def _stem(method: wwbcore.Method) -> str:
    name = method.name
    for part in (method.design, method.estimator):
        if isinstance(part, partial):
            name = name.replace("partial", label_of(part), 1)
    return name


def _settings(method: wwbcore.Method) -> dict[str, str]:
    """Return the parameters of both parts that can be written briefly."""
    design, estimator = _parameters(method.design), _parameters(method.estimator)
    if method.design is not method.estimator:
        design = {f"design.{k}" if k in estimator else k: value for k, value in design.items()}
    texts = {str(key): _text(value) for key, value in (design | estimator).items()}
    return {key: text for key, text in texts.items() if text and len(text) <= MAX_VALUE_LENGTH}


def _parameters(part: Any) -> dict[str, Any]:
    if isinstance(part, partial):
        try:
            bound = inspect.signature(part.func).bind_partial(*part.args).arguments
        except (TypeError, ValueError):  # no signature, or arguments that will fail when it plays
            bound = {}
        return _parameters(part.func) | dict(bound) | part.keywords
    if isinstance(part, FunctionType):
        parameters = inspect.signature(part).parameters.values()
        return enclosed(part) | {p.name: p.default for p in parameters if p.default is not p.empty}
    if isinstance(part, MethodType):
        part = part.__self__
    if (declared := parameters_of(part, deep=True)) is not None:
        return declared
    if dataclasses.is_dataclass(part):
        return {field.name: getattr(part, field.name, None) for field in dataclasses.fields(part)}
    slots = {name: getattr(part, name, None) for name in getattr(part, "__slots__", ())}
    return slots | dict(getattr(part, "__dict__", {}))


def _text(value: Any) -> str | None:
    if isinstance(value, np.generic | np.ndarray) and value.size <= MAX_VALUE_LENGTH:
        value = value.tolist()
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, str):
        return value if value.isprintable() else None
    if isinstance(value, int | None):
        return str(value)
    if isinstance(value, list | tuple) and len(value) <= MAX_VALUE_LENGTH:
        items = [None if isinstance(item, list | tuple) else _text(item) for item in value]
        return None if None in items else f"[{', '.join(map(str, items))}]"
    return value.name if isinstance(value, Enum) else getattr(value, "__name__", None)
