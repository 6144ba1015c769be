"""Optuna's ``Study.trials_dataframe()``, and a study itself."""

from dataclasses import replace
from typing import Any

from wwblab.studies.reading.cells.table import Table
from wwblab.studies.reading.stated import Stated


def adapt(table: Table) -> bool:
    if not table.has("params_.+", "number|state|values?(_.+)?"):
        return False
    records = "number|values?(_.+)?|datetime_.+|duration|(user|system)_attrs_.+|intermediate_.+"
    return table.mark("Optuna", "params_.+", records)


def from_study(study: Any, stated: Stated) -> tuple[Any, Stated]:
    """Return a study's trials, and add its objectives and scales to what the user stated."""
    frame, count = study.trials_dataframe(), len(study.directions)
    labels = study.metric_names or range(count)
    names = ["value"] if "value" in frame else [f"values_{label}" for label in labels]
    names = names if names[0] in frame else [f"value_{label}" for label in labels]
    lower = {
        name: way.name == "MINIMIZE" for name, way in zip(names, study.directions, strict=True)
    }
    drawn = (pair for trial in study.get_trials(False) for pair in trial.distributions.items())
    scales = {f"params_{name}": how.log for name, how in drawn if hasattr(how, "log")}
    return frame, replace(stated, responses=stated.directed(lower), log_scales=scales)
