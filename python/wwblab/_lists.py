"""Listing and grouping things, and giving each a name of its own."""

from collections.abc import Callable, Iterable
from itertools import chain, count
from typing import Any, TypeVar

Item = TypeVar("Item")
Key = TypeVar("Key")


def as_list(given: Any) -> list[Any]:
    """Return the items of an argument that may also be a single one, as a string is."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Return the items of each key, all in the order met."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def unique(name: str, taken: set[str]) -> str:
    """Return ``name``, with a number if it is taken, and take it."""
    numbered = (f"{name} ({number})" for number in count(2))
    taken.add(free := next(one for one in chain([name], numbered) if one not in taken))
    return free
