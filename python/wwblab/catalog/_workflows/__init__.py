"""One module a family. Agents are shown each module down to its ``WORKFLOW``.

So the code above that line may not hint at results, rules or the order of the factors, and a
factor's name may be used for nothing else, because it can be replaced by another.

Task cards embed that code, imports included, and progress files are named by its hash. So this
package and ``_stages`` keep their paths, and any edit above the line makes a new edition of a task.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any

from numpy.typing import NDArray

from wwblab._extras import require

Array = NDArray[Any]


@dataclass(frozen=True)
class Workflow:
    """What a family's module offers.

    ``predict(inputs, settings, **switches)`` never gets the answers, which only
    ``score(prediction, answers) -> (native value, utility)`` sees. ``factors`` maps each switch
    to its description, in which ``{name}`` stands for a setting. ``rules`` maps a switch to the
    levels of others at which the code ignores it. ``variations`` lists, for each setting, the
    values that a generated task draws from.
    """

    predict: Callable[..., Array]
    score: Callable[[Array, Any], tuple[float, float]]
    settings: Any
    native_metric: str
    utility: str
    factors: Mapping[str, str]
    rules: Mapping[str, Mapping[str, bool]] = field(default_factory=dict)
    variations: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)

    @property
    def source_code(self) -> str:
        """The part of the module that agents may read."""
        module = import_module(self.predict.__module__)
        return inspect.getsource(module).partition("\nWORKFLOW = ")[0].rstrip() + "\n"


@cache
def workflow(family: str) -> Workflow:
    """Import a family's workflow, and with it the libraries that it needs."""
    require("catalog", "sklearn", "skimage", "statsmodels", "networkx", "pooch", "wfdb")
    return import_module(f"{__name__}.{family}").WORKFLOW
