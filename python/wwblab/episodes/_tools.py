"""The tools of one attempt. Every way to connect an agent goes through `Tools.call`."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from wwblab._files import parse_json
from wwblab._stored import validate
from wwblab.episodes import _prompts
from wwblab.episodes._checks import RefusedError, all_masks, as_batch, as_table
from wwblab.episodes._helpers import Helpers
from wwblab.episodes._host import Episode
from wwblab.episodes._journal import Journal, new_header
from wwblab.episodes._record import Author, Driver
from wwblab.episodes._sandbox import NoSandboxError, calculate, sandbox_problem
from wwblab.episodes._settings import Settings, Stored
from wwblab.episodes._view import View, check_attempt, draw

MAX_ARGUMENT_CHARACTERS = 2**22
_KEPT_OF_BAD_ARGUMENTS = 2**16
_FROM_CALCULATIONS = ("submit_draft", "submit_diagnosis")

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
        evidence = status["observations"]
        header = new_header(self._task, settings, self._view.order, evidence, retry, driver)
        self.journal = Journal(None if path is None else Path(path), header)
        record = self.journal.record  # One that is continued keeps the terms that it began with.
        self.settings = settings = record.settings
        self._conditions, self._bounds = settings.conditions, record.header.bounds
        self._helpers = Helpers(self._view, self._bounds)
        self._recorded = {format(m, f"0{header.n_factors}b") for m in record.observations}
        self._failed = {mask for call in record.calls() for mask in call.failed or ()}
        self._calculations = sum(call.ok for call in record.calls("calculate_python"))
        self._reported = record.named_rules is not None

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
                model, handle = self._tool(name)
                parsed = _parse(text, model)
                receipt, fields = handle(parsed)
                kept = parsed.model_dump(exclude_none=True)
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

    def _tool(self, name: str) -> tuple[type[Stored], Callable[[Any], Outcome]]:
        offered = [spec["name"] for spec in self.specs]
        if name not in offered:
            raise RefusedError(f"there is no tool {name!r:.60}: use {', '.join(offered)}")
        tools: dict[str, tuple[type[Stored], Callable[[Any], Outcome]]] = {
            "view_evidence": (Stored, self._evidence),
            "observe_many": (_prompts.Batch, self._observe),
            "calculate_python": (_prompts.Calculation, self._calculate),
            "report_rules": (_prompts.RuleReport, self._report),
            "submit_draft": (_prompts.Submission, self._draft),
            "submit_diagnosis": (_prompts.Submission, self._submit),
        }
        return tools[name]

    def _evidence(self, _: Stored) -> Outcome:
        status = self._episode.status()
        receipt = {
            "observations": self._rows(status["observations"], native=True),
            "credits_remaining": status["credits_remaining"],
            "seconds_remaining": round(self.journal.seconds_left, 1),
            "calculations_remaining": self.settings.limits.calculations - self._calculations,
        }
        return receipt, self._unrecorded(status)

    def _observe(self, batch: _prompts.Batch) -> Outcome:
        conditions = self._conditions
        masks = [self._view.to_task(m) for m in as_batch(batch.masks, self._task.n_factors)]
        if conditions.rule_report and not self._reported:
            raise RefusedError("call report_rules before the first purchase")
        if conditions.scaffold == "one-shot":
            had_batch = self._failed or self.journal.record.credits_spent
            if had_batch and set(masks) - self._failed - self._recorded:
                raise RefusedError("the one batch has been bought: now submit")
        new = self._episode._new_masks(masks) if conditions.faults else []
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

    def _calculate(self, calculation: _prompts.Calculation) -> Outcome:
        limits = self.settings.limits
        if self._calculations >= limits.calculations:
            raise RefusedError(f"all {limits.calculations} calculations are used")
        wall_seconds = min(limits.wall_seconds, self.journal.seconds_left)
        receipt = calculate(
            calculation.code,
            self._rows(self._episode.status()["observations"]),
            limits.model_copy(update={"wall_seconds": wall_seconds}),
            helpers=self._helpers.offered(self._conditions),
            tools={name: partial(self._hand_in, name) for name in _FROM_CALCULATIONS},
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

    def _report(self, report: _prompts.RuleReport) -> Outcome:
        if self._reported:
            raise RefusedError("the rules have been reported already")
        rules = self._view.rules(report.rules)
        self._reported = True
        return {"rules_recorded": len(rules)}, {"rules": rules}

    def _draft(self, draft: _prompts.Submission) -> Outcome:
        return {"accepted": True, "closed": False}, self._table(draft)

    def _submit(self, submission: _prompts.Submission) -> Outcome:
        import wwbcore

        if self._conditions.interface == "estimator" and submission.estimator is None:
            raise RefusedError(f"this attempt must end in an estimator: {', '.join(_prompts.MENU)}")
        fields = self._table(submission)
        table = fields["table"]
        status = self._episode.submit(
            dict(zip(all_masks(self._task.n_factors), table, strict=True))
        )
        measured = [int(mask, 2) for mask in status["observations"]]
        scores = wwbcore.score(self._task.table, table, measured).as_dict()
        fields["score"] = {name: value.item() for name, value in scores.items()}
        return {"accepted": True, "closed": True}, fields | self._unrecorded(status)

    def _table(self, given: _prompts.Submission) -> dict[str, Any]:
        """Return the record's fields for the table that a submission stands for."""
        conditions, estimator = self._conditions, given.estimator
        tables = [t for t in (given.predictions, given.predictions_json) if t is not None]
        if len(tables) + (estimator is not None) != 1:
            word = "predictions_json" if conditions.interface == "json" else "predictions"
            raise RefusedError(f"give exactly one table: {word}, or an estimator if one is offered")
        if given.rules and not (estimator and conditions.has_menu):
            raise RefusedError("rules go with an estimator, and need the interface 'menu'")
        if estimator is None:
            [table] = tables
            table = parse_json(table, "the table") if isinstance(table, str) else table
            values = as_table(table, self._task.n_factors, self._bounds)
            return {"table": self._view.table_to_task(values)}
        if not conditions.helpers:
            raise RefusedError("give a table: this attempt has no named estimators")
        if estimator not in (names := _prompts.MENU if conditions.has_menu else _prompts.RIDGES):
            more = "" if conditions.has_menu else "; gp needs the interface 'menu'"
            raise RefusedError(f"estimator must be {' or '.join(map(repr, names))}{more}")
        known, rules = self._episode.status()["observations"], self._view.rules(given.rules or [])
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


def _parse(text: str, model: type[Stored]) -> Stored:
    if len(text) > MAX_ARGUMENT_CHARACTERS:
        raise RefusedError(
            f"the arguments have {len(text):,} characters; the limit is {MAX_ARGUMENT_CHARACTERS:,}"
        )
    document = parse_json(text.strip() or "{}", "the arguments' text")
    if not isinstance(document, dict):
        raise RefusedError("the arguments must be a JSON object")
    return validate(model, document, "bad arguments")


def _plain(value: Any) -> Any:
    """Turn NumPy's values and other mappings, which Python agents pass, into JSON's."""
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else repr(value)
