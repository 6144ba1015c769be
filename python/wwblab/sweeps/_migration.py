"""Manifests of earlier versions, turned into today's as they are read. No file is rewritten.

Version 1 had no noise, shares or identities, and clipped every task: the defaults of today's
fields say the same. Version 2 hashed methods in another way, and had one level of noise.
"""

import dataclasses
import hashlib
from typing import Any

from pydantic import BaseModel

import wwbcore
from wwblab._hashing import digest
from wwblab._stored import validate
from wwblab.sweeps.identity import Identity, identify


class _OldGrid(BaseModel):
    methods: list[str]


class _OldManifest(BaseModel):
    grids: list[_OldGrid]
    noise: float = 0.0
    definitions: dict[str, str] = {}  # version 1: the `repr` of the parts, unless a name said all
    identities: dict[str, Identity] = {}  # version 2


def upgrade(document: dict[str, Any], source: str) -> dict[str, Any]:
    """Return a manifest with today's identities and grids."""
    if document.get("version") not in (1, 2):
        return document
    old = validate(_OldManifest, document, source)
    identities = {name: _from_version_2(one) for name, one in old.identities.items()}
    if document["version"] == 1:
        names = {name for grid in old.grids for name in grid.methods}
        identities = {name: _from_version_1(name, old.definitions.get(name, "")) for name in names}
    grids = [grid | {"noise": old.noise} if old.noise else grid for grid in document["grids"]]
    return document | {
        "identities": identities,
        "grids": grids,
        "lacks": ["best_run_regret"],
        "scored_with": "with cells at their noisy values" if old.noise else "",
    }


def is_same_method(stored: Identity, method: wwbcore.Method) -> bool:
    """Tell whether a manifest's identity is that of ``method``.

    Version 2 did not store the settings of a built-in part, so the digest of one with settings of
    its own cannot be replaced as it is read. It is compared as version 2 computed it.
    """
    now = identify(method)
    if stored.digest == now.digest:
        return True
    parts = now.design or method.design, now.estimator or method.estimator, now.equivalence
    return not now.hashed_by and stored.digest == _version_2_digest(parts)


def _version_2_digest(value: Any) -> str:
    if isinstance(value, tuple):
        text = " ".join(map(_version_2_digest, ["tuple", *value]))
    elif isinstance(value, type):
        text = _version_2_digest(f"wwbcore.{value.__name__}")
    elif dataclasses.is_dataclass(value):
        settings = [getattr(value, field.name) for field in dataclasses.fields(value)]
        text = " ".join(map(_version_2_digest, [type(value), *settings]))
    else:
        text = hex(value) if type(value) is int else repr(value)
    return hashlib.sha256(text.encode()).hexdigest()


def _from_version_2(old: Identity) -> Identity:
    if old.design and old.estimator:
        key = old.design, old.estimator, old.equivalence
        return old.model_copy(update={"digest": digest(key)})
    return old.model_copy(update={"hashed_by": "format version 2"})


def _from_version_1(name: str, definition: str) -> Identity:
    if not definition and name in wwbcore.METHODS:
        return identify(wwbcore.Method.of(name))
    parts, _, flag = definition.rpartition(", equivalence=")
    design_text, _, estimator_text = parts.partition(" + ")
    known = list(map(wwbcore.Method.of, wwbcore.METHODS))
    design = {repr(m.design): m.design_name for m in known}.get(design_text)
    estimator = {repr(m.estimator): m.estimator_name for m in known}.get(estimator_text)
    equivalence = flag == "True"
    if design and estimator:
        return identify(wwbcore.Method(design, estimator, equivalence))
    # Today's digest of a built-in part is that of its `repr` too. A function's `repr`, which is in
    # angle brackets, does not show what it encloses, so there the name has to count as well.
    key = design or design_text, estimator or estimator_text, equivalence
    return Identity(
        digest=digest((name, key) if "<" in parts else key),
        design=design,
        estimator=estimator,
        design_label=design or design_text,
        estimator_label=estimator or estimator_text,
        equivalence=equivalence,
        seeded=True,
        hashed_by="format version 1",
        proven=False,
    )
