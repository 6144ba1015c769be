"""The tools of one attempt. Every way to connect an agent goes through `Tools.call`."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterable, Mapping
from functools import cache, partial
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
from wwblab.episodes._host import Episode, new_masks
from wwblab.episodes._journal import Journal, new_header
from wwblab.episodes._record import Author, Driver
from wwblab.episodes._sandbox import NoSandboxError, calculate, sandbox_problem
from wwblab.episodes._settings import Settings
from wwblab.episodes._view import View, check_attempt, draw

MAX_ARGUMENT_CHARACTERS = 2**22
_KEPT_OF_BAD_ARGUMENTS = 2**16
_SUBMISSIONS = ("submit_draft", "submit_diagnosis")

Receipt = dict[str, Any]
Table = Mapping[str, float] | str  # From every mask to its utility, or that as JSON text.
# A handler returns the agent's receipt, and the host's own fields for the record.
Outcome = tuple[Receipt, dict[str, Any]]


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
        self._caller: Author = "model"
        status = episode.status()
        more = {"factor_order": self._view.order, "retry": retry, "driver": driver}
        header = new_header(self._task, settings, status["observations"], **more)
        self.journal = Journal(None if path is None else Path(path), header)
        record = self.journal.record  # One that is continued keeps the terms that it began with.
        self.settings = settings = record.settings
        self._conditions, self._bounds = settings.conditions, record.header.bounds
        self._helpers = Helpers(self._view, self._bounds)
        self._recorded = {format(m, f"0{header.n_factors}b") for m in record.observations}
        self._failed = {mask for call in record.calls() for mask in call.failed or ()}
        self._calculations = sum(call.ok for call in record.calls("calculate_python"))

        self.card: dict[str, Any] = self._view.card() | {
            "budget": status["credits_remaining"],
            "free_observations": self._rows(status["observations"]),
        }
        self.prompt = _prompts.instructions(self.card, settings, self._bounds)
        self.specs = _prompts.tool_specs(settings, self._bounds)

    def view_evidence(self) -> Receipt:
        """Return the measurements so far, and the credits and time left."""
        return self._ask("view_evidence")

    def observe_many(self, masks: Iterable[str]) -> Receipt:
        """Buy a batch. The receipt lists under ``failed`` any mask to ask for again."""
        return self._ask("observe_many", masks=masks if isinstance(masks, str) else list(masks))

    def calculate_python(self, code: str) -> Receipt:
        """Run a program in the sandbox, and return its ``status``, ``stdout`` and ``stderr``."""
        return self._ask("calculate_python", code=code)

    def report_rules(self, rules: Iterable[Mapping[str, Any]]) -> Receipt:
        """Name inactive factors, each as ``{"factor": name, "when": {name: level}}``."""
        return self._ask("report_rules", rules=list(rules))

    def submit_draft(
        self, predictions: Table | None = None, *, predictions_json: Table | None = None
    ) -> Receipt:
        """Hand in a table that is scored only afterwards."""
        return self._ask("submit_draft", predictions=predictions, predictions_json=predictions_json)

    def submit_diagnosis(
        self,
        predictions: Table | None = None,
        estimator: str | None = None,
        rules: Iterable[Mapping[str, Any]] = (),
        *,
        predictions_json: Table | None = None,
    ) -> Receipt:
        """Close the episode with a table, or with a named estimator's fit under ``rules``."""
        table = {"predictions": predictions, "predictions_json": predictions_json}
        return self._ask("submit_diagnosis", **table, estimator=estimator, rules=list(rules))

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
                    receipt, fields = _handler(name).validate_python(ArgsKwargs((self,), parsed))
                kept = parsed
            except ValueError as error:
                if isinstance(error, NoSandboxError):
                    self.journal._denied = str(error)
                receipt, fields = {"error": str(error)}, {}
            except Exception as error:  # No argument of an agent's should get this far.
                raise self.journal._fail(error) from error
            ok = "error" not in receipt
            self.journal._tool_call(name, receipt, ok, by=by, arguments=kept, **fields)
            return receipt

    def _ask(self, name: str, by: Author = "scaffold", /, **arguments: Any) -> Receipt:
        receipt = self.call(name, arguments, by)
        if "error" in receipt:
            raise RefusedError(receipt["error"])
        return receipt

    def _view_evidence(self) -> Outcome:
        status = self._episode.status()
        receipt = {
            "observations": self._rows(status["observations"], native=True),
            "credits_remaining": status["credits_remaining"],
            "seconds_remaining": round(self.journal.seconds_left, 1),
            "calculations_remaining": self.settings.limits.calculations - self._calculations,
        }
        return receipt, self._unrecorded(status)

    def _observe_many(self, *, masks: list[Any]) -> Outcome:
        conditions = self._conditions
        masks = [self._view.to_task(m) for m in as_batch(masks, self._task.n_factors)]
        if conditions.rule_report and self.journal.record.named_rules is None:
            raise RefusedError("call report_rules before the first purchase")
        if conditions.scaffold == "one-shot":
            had_batch = self._failed or self.journal.record.credits_spent
            if had_batch and set(masks) - self._failed - self._recorded:
                raise RefusedError("the one batch has been bought: now submit")
        new = new_masks(self._episode._read(), masks) if conditions.faults else []
        failed = [mask for mask in new if self._fails(mask)]
        self._failed.update(failed)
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

    def _fails(self, mask: str) -> bool:
        uniform = draw("fault", self.settings.seed, self._task.name, self.settings.repeat, mask)
        return mask not in self._failed and uniform < self._conditions.faults

    def _calculate_python(self, *, code: str) -> Outcome:
        limits = self.settings.limits
        if self._calculations >= limits.calculations:
            raise RefusedError(f"all {limits.calculations} calculations are used")
        wall_seconds = min(limits.wall_seconds, self.journal.seconds_left)
        receipt = calculate(
            code,
            self._rows(self._episode.status()["observations"]),
            limits.model_copy(update={"wall_seconds": wall_seconds}),
            helpers=self._helpers.offered(self._conditions),
            tools={name: partial(self._hand_in, name) for name in _SUBMISSIONS},
            with_wwbcore=self._conditions.allow_wwbcore,
            unconfined=self.settings.unconfined,
        )
        if self.journal._submitted:
            receipt["closed"] = True
        self._calculations += 1
        return receipt | {"calculations_remaining": limits.calculations - self._calculations}, {}

    def _hand_in(self, name: str, predictions: Any = None, **more: Any) -> Receipt:
        """Make a call from inside a calculation, in the name of whoever wrote that."""
        return self._ask(name, self._caller, predictions=predictions, **more)

    def _report_rules(self, *, rules: list[Any]) -> Outcome:
        if self.journal.record.named_rules is not None:
            raise RefusedError("the rules have been reported already")
        return {"rules_recorded": len(rules)}, {"rules": self._view.rules(rules)}

    def _submit_draft(
        self,
        *,
        predictions: Any = None,
        predictions_json: Any = None,
        estimator: str | None = None,
        rules: list[Any] | None = None,
    ) -> Outcome:
        tables = [table for table in (predictions, predictions_json) if table is not None]
        return {"accepted": True, "closed": False}, self._table(tables, estimator, rules or [])

    def _submit_diagnosis(self, /, **given: Any) -> Outcome:
        import wwbcore

        if self._conditions.interface == "estimator" and "estimator" not in given:
            raise RefusedError(f"this attempt must end in an estimator: {', '.join(_prompts.MENU)}")
        _, fields = _handler("submit_draft").validate_python(ArgsKwargs((self,), given))
        table = fields["table"]
        status = self._episode.submit(
            dict(zip(all_masks(self._task.n_factors), table, strict=True))
        )
        measured = [int(mask, 2) for mask in status["observations"]]
        scores = wwbcore.score(self._task.table, table, measured).as_dict()
        fields["score"] = {name: value.item() for name, value in scores.items()}
        return {"accepted": True, "closed": True}, fields | self._unrecorded(status)

    def _table(self, tables: list[Any], estimator: str | None, claims: list[Any]) -> dict[str, Any]:
        """Return the record's fields for the table that a submission stands for."""
        conditions, d = self._conditions, self._task.n_factors
        if len(tables) + (estimator is not None) != 1:
            word = "predictions_json" if conditions.interface == "json" else "predictions"
            raise RefusedError(f"give exactly one table: {word}, or an estimator if one is offered")
        if claims and not (estimator and conditions.has_menu):
            raise RefusedError("rules go with an estimator, and need the interface 'menu'")
        if estimator is None:
            [table] = tables
            table = parse_json(table, "the table") if isinstance(table, str) else table
            values = as_table(table, d, self._bounds)
            return {"table": [values[int(self._view.to_agent(mask), 2)] for mask in all_masks(d)]}
        if not conditions.helpers:
            raise RefusedError("give a table: this attempt has no named estimators")
        if estimator not in (names := _prompts.MENU if conditions.has_menu else _prompts.RIDGES):
            more = "" if conditions.has_menu else "; gp needs the interface 'menu'"
            raise RefusedError(f"estimator must be {' or '.join(map(repr, names))}{more}")
        known, rules = self._episode.status()["observations"], self._view.rules(claims)
        table = self._helpers.table([*known], [*known.values()], estimator, rules)
        return {"table": table, "estimator": estimator, "rules": rules or None}

    def _unrecorded(self, status: dict[str, Any]) -> dict[str, Any]:
        """Return the purchases that the record lacks, whichever process made them."""
        bought = {
            m: value for m, value in status["observations"].items() if m not in self._recorded
        }
        self._recorded.update(bought)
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


@cache
def _handler(name: str) -> TypeAdapter[Outcome]:
    """Return the method ``_NAME``, which runs a tool and declares its arguments."""
    return TypeAdapter(getattr(Tools, f"_{name}"))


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
    """Turn NumPy's values and other mappings, which Python agents pass, into JSON's."""
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else repr(value)
