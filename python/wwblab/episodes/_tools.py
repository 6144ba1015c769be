"""The tools of one attempt. Every way to connect an agent goes through `Tools.call`."""

import json
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, wraps
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import ArgsKwargs

from wwblab._files import parse_json
from wwblab._stored import naming
from wwblab.episodes import _prompts
from wwblab.episodes._checks import RefusedError, all_masks, as_batch, as_table
from wwblab.episodes._helpers import Helpers
from wwblab.episodes._host import Episode, new_masks, scores_of
from wwblab.episodes._journal import Journal, new_header
from wwblab.episodes._record import Author, Driver, NamedRule
from wwblab.episodes._sandbox import calculate, sandbox_problem
from wwblab.episodes._settings import Settings
from wwblab.episodes._view import View, check_attempt, draw

MAX_ARGUMENT_CHARACTERS = 2**22
_KEPT_OF_BAD_ARGUMENTS = 2**16
_SUBMISSIONS = ("submit_draft", "submit_diagnosis")

Receipt = dict[str, Any]
Outcome = tuple[Receipt, dict[str, Any]]  # With the host's own fields for the record.
_HANDLERS: dict[str, TypeAdapter[Outcome]] = {}


def _tool(handler: Any) -> Callable[..., Receipt]:
    """Make a tool of a method, whose signature says which arguments `Tools.call` accepts.

    Calling the method then goes through `Tools.call` too, and returns only the receipt.
    """
    _HANDLERS[handler.__name__] = TypeAdapter(handler)

    @wraps(handler)
    def method(self: "Tools", /, *given: Any, **named: Any) -> Receipt:
        return self._ask(handler.__name__, "scaffold", *given, **named)

    vars(method)["__signature__"] = signature(handler).replace(return_annotation=Receipt)
    return method


class Tools:
    """What an agent gets: ``card``, ``prompt``, ``specs``, and a method for each tool.

    The methods raise `RefusedError`; `call` returns a refusal as a receipt, to pass on to a model.
    Each call is written to the record at ``path``, where ``journal`` adds messages and usage. With
    no path, the record stays in memory. ``retry`` and ``driver`` go into the record's header.
    """

    def __init__(
        self,
        episode: Episode,
        settings: Settings,
        path: str | PathLike[str] | None,
        retry: int = 0,
        driver: Driver | None = None,
    ) -> None:
        self._episode, self._task = episode, episode.task
        check_attempt(self._task, settings.budget, settings.conditions)
        self._view = View(self._task, settings.conditions)
        self._lock = threading.RLock()  # A calculation may submit.
        self._caller: Author = "model"  # Who made the call that is under way.
        status = episode.status()
        more = {"factor_order": self._view.order, "retry": retry, "driver": driver}
        header = new_header(self._task, settings, status["observations"], **more)
        self.journal = Journal(None if path is None else Path(path), header)
        record = self.journal.record  # One that is continued keeps the terms that it began with.
        self.settings = settings = record.settings
        self._conditions, self._bounds = settings.conditions, record.header.bounds
        self._helpers = Helpers(self._view, self._bounds)

        self.card: dict[str, Any] = self._view.card() | {
            "budget": status["credits_remaining"],
            "free_observations": self._rows(status["observations"]),
        }
        self.prompt = _prompts.instructions(self.card, settings, self._bounds)
        self.specs = _prompts.tool_specs(settings, self._bounds)

    def call(self, name: str, arguments: Mapping[str, Any] | str, by: Author = "model") -> Receipt:
        """Run a tool on arguments or their JSON text. A refusal is ``{"error": cause}``."""
        text = arguments if isinstance(arguments, str) else json.dumps(arguments, default=_plain)
        with self._lock:
            self.journal._check()
            if self.journal._closed:  # No line may follow the record's end.
                return {"error": "the attempt is over"}
            self._caller = by
            kept: Any = text[:_KEPT_OF_BAD_ARGUMENTS]
            try:
                if over := self.journal.over:
                    raise RefusedError(f"the attempt is over: {over[1]}")
                if name not in (offered := [spec["name"] for spec in self.specs]):
                    raise RefusedError(f"there is no tool {name!r:.60}: use {', '.join(offered)}")
                parsed = _parse(text)
                if name in _SUBMISSIONS:  # Models send "" or {} for an argument that they skip.
                    parsed = {key: value for key, value in parsed.items() if value}
                with naming("bad arguments"):
                    receipt, fields = _HANDLERS[name].validate_python(ArgsKwargs((self,), parsed))
                kept = parsed
            except ValueError as error:
                receipt, fields = {"error": str(error)}, {}
            except Exception as error:  # No argument of an agent's should get this far.
                raise self.journal._fail(error) from error
            ok = "error" not in receipt
            self.journal._tool_call(name, receipt, ok, by=by, arguments=kept, **fields)
            return receipt

    def _ask(self, name: str, by: Author, /, *given: Any, **named: Any) -> Receipt:
        arguments = signature(getattr(self, name)).bind(*given, **named).arguments
        if "error" in (receipt := self.call(name, arguments, by)):
            raise RefusedError(receipt["error"])
        return receipt

    @_tool
    def view_evidence(self) -> Outcome:
        """Return the measurements so far, and the credits and time left."""
        status = self._episode.status()
        receipt = {
            "observations": self._rows(status["observations"], native=True),
            "credits_remaining": status["credits_remaining"],
            "seconds_remaining": round(self.journal.seconds_left, 1),
            "calculations_remaining": self._calculations_left(),
        }
        return receipt, self._unrecorded(status)

    @_tool
    def observe_many(self, masks: list[Any]) -> Outcome:
        """Buy a batch. The receipt lists under ``failed`` any mask to ask for again."""
        conditions, record = self._conditions, self.journal.record
        masks = [self._view.to_task(m) for m in as_batch(masks, self._task.n_factors)]
        tried = {mask for call in record.calls("observe_many") for mask in call.failed or ()}
        if conditions.rule_report and record.named_rules is None:
            raise RefusedError("call report_rules before the first purchase")
        had_its_batch = conditions.scaffold == "one-shot" and (tried or record.credits_spent)
        if had_its_batch and {int(m, 2) for m in set(masks) - tried} - record.observations.keys():
            raise RefusedError("the one batch has been bought: now submit")
        new = new_masks(self._episode._read(), masks) if conditions.faults else []
        key = "fault", self.settings.seed, self._task.name, self.settings.repeat
        failed = [m for m in new if m not in tried and draw(*key, m) < conditions.faults]
        delivered = [mask for mask in masks if mask not in failed]
        status = self._episode.observe(delivered)
        receipt = {
            "observations": self._rows({m: status["observations"][m] for m in delivered}, True),
            "credits_remaining": status["credits_remaining"],
        }
        if failed:
            receipt["failed"] = [self._view.to_agent(mask) for mask in failed]
            receipt["note"] = "the masks under failed were not measured or charged: ask again"
        return receipt, self._unrecorded(status) | {"failed": failed or None}

    @_tool
    def calculate_python(self, code: str) -> Outcome:
        """Run a program in the sandbox, and return its ``status``, ``stdout`` and ``stderr``."""
        limits = self.settings.limits
        if (left := self._calculations_left()) <= 0:
            raise RefusedError(f"all {limits.calculations} calculations are used")
        if problem := sandbox_problem(self.settings.unconfined):
            self.journal._denied = problem  # The attempt is then not scored without a table.
            raise RefusedError(problem)
        wall_seconds = min(limits.wall_seconds, self.journal.seconds_left)
        receipt = calculate(
            code,
            self._rows(self._episode.status()["observations"]),
            limits.model_copy(update={"wall_seconds": wall_seconds}),
            helpers=self._helpers.offered(self._conditions),
            tools={name: partial(self._ask, name, self._caller) for name in _SUBMISSIONS},
            with_wwbcore=self._conditions.allow_wwbcore,
            unconfined=self.settings.unconfined,
        )
        if self.journal.record.submission:
            receipt["closed"] = True
        return receipt | {"calculations_remaining": left - 1}, {}

    @_tool
    def report_rules(self, rules: list[Any]) -> Outcome:
        """Name inactive factors, each as ``{"factor": name, "when": {name: level}}``."""
        if self.journal.record.named_rules is not None:
            raise RefusedError("the rules have been reported already")
        return {"rules_recorded": len(rules)}, {"rules": self._view.rules(rules)}

    @_tool
    def submit_draft(self, predictions: Any = None, *, predictions_json: Any = None) -> Outcome:
        """Hand in a table that is scored only afterwards."""
        table = self._table(self._only(predictions, predictions_json))
        return {"accepted": True, "closed": False}, {"table": table}

    @_tool
    def submit_diagnosis(
        self,
        predictions: Any = None,
        estimator: str | None = None,
        rules: Sequence[Any] = (),
        *,
        predictions_json: Any = None,
    ) -> Outcome:
        """Close the episode with a table, or with a named estimator's fit under ``rules``.

        A table is a mapping from every mask to its utility, or that as JSON text.
        """
        if self._conditions.interface == "estimator" and estimator is None:
            raise RefusedError(f"this attempt must end in an estimator: {', '.join(_prompts.MENU)}")
        given = self._only(predictions, predictions_json, estimator)
        if rules and not (estimator and self._conditions.has_menu):
            raise RefusedError("rules go with an estimator, and need the interface 'menu'")
        named = self._view.rules(rules)
        table = self._table(given) if estimator is None else self._fitted(estimator, named)
        masks = all_masks(self._task.n_factors)
        status = self._episode.submit(dict(zip(masks, table, strict=True)))
        score = scores_of(self._task, table, status["observations"])
        fields = {"table": table, "estimator": estimator, "rules": named or None, "score": score}
        return {"accepted": True, "closed": True}, fields | self._unrecorded(status)

    def _only(self, *arguments: Any) -> Any:
        if len(given := [argument for argument in arguments if argument is not None]) != 1:
            word = "predictions_json" if self._conditions.interface == "json" else "predictions"
            raise RefusedError(f"give exactly one table: {word}, or an estimator if one is offered")
        return given[0]

    def _table(self, given: Any) -> list[float]:
        """Return an agent's table in the task's factor order."""
        table = parse_json(given, "the table") if isinstance(given, str) else given
        values = as_table(table, d := self._task.n_factors, self._bounds)
        return [values[int(self._view.to_agent(mask), 2)] for mask in all_masks(d)]

    def _fitted(self, estimator: str, rules: list[NamedRule]) -> list[float]:
        conditions = self._conditions
        if not conditions.helpers:
            raise RefusedError("give a table: this attempt has no named estimators")
        if estimator not in (names := _prompts.MENU if conditions.has_menu else _prompts.RIDGES):
            more = "" if conditions.has_menu else "; gp needs the interface 'menu'"
            raise RefusedError(f"estimator must be {' or '.join(map(repr, names))}{more}")
        known = self._episode.status()["observations"]
        return list(self._helpers.fit([*known], [*known.values()], estimator, rules).table.tolist())

    def _calculations_left(self) -> int:
        made = sum(call.ok for call in self.journal.record.calls("calculate_python"))
        return self.settings.limits.calculations - made

    def _unrecorded(self, status: dict[str, Any]) -> dict[str, Any]:
        """Return the purchases that the record lacks, whichever process made them."""
        known = self.journal.record.observations
        bought = {m: value for m, value in status["observations"].items() if int(m, 2) not in known}
        return {"bought": bought or None}

    def _rows(self, observations: dict[str, float], native: bool = False) -> list[Receipt]:
        rows = []
        for mask, utility in observations.items():
            row = {"mask": self._view.to_agent(mask), "utility": utility}
            if native and self._task.native_values is not None:
                row["native_metric"] = self._task.native_metric
                row["native_value"] = float(self._task.native_values[int(mask, 2)])
            rows.append(row)
        return rows


def require_sandbox(settings: Settings) -> None:
    """Refuse to offer a model calculations that cannot run: the zero would not be its own."""
    if _prompts.may_calculate(settings) and (problem := sandbox_problem(settings.unconfined)):
        raise ValueError(problem)


def _parse(text: str) -> dict[str, Any]:
    if len(text) > MAX_ARGUMENT_CHARACTERS:
        raise RefusedError(
            f"the arguments have {len(text):,} characters; the limit is {MAX_ARGUMENT_CHARACTERS:,}"
        )
    document = parse_json(text.strip() or "{}", "the arguments' text")
    if not isinstance(document, dict):
        raise RefusedError("the arguments must be a JSON object")
    return document


def _plain(value: Any) -> Any:
    """Turn NumPy's values and other collections, which Python agents pass, into JSON's."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, Iterable) else repr(value)
