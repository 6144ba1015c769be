"""Computing tasks from their recipes."""

import threading
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from wwblab.catalog._equivalence import named_rules
from wwblab.catalog._stages import sharing
from wwblab.catalog._workflows import Workflow, workflow
from wwblab.catalog.building.recipe import Recipe
from wwblab.catalog.building.sources import Prepared, sources
from wwblab.catalog.building.workloads import (
    Failure,
    Outcome,
    Switches,
    Workload,
    configuration,
    finite,
    prediction_hash,
    run_workload,
    run_workloads,
)
from wwblab.catalog.storage.progress import Cell, Progress
from wwblab.catalog.task import Factor, Task

# With several workers, a workload holds the masks that agree on a workflow's first two factors.
# That gives four jobs a source and keeps most of the sharing. A lone worker takes a whole source.
_WORKLOAD_FACTORS = 2
# Thread limits and warning filters belong to the process, which Dask's threads share.
_ONE_AT_A_TIME = threading.Lock()


def compute(
    recipes: Sequence[Recipe],
    finish: Callable[[Task, Progress], object],
    *,
    folder: Path | None = None,
    data: Path | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
) -> tuple[dict[str, Progress], list[Failure]]:
    """Run every mask of each recipe, resuming from ``folder``, and ``finish`` each whole task."""
    on_same_data = defaultdict(list)
    for recipe in recipes:
        recipe.files(data)  # a missing file should stop the run before any work is done
        on_same_data[recipe.model_dump_json(exclude={"name", "factors"})].append(recipe)
    progress_by_task = {
        recipe.name: Progress(
            recipe.name,
            len(recipe.factors),
            folder,
            recipe.model_dump_json() + workflow(recipe.family).source_code,
        )
        for recipe in recipes
    }
    prefix = _WORKLOAD_FACTORS if jobs > 1 or scheduler else 0
    builders: dict[str, Callable[[Progress], Task]] = {}

    def finish_progress(progress: Progress) -> None:
        finish(builders.pop(progress.name)(progress), progress)

    def workloads() -> Iterator[Workload]:
        for group in on_same_data.values():
            flow, prepared = workflow(group[0].family), group[0].prepare(data)
            by_prefix = defaultdict(list)
            for recipe in group:
                builders[recipe.name] = partial(_task, recipe, prepared.summary)
                for mask in progress_by_task[recipe.name].pending:
                    run = configuration(recipe.name, mask, recipe.factors, off=flow.factors)
                    by_prefix[tuple(run.switches.values())[:prefix]].append(run)
                if progress_by_task[recipe.name].complete:
                    finish_progress(progress_by_task[recipe.name])
            measurer = partial(measure, group[0], prepared)
            yield from (Workload(measurer, runs) for runs in by_prefix.values())

    return progress_by_task, run_workloads(
        workloads(),
        progress_by_task,
        finish_progress,
        work=_run_shared,
        jobs=jobs,
        scheduler=scheduler,
    )


def measure(recipe: Recipe, prepared: Prepared, switches: Switches) -> Cell:
    """Run one configuration, and compute its metric both ways."""
    from wwblab.catalog.building.independent_metrics import METRICS

    flow = workflow(recipe.family)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        prediction = flow.predict(prepared.inputs, _settings(recipe, flow), **switches)
    native, utility = flow.score(prediction, prepared.answers)
    return Cell(
        native_value=finite(native),
        utility=min(finite(utility), 1.0),  # a perfect score may round to just above 1
        second_opinion=finite(METRICS[recipe.family](prediction, prepared.answers)),
        prediction_sha256=prediction_hash(prediction),
        warnings=sorted({warning.category.__name__ for warning in caught}),
    )


def _run_shared(workload: Workload) -> Outcome:
    # A limit binds only the libraries already loaded, and this import loads BLAS and OpenMP.
    import sklearn.cluster  # noqa: F401

    with _ONE_AT_A_TIME, threadpool_limits(1), sharing():
        return run_workload(workload)


def _settings(recipe: Recipe, flow: Workflow) -> Any:
    return flow.settings._replace(**recipe.settings)


def _task(recipe: Recipe, summary: dict[str, Any], progress: Progress) -> Task:
    flow, source, cells = workflow(recipe.family), sources()[recipe.source], progress.in_order()
    settings = _settings(recipe, flow)
    code = f"{flow.source_code}\n\n# This task runs predict with {settings!r}.\n"
    if off := sorted(flow.factors.keys() - recipe.factors):
        code += f"# Always off: {', '.join(off)}.\n"
    provenance: dict[str, Any] = {"libraries": progress.latest.libraries}
    generated = recipe.seed is not None
    if generated:
        provenance["recipe"] = recipe.model_dump(mode="json")
    return Task(
        name=recipe.name,
        family=recipe.family,
        source=recipe.source,
        table=np.array([cell.utility for cell in cells]),
        factors=tuple(
            Factor(name, flow.factors[name].format(**settings._asdict())) for name in recipe.factors
        ),
        # The rules of a built-in task go by its name, and are not stored.
        rules=named_rules(flow.rules.items(), recipe.factors) if generated else (),
        native_metric=flow.native_metric,
        native_values=np.array([cell.native_value for cell in cells]),
        prediction_hashes=tuple(str(cell.prediction_sha256) for cell in cells),
        card={
            "source_name": source.title,
            "utility": flow.utility,
            "data": {**summary, "credit": source.credit, "licence": source.licence},
            "source_code": code,
        },
        provenance=provenance,
    )
