"""Which models, settings and versions produced the results, in words that can be published.

Text is shown only from fields that are known to hold no secret.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
from natsort import natsorted
from pydantic import JsonValue

import wwbcore
from wwblab._text import encodable, first_few
from wwblab.episodes import Record
from wwblab.reports.inputs.attempts import TODAY, Attempt
from wwblab.sweeps import SweepFolder

_WORDED_FIELDS = {
    *("model", "reasoning_effort", "effort", "summary", "type"),
    *("tool_choice", "service_tier", "verbosity", "truncation"),
}
_PRIVATE_FIELD = re.compile(r"header|query|metadata|user|auth|secret|passw|key|token(?!s)", re.I)
_HIDDEN = "(not shown)"

Setting = tuple[str, object]


def provenance(folders: list[SweepFolder], attempts: list[Attempt], rng: int) -> pd.DataFrame:
    """Return a row for each setting of each agent, each sweep and the report itself."""
    values: dict[tuple[str, str, str], set[str]] = defaultdict(set)

    def add(kind: str, subject: str, settings: Iterator[Setting]) -> None:
        for setting, value in settings:
            values[kind, encodable(subject), encodable(setting)].add(encodable(value))

    for attempt in sorted(attempts, key=lambda attempt: attempt.contestant):
        add("agent", attempt.contestant, _of_attempt(attempt))
    for number, folder in enumerate(folders, 1):
        name = folder.path.resolve().name
        is_alone = sum(other.path.resolve().name == name for other in folders) == 1
        add("sweep", name if is_alone else f"{name} ({number})", _of_sweep(folder))
    add("report", "this report", _of_report(rng))
    rows = [(*key, first_few(sorted(own), spell=str)) for key, own in values.items()]
    return pd.DataFrame(rows, columns=["kind", "subject", "setting", "value"])


def _of_attempt(attempt: Attempt) -> Iterator[Setting]:
    yield "model" if attempt.has_model else "agent, with no model on record", attempt.model
    yield "cohort", attempt.cohort
    if attempt.record:
        yield from _of_record(attempt.record)
    else:
        yield "format", "recorded results, which hold no settings or versions"


def _of_record(record: Record) -> Iterator[Setting]:
    header, settings = record.header, record.settings
    for request in record.requests:
        if request.model:
            yield "model as the provider named it", request.model
        if request.api:
            yield "API", request.api
    if header.driver:
        yield "connected by", header.driver
    if settings.revision:
        yield "revision", settings.revision
    if settings.endpoint:
        yield "provider's host", _host(settings.endpoint)
    for name, value in settings.request.items():
        yield from _request_field(f"request {name}", name, value)
    yield "date", header.started[:10]
    yield "seed", settings.seed
    yield "conditions", _pairs(settings.conditions.model_dump(exclude_none=True))
    yield "limits", _pairs(settings.limits.model_dump())
    yield "sandbox", "off" if settings.unconfined else "on"
    yield "scorer", header.scorer
    yield "versions", _pairs(header.versions)


def _host(endpoint: str) -> str:
    """A key may stand in an address's user, path or query."""
    try:
        return urlsplit(endpoint).hostname or _HIDDEN
    except ValueError:
        return _HIDDEN


def _request_field(path: str, name: str, value: JsonValue) -> Iterator[Setting]:
    if _PRIVATE_FIELD.search(name):
        yield path, _HIDDEN
    elif isinstance(value, dict):
        for inner, part in value.items():
            yield from _request_field(f"{path}.{inner}", inner, part)
    elif isinstance(value, int | float | None) or (
        name in _WORDED_FIELDS and isinstance(value, str)
    ):
        yield path, value
    else:
        yield path, _HIDDEN


def _of_sweep(folder: SweepFolder) -> Iterator[Setting]:
    manifest = folder.manifest
    for name, value in (manifest.settings() | {"tasks": len(manifest.tasks)}).items():
        if value:
            text = ", ".join(map(str, natsorted(value))) if isinstance(value, set) else value
            yield name, _pairs(value) if isinstance(value, dict) else text
    yield "scorer", manifest.scoring
    yield "versions", _pairs(manifest.versions)


def _of_report(rng: int) -> Iterator[Setting]:
    yield "seed", rng
    yield "scorer", TODAY
    versions = {"wwbcore": wwbcore.__version__, "backend": wwbcore.backend_name()}
    yield "versions", _pairs(versions | {"numpy": np.__version__})


def _pairs(fields: dict[str, object] | dict[str, str]) -> str:
    return "; ".join(f"{name.replace('_', ' ')} {value}" for name, value in fields.items())
