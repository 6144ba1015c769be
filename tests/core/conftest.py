import json
from dataclasses import dataclass

import numpy as np
import pytest

from wwbcore import Rule

RULES = {
    "concrete__d6": (Rule(4, {2: 0}), Rule(5, {1: 0})),
    "wine__d6": (Rule(4, {2: 0}),),
    "astronaut__d6": (Rule(4, {1: 0}), Rule(5, {0: 0})),
    "scifact__d6": (Rule(2, {4: 1}),),
}


@dataclass
class Published:
    name: str
    family: str
    table: np.ndarray

    @property
    def rules(self):
        return RULES.get(self.name, ())

    @property
    def track(self):
        if len(self.table) == 16:
            return "four"
        return "added" if self.name.startswith(("mitdb", "graph")) else "paired"


@pytest.fixture(scope="session")
def published(shared):
    """The release's tables, read without the catalog so that the core is tested alone."""
    tasks = {}
    for path in sorted((shared / "published/evaluator/references").glob("*.json")):
        document = json.loads(path.read_text())
        table = np.array([value for _, value in sorted(document["truth"].items())])
        tasks[path.stem] = Published(path.stem, document["family"], table)
    return tasks


@pytest.fixture(params=["native", "baseline", "numba"])
def build(request, monkeypatch):
    """Run the test on each backend, and on the baseline instruction set too."""
    if request.param != "numba":
        pytest.importorskip("wwbcore._core", reason="the extension is not built")
    monkeypatch.setenv("WWBCORE_BACKEND", "numba" if request.param == "numba" else "native")
    monkeypatch.setenv("WWBCORE_ISA", "baseline" if request.param == "baseline" else "auto")
    return request.param
