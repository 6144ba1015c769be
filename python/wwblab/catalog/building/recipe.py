"""Recipes: all that is needed to compute a built-in or generated task again."""

from importlib import import_module
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeInt

from wwblab._stored import validate
from wwblab.catalog import _builtin
from wwblab.catalog._workflows import workflow
from wwblab.catalog.building.sources import Prepared, sources
from wwblab.catalog.building.sources.fetch import fetch
from wwblab.catalog.task import Task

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


class Recipe(BaseModel):
    """``factors`` are the switches in mask order, and the workflow's others stay off.

    ``settings`` replace the workflow's own. ``seed`` varies the data; the built-in tasks have none.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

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


def builtin_recipe(name: str) -> Recipe:
    """Return the recipe of a built-in task. One with four factors uses the first four."""
    source = sources()[name.removesuffix(_builtin.SIX)]
    family, (n_factors, _) = str(source.family), _builtin.TASKS[name]
    factors = tuple(workflow(family).factors)[:n_factors]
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
