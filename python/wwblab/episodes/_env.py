"""Episodes for those who train agents: Gymnasium's ``reset`` and ``step``, on fresh tasks."""

import json
import string
from collections.abc import Iterable, Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

import wwbcore
from wwbcore._internal import as_integer
from wwblab._files import parse_json
from wwblab._stored import validate
from wwblab.catalog import Factor, Task
from wwblab.catalog.building.generate import FLAT_RANGE, draw
from wwblab.catalog.building.recipe import compute
from wwblab.catalog.task import each_task
from wwblab.episodes._host import Episode
from wwblab.episodes._record import Record
from wwblab.episodes._settings import Conditions, Limits, Settings
from wwblab.episodes._tools import MAX_ARGUMENT_CHARACTERS, Tools, require_sandbox

# Gymnasium is not needed. Where it is installed, its wrappers insist on its class and spaces.
_GYMNASIUM = import_module("gymnasium") if find_spec("gymnasium") else None
_Base: Any = _GYMNASIUM.Env if _GYMNASIUM else object

_TRIES = 100
_NO_HURRY = 7 * 86400.0  # A trainer may leave an episode waiting while it updates its weights.


class Env(_Base):
    """An endless stream of episodes. Observations are text, and an action is a tool call.

    The last step's reward is recovery, not clipped: below 0, a value r becomes r / (1 - r), which
    keeps its order and stays above -1. An episode that ends with no table gets -1.

    Parameters
    ----------
    tasks : str, iterable of Task, or a catalog
        ``"generated"`` computes a new task from a real workflow for each episode, ``"synthetic"``
        draws a table of six factors at once, and tasks of your own are drawn with replacement.
    budget : int
        The credits of an episode.
    conditions : Conditions, optional
        The variation of the protocol.
    limits : Limits, optional
        What one episode may use. Time is limited only if ``seconds`` is given.
    seed : int
        Starts the stream, until `reset` is given another.
    """

    def __init__(
        self,
        tasks: str | Iterable[Task] | Mapping[str, Task] = "generated",
        budget: int = 8,
        *,
        conditions: Conditions | None = None,
        limits: Limits | None = None,
        seed: int = 0,
    ) -> None:
        self._tasks = tasks if isinstance(tasks, str) else list(each_task(tasks))
        if self._tasks not in ("generated", "synthetic") and not (
            self._tasks and all(isinstance(task, Task) for task in self._tasks)
        ):
            raise ValueError("tasks must be 'generated', 'synthetic', or a list of Task")
        if "seconds" not in (limits := limits or Limits()).model_fields_set:
            limits = limits.model_copy(update={"seconds": _NO_HURRY})
        given = {"budget": budget, "conditions": conditions or Conditions(), "limits": limits}
        self._settings = validate(Settings, {"model": "env", "cohort": "", **given}, "bad settings")
        require_sandbox(self._settings)
        self._tools: Tools | None = None
        self._seed: int | None = seed
        if _GYMNASIUM:
            self.observation_space = self.action_space = _GYMNASIUM.spaces.Text(
                MAX_ARGUMENT_CHARACTERS, min_length=0, charset=string.printable
            )

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        """Start the next episode. Return its prompt, and its ``card`` and the ``tools``' specs."""
        if (seed := self._seed if seed is None else seed) is not None:
            seed = as_integer(seed, "the seed")
            self.np_random, self._np_random_seed = np.random.default_rng(seed), seed
        self._seed = None
        fresh = (task for _ in range(_TRIES) for task in self._draw())
        if (task := next((t for t in fresh if np.ptp(t.table) > FLAT_RANGE), None)) is None:
            raise ValueError(f"{_TRIES} tasks in a row were flat, or could not be computed")
        settings = self._settings.model_copy(update={"seed": int(self.np_random.integers(2**31))})
        tools = self._tools = Tools(Episode.start(None, task, settings.budget), settings, None)
        prompt = tools.prompt.encode("ascii", "backslashreplace").decode()
        return prompt, {"card": tools.card, "tools": tools.specs}

    def step(
        self, action: Mapping[str, Any] | str
    ) -> tuple[str, float, bool, bool, dict[str, Any]]:
        """Run ``{"name": tool, "arguments": {...}}``, or its JSON text.

        Return the receipt as JSON text, the reward, whether a table was accepted, whether a limit
        ended the episode, and at its end the ``ending`` and the benchmark's ``recovery``.
        """
        if (tools := self._tools) is None:
            raise ValueError("no episode is open: call reset")
        receipt = tools.call(*_as_call(action))
        # The clock would make two plays of one seed differ.
        text = json.dumps({key: receipt[key] for key in receipt if key != "seconds_remaining"})
        if not tools.journal.over:
            return text, 0.0, False, False, {}
        record, self._tools = tools.journal.close(), None
        submitted = record.submission is not None
        info = {"ending": record.end.ending, "recovery": record.recovery}
        return text, _reward(record), submitted, not submitted, info

    def _draw(self) -> list[Task]:
        seed = int(self.np_random.integers(2**63))
        if not isinstance(self._tasks, str):
            return [self._tasks[seed % len(self._tasks)]]
        if self._tasks == "synthetic":
            factors = tuple(Factor(letter, "") for letter in "ABCDEF")
            [table] = wwbcore.synthetic_tables(1, len(factors), rng=seed)
            scaled = {"bounded": False}  # It runs from exactly 0 to exactly 1.
            return [Task("synthetic", "synthetic", "synthetic", table, factors, provenance=scaled)]
        # There is none if the workflow fails on these data.
        return [build.task() for build in compute([draw(seed, seed % 2**16)]) if build.complete]


def _as_call(action: Any) -> tuple[str, Any]:
    """Return a tool's name and arguments. The host refuses, and counts, what is no call."""
    try:
        call = parse_json(action, "the action") if isinstance(action, str) else action
        return str(call["name"]), call.get("arguments") or {}
    except (ValueError, LookupError, TypeError):
        return "(an action is a JSON object with name and arguments)", {}


def _reward(record: Record) -> float:
    if not (record.submission and (score := record.submission.score)):
        return -1.0
    ratio = score["effect_mae"] / score["mean_effect"]
    return 1 - ratio if ratio <= 1 else 1 / ratio - 1
