"""Whether today's methods and software would go on with a folder as it began."""

import logging
from collections.abc import Callable, Mapping, Set

import numpy as np
import pyarrow as pa

import wwbcore
from wwblab.sweeps._folder import SweepFolder
from wwblab.sweeps._migration import is_same_method
from wwblab.sweeps.identity import SAME_EPISODE
from wwblab.sweeps.manifest import Manifest, Shard

_log = logging.getLogger(__name__)


def check_methods(
    folder: SweepFolder, planned: Manifest, methods: Mapping[str, wwbcore.Method], finished: bool
) -> None:
    """Refuse a method whose digest is not the one in the folder.

    Other software gives a plug-in another digest, which says nothing of the plug-in. A finished
    folder then still gives its rows, since none is added to them.
    """
    for name, method in methods.items():
        then, now = folder.manifest.identities[name], planned.identities[name]
        if is_same_method(then, method):
            continue
        cause = f"the definition of {name} has changed since {folder.path} began"
        if then.hashed_by and now.hashed_by and then.hashed_by != now.hashed_by:
            cause = f"{name} may have changed, since {folder.path} knows it by {then.hashed_by}"
            if finished:
                _log.warning("warning: %s. These are the rows that it gave then", cause)
                continue
        raise ValueError(
            f"{cause}. If it is the same method, add --same-methods (in Python, "
            "same_methods=True). Otherwise use another folder"
        )


def check_software(
    folder: SweepFolder,
    planned: Manifest,
    methods: Mapping[str, wwbcore.Method],
    done: Set[int],
    play: Callable[[Shard], pa.Table],
) -> None:
    """Refuse to add rows that other software would play differently from those that are there.

    No list of versions could say which methods an upgrade has changed, so a finished shard of each
    method is played again.
    """
    manifest, then, now = folder.manifest, _software(folder.manifest), _software(planned)
    changed = [name for name in then if then[name] != now.get(name, then[name])]
    if not (changed and done):
        return
    began = f"{folder.path} began with " + ", ".join(
        f"{n} {then[n]} (now {now[n]})" for n in changed
    )
    if len(done) == manifest.shard_count:
        return _log.warning("warning: %s. These are the rows that it gave then", began)

    left = {
        m for shard in manifest.shards() if shard.number not in done for m in shard.grid.methods
    }
    with_space = {task.name for task in manifest.tasks if task.cells is not None}
    latest = {
        (name, shard.grid.noise, with_space.isdisjoint(shard.grid.tasks[:1])): shard
        for shard in manifest.shards(sorted(done))
        for name in left.intersection(shard.grid.methods)
    }
    differing = {name for name, *_ in latest if {"scorer", "generator"}.intersection(changed)}
    if "backend" in changed:  # the two round differently, so their samplers part sooner or later
        parts = {name: (methods[name].design, methods[name].estimator) for name, *_ in latest}
        differing |= {name for name in parts if wwbcore.Structured in map(type, parts[name])}
    for shard in () if differing else set(latest.values()):
        stored = folder.read(shard)
        gaps = abs(stored["effect_mae"].to_numpy() - play(shard)["effect_mae"].to_numpy())
        moved = pa.array(gaps > SAME_EPISODE * np.asarray(stored["range"]))
        differing |= left.intersection(stored["method"].filter(moved).to_pylist())
    if differing:
        remedy = f"WWBCORE_BACKEND={then['backend']}" if changed == ["backend"] else "that software"
        raise ValueError(
            f"{began}, and the remaining rows of {', '.join(sorted(differing))} would differ from "
            f"those that it has. Finish it with {remedy}, or start again in another folder. "
            "`wwb report` still reads the rows that it has"
        )
    _log.warning("warning: %s. It goes on, since its methods still play as they did", began)


def _software(manifest: Manifest) -> dict[str, object]:
    generator = {"generator": manifest.synthetic.digest[:8]} if manifest.synthetic else {}
    return {**manifest.versions, "format": manifest.version, "scorer": manifest.scorer, **generator}
