"""New tasks from the workflows whose data needs no download."""

from os import PathLike
from pathlib import Path

import numpy as np

from wwblab.catalog._workflows import workflow
from wwblab.catalog.building.build import Build, raise_failures
from wwblab.catalog.building.recipe import VARIED_SOURCES, Recipe, compute
from wwblab.catalog.storage.load import Catalog, load_reference
from wwblab.catalog.storage.save import reference_path, save

MAX_GENERATED = 10_000
# A table whose best and worst utility are this close has nothing to recover.
FLAT_RANGE = 1e-6


def generate(
    folder: str | PathLike[str],
    seed: int,
    count: int,
    *,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Catalog:
    """Put the first ``count`` tasks of ``seed`` that are not flat in ``folder``, and return them.

    What the folder already has of them, whole or in part, is not computed again.
    """
    if not 1 <= count <= MAX_GENERATED:
        raise ValueError(f"the count must be from 1 to {MAX_GENERATED:,}, got {count:,}")
    if seed < 0:
        raise ValueError(f"the seed must not be negative, got {seed}")
    root = Path(folder)
    root.mkdir(parents=True, exist_ok=True)

    def finish(build: Build) -> None:
        if np.ptp((task := build.task()).table) > FLAT_RANGE:
            save(task, build.in_order(), root, timed=False)
        build.discard()

    files: list[Path] = []
    drawn = 0
    while missing := count - len(files):
        recipes = [draw(seed, index) for index in range(drawn, drawn + missing)]
        drawn += missing
        paths = [reference_path(root, recipe.name) for recipe in recipes]
        new = [recipe for recipe, path in zip(recipes, paths, strict=True) if not path.exists()]
        if new:
            raise_failures(compute(new, root, None, jobs, scheduler, finish), root)
        files += [path for path in paths if path.exists()]
    return Catalog(map(load_reference, files))


def draw(seed: int, index: int) -> Recipe:
    """Return one of a seed's recipes. The families take turns, and all else is random."""
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[index]))
    family = list(VARIED_SOURCES)[index % len(VARIED_SOURCES)]
    flow, source = workflow(family), str(rng.choice(VARIED_SOURCES[family]))
    return Recipe(
        # Agents see the name, so it must not spell out the seed.
        name=f"{family}_{source}_{rng.bytes(5).hex()}",
        family=family,
        source=source,
        factors=tuple(rng.permutation(list(flow.factors)).tolist()),
        settings={key: rng.choice(values).item() for key, values in flow.variations.items()},
        seed=int(rng.integers(2**53)),  # as large as any JSON reader keeps exact
    )
