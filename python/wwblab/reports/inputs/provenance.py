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
from wwblab.reports.inputs.attempts import Attempt
from wwblab.reports.inputs.entrants import TODAY
from wwblab.sweeps import SweepFolder
from wwblab.sweeps.manifest import Manifest

_WORDED_FIELDS = {
    *("model", "reasoning_effort", "effort", "summary", "type"),
    *("tool_choice", "service_tier", "verbosity", "truncation"),
}
_PRIVATE_FIELD = re.compile(r"header|query|metadata|user|auth|secret|passw|key|token(?!s)", re.I)
_HIDDEN = "(not shown)"

Setting = tuple[str, object]


def provenance(folders: dict[str, SweepFolder], attempts: list[Attempt], rng: int) -> pd.DataFrame:
    """Return a row for each setting of each agent, each sweep and the report itself."""
    versions = {"wwbcore": wwbcore.__version__, "backend": wwbcore.backend_name()}
    own = {"seed": rng, "scorer": TODAY, "versions": versions | {"numpy": np.__version__}}
    agents = sorted(attempts, key=lambda attempt: attempt.contestant)
    subjects = [
        *(("agent", attempt.contestant, _of_attempt(attempt)) for attempt in agents),
        *(("sweep", name, _of_sweep(folder.manifest)) for name, folder in folders.items()),
        ("report", "this report", own.items()),
    ]
    values = defaultdict(set)
    for kind, subject, settings in subjects:
        for setting, value in settings:
            values[kind, subject, encodable(setting)].add(encodable(_text(value)))
    rows = [(*key, first_few(sorted(texts), spell=str)) for key, texts in values.items()]
    return pd.DataFrame(rows, columns=["kind", "subject", "setting", "value"])


def _text(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{name.replace('_', ' ')} {part}" for name, part in value.items())
    return ", ".join(map(str, natsorted(value))) if isinstance(value, set) else str(value)


def _of_sweep(manifest: Manifest) -> Iterator[Setting]:
    software = {"scorer": manifest.scoring, "versions": manifest.versions}
    settings = manifest.settings() | {"tasks": len(manifest.tasks), **software}
    return (setting for setting in settings.items() if setting[1])


def _of_attempt(attempt: Attempt) -> Iterator[Setting]:
    yield "model" if attempt.has_model else "agent, with no model on record", attempt.model
    yield "cohort", attempt.cohort
    if attempt.record:
        yield from _of_record(attempt.record)
    else:
        yield "format", "recorded results, which hold no settings or versions"


def _of_record(record: Record) -> Iterator[Setting]:
    header, settings = record.header, record.settings
    known = [
        *(("model as the provider named it", request.model) for request in record.requests),
        *(("API", request.api) for request in record.requests),
        ("connected by", header.driver),
        ("revision", settings.revision),
        ("provider's host", settings.endpoint and _host(settings.endpoint)),
    ]
    yield from (setting for setting in known if setting[1])
    for name, value in settings.request.items():
        yield from _request_field(f"request {name}", name, value)
    yield "date", header.started[:10]
    yield "seed", settings.seed
    yield "conditions", settings.conditions.model_dump(exclude_none=True)
    yield "limits", settings.limits.model_dump()
    yield "sandbox", "off" if settings.unconfined else "on"
    yield "scorer", header.scorer
    yield "versions", header.versions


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
