"""Recipes: all that is needed to compute a built-in or generated task, and computing it."""

import threading
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, NonNegativeInt
from threadpoolctl import threadpool_limits

from wwblab._stored import validate
from wwblab.catalog import _builtin
from wwblab.catalog._equivalence import named_rules
from wwblab.catalog._stages import sharing
from wwblab.catalog._workflows import workflow
from wwblab.catalog.building import build as building
from wwblab.catalog.building.build import Build, Measure, On, finite, prediction_hash
from wwblab.catalog.building.sources import Prepared, sources
from wwblab.catalog.building.sources.fetch import fetch
from wwblab.catalog.storage.formats import Cell
from wwblab.catalog.task import Factor, Task

# With several workers, a job holds the masks that agree on a workflow's first two factors. That
# gives four jobs a source and keeps most of the sharing. A lone worker takes a whole source.
_JOB_FACTORS = 2
# Thread limits and warning filters belong to the process, which Dask's threads share.
_ONE_AT_A_TIME = threading.Lock()

_LABELLED = ("breast_diagnostic", "digits", "iris", "wine")
_IMAGES = ("astronaut", "coffee", "hubble_deep_field", "rocket")

# The families whose data needs no download, and the sources that a generated task may use.
VARIED_SOURCES = {
    "nearest_neighbours": _LABELLED,
    "forecasting": ("co2", "elnino", "nile", "sunspots"),
    "clustering": _LABELLED,
    "edge_detection": _IMAGES,
    "regression": ("diabetes",),
    "image_restoration": _IMAGES,
    "classification": _LABELLED,
}

# family -> (module of sources, function), imported on use since each needs other libraries
_PREPARERS = {
    "beat_detection": ("recordings", "for_beats"),
    "classification": ("tabular", "for_classification"),
    "clustering": ("tabular", "for_clustering"),
    "edge_detection": ("images", "for_edges"),
    "forecasting": ("series", "for_forecasting"),
    "graph_link_prediction": ("graphs", "for_links"),
    "image_restoration": ("images", "for_restoration"),
    "nearest_neighbours": ("tabular", "for_classification"),
    "regression": ("tabular", "for_regression"),
    "retrieval": ("texts", "for_retrieval"),
}


class Recipe(BaseModel, frozen=True, extra="forbid"):
    """``factors`` are the switches in mask order, and the workflow's others stay off.

    ``settings`` replace the workflow's own. ``seed`` varies the data; the built-in tasks have none.
    """

    name: str
    family: str
    source: str
    factors: tuple[str, ...]
    settings: dict[str, int | float] = {}
    seed: NonNegativeInt | None = None

    def files(self, data: Path | None) -> list[Path]:
        """Return the source's files, downloading those that are needed."""
        return [fetch(file, data) for file in sources()[self.source].files]

    def prepare(self, data: Path | None) -> Prepared:
        """Load the source and split it into inputs and answers."""
        module, function = _PREPARERS[self.family]
        prepare = getattr(import_module(f"{__package__}.sources.{module}"), function)
        rng = None if self.seed is None else np.random.default_rng(self.seed)
        return prepare(sources()[self.source], self.files(data), rng)

    def workflow_settings(self) -> Any:
        return workflow(self.family).settings._replace(**self.settings)

    def measure(self, prepared: Prepared, on: On) -> Cell:
        """Run one configuration, and compute its metric both ways."""
        from wwblab.catalog.building.independent_metrics import METRICS

        flow = workflow(self.family)
        switches = {name: name in on for name in flow.factors}
        with warnings.catch_warnings(record=True, action="always") as caught:
            prediction = flow.predict(prepared.inputs, self.workflow_settings(), **switches)
        native, utility = flow.score(prediction, prepared.answers)
        return Cell(
            native_value=finite(native),
            utility=min(finite(utility), 1.0),  # a perfect score may round to just above 1
            second_opinion=finite(METRICS[self.family](prediction, prepared.answers)),
            prediction_sha256=prediction_hash(prediction),
            warnings=sorted({warning.category.__name__ for warning in caught}),
        )


def builtin_recipe(name: str) -> Recipe:
    """Return the recipe of a built-in task. One with four factors uses the first four."""
    source = sources()[name.removesuffix(_builtin.SIX)]
    family = str(source.family)
    factors = tuple(workflow(family).factors)[: _builtin.size_of(name)]
    return Recipe(name=name, family=family, source=source.name, factors=factors)


def recipe_of(task: Task) -> Recipe | None:
    """Return the recipe of a task, or None if it came from a user's own function."""
    if task.track != "custom":
        return builtin_recipe(task.name)
    if "recipe" not in task.provenance:
        return None
    recipe = validate(Recipe, task.provenance["recipe"], f"{task.file}: its recipe is broken")
    if recipe.seed is None or recipe.source not in VARIED_SOURCES.get(recipe.family, ()):
        raise ValueError(f"{task.file}: no task is generated from its recipe's family and source")
    flow = workflow(recipe.family)
    if (
        sorted(recipe.factors) != sorted(flow.factors)
        or len(recipe.factors) != task.n_factors
        or any(value not in flow.variations.get(key, ()) for key, value in recipe.settings.items())
    ):
        raise ValueError(f"{task.file}: its recipe's factors or settings do not fit the workflow")
    return recipe.model_copy(update={"name": task.name})


class RecipeBuild(Build):
    summary: dict[str, Any]  # What the card says of the data, once they are prepared.

    def __init__(self, recipe: Recipe, folder: Path | None) -> None:
        identity = recipe.model_dump_json() + workflow(recipe.family).source_code
        super().__init__(recipe.name, recipe.factors, folder, identity)
        self.recipe = recipe

    def task(self) -> Task:
        recipe, settings, cells = self.recipe, self.recipe.workflow_settings(), self.in_order()
        flow, source = workflow(recipe.family), sources()[recipe.source]
        code = f"{flow.source_code}\n\n# This task runs predict with {settings!r}.\n"
        if off := sorted(flow.factors.keys() - recipe.factors):
            code += f"# Always off: {', '.join(off)}.\n"
        provenance: dict[str, Any] = {"libraries": self.latest.libraries}
        if generated := recipe.seed is not None:
            provenance["recipe"] = recipe.model_dump(mode="json")
        descriptions = (flow.factors[name].format(**settings._asdict()) for name in recipe.factors)
        return Task(
            name=recipe.name,
            family=recipe.family,
            source=recipe.source,
            table=np.array([cell.utility for cell in cells]),
            factors=tuple(map(Factor, recipe.factors, descriptions)),
            # The rules of a built-in task go by its name, and are not stored.
            rules=named_rules(flow.rules.items(), recipe.factors) if generated else (),
            native_metric=flow.native_metric,
            native_values=np.array([cell.native_value for cell in cells]),
            card={
                "source_name": source.title,
                "utility": flow.utility,
                "data": {**self.summary, "credit": source.credit, "licence": source.licence},
                "source_code": code,
            },
            provenance=provenance,
        )


def compute(
    recipes: Sequence[Recipe],
    folder: Path | None = None,
    data: Path | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    finish: Callable[[Build], object] = lambda build: None,
) -> list[Build]:
    """Run every mask of each recipe, resuming from ``folder``, and ``finish`` each whole task."""
    # A four-factor task and its six-factor variant share their data, and some configurations.
    on_same_data = defaultdict(list)
    for recipe in recipes:
        recipe.files(data)  # a missing file should stop the run before any work is done
        same = recipe.model_dump_json(exclude={"name", "factors"})
        on_same_data[same].append(RecipeBuild(recipe, folder))
    n_split = _JOB_FACTORS if jobs > 1 or scheduler else 0

    def batches() -> Iterator[tuple[Measure, dict[Build, list[int]]]]:
        for group in on_same_data.values():
            recipe = group[0].recipe
            prepared, first = recipe.prepare(data), [*workflow(recipe.family).factors][:n_split]
            parts: dict[On, dict[Build, list[int]]] = defaultdict(lambda: defaultdict(list))
            for build in group:
                build.summary = prepared.summary
                for mask in build.pending:
                    part = tuple(name for name in first if name in build.switched_on(mask))
                    parts[part][build].append(mask)
                if build.complete:
                    finish(build)
            yield from ((partial(recipe.measure, prepared), part) for part in parts.values())

    builds: list[Build] = [build for group in on_same_data.values() for build in group]
    building.run_builds(builds, batches(), jobs, scheduler, _measure_sharing, finish)
    return builds


def _measure_sharing(job: building.Job) -> building.Outcomes:
    # A limit binds only the libraries already loaded, and this import loads BLAS and OpenMP.
    import sklearn.cluster  # noqa: F401

    with _ONE_AT_A_TIME, threadpool_limits(1), sharing():
        return building.measure_each(job)
