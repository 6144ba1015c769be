"""Limits on a response that the best setting must keep to, such as ``latency < 2``."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from wwblab.studies.factors import MAX_VALUE, Floats

MAX_REQUIREMENTS = 32

_FORM = re.compile(r"([^<>]+)([<>]=?)\s*([-+]?(?:\d++\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*")


class Requirement(NamedTuple):
    response: str
    relation: str
    limit: float

    def __str__(self) -> str:
        return f"{self.response} {self.relation} {self.limit:.15g}"

    def margins(self, values: Floats) -> Floats:
        """Return by how much each value keeps to the limit. It is below 0 where it does not."""
        margins = values - self.limit if ">" in self.relation else self.limit - values
        return margins if "=" in self.relation else np.nextafter(margins, -np.inf)


def as_requirements(
    stated: str | Iterable[str], responses: Sequence[str]
) -> tuple[Requirement, ...]:
    """Read each requirement, and check that it names one of the responses."""
    texts = list(stated) if np.iterable(stated) and not isinstance(stated, str) else [stated]
    if len(texts) > MAX_REQUIREMENTS:
        raise ValueError(f"a study has at most {MAX_REQUIREMENTS} requirements, got {len(texts)}")
    return tuple(dict.fromkeys(_parsed(text, responses) for text in texts))


def _parsed(text: object, responses: Sequence[str]) -> Requirement:
    found = _FORM.fullmatch(str(text).replace("≤", "<=").replace("≥", ">="))
    if not found or abs(limit := float(found[3])) > MAX_VALUE:
        raise ValueError(
            "a requirement is a response, one of <, <=, > and >=, and a bare number, "
            f"such as 'latency < 2'; got {text!r:.80}"
        )
    if (name := found[1].strip()) not in responses:
        raise ValueError(
            f"the requirement {text!r:.80} names no response; there are {', '.join(responses)}"
        )
    return Requirement(name, found[2], limit)
