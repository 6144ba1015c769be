"""A task as an agent sees it: its card, and its factors' names and order under a mutation."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from itertools import chain, count, islice
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any, Literal

from wwblab._stored import validate
from wwblab.episodes._checks import RefusedError
from wwblab.episodes._host import check_budget
from wwblab.episodes._mutation import has_function, rename_factors, reword
from wwblab.episodes._reading import in_task_order
from wwblab.episodes._record import NamedRule
from wwblab.episodes._settings import Conditions, Stored

if TYPE_CHECKING:
    from wwblab.catalog import Task


MAX_FACTORS = 16  # A table of 2**16 values still fits one tool call.


class Claim(Stored):
    """A rule as an agent writes it, with the names that it sees."""

    factor: str
    when: dict[str, Literal[0, 1]]


def check_attempt(task: Task, budget: int, conditions: Conditions) -> None:
    """Refuse a task that no agent can be given with this budget and under these conditions."""
    check_budget(task, budget)
    if task.n_factors > MAX_FACTORS:
        raise ValueError(f"{task.name} has {task.n_factors} factors; the limit is {MAX_FACTORS}")
    code = "" if conditions.view == "blind" else str(task.card.get("source_code") or "")
    names = [factor.name for factor in task.factors]
    lettered = any(len(name) == 1 for name in names)
    if conditions.mutation is not None and code and lettered and not has_function(code, names):
        raise ValueError(
            f"the code of {task.name} has no names for its factors, so it cannot follow a "
            "mutation: use the blind view"
        )


def draw(*key: object) -> float:
    """Return a number in [0, 1) that depends on ``key`` alone, whatever the library versions."""
    return (int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:8]) >> 11) / 2**53


class View:
    """Translates between the agent's masks and factor names and the task's."""

    def __init__(self, task: Task, conditions: Conditions) -> None:
        self._task, self._conditions = task, conditions
        seed, factors = conditions.mutation, range(task.n_factors)
        self.order = list(factors)
        self._names = [factor.name for factor in task.factors]
        if seed is not None:
            self.order.sort(key=lambda factor: draw("order", seed, task.name, factor))
            if self.order == list(factors):  # One draw in d! would move nothing.
                self.order = self.order[1:] + self.order[:1]
            numbers = sorted(range(10, 100), key=lambda n: draw("name", seed, task.name, n))
            taken = {*self._names, *re.findall(r"\w+", str(task.card.get("source_code")))}
            free = (
                name for n in chain(numbers, count(100)) if (name := f"switch_{n}") not in taken
            )
            self._names = list(islice(free, task.n_factors))

    def to_task(self, mask: str) -> str:
        return in_task_order(mask, self.order)

    def to_agent(self, mask: str) -> str:
        return "".join([mask[factor] for factor in self.order])

    def card(self) -> dict[str, Any]:
        """Return what the conditions let an agent know about the task."""
        task, view = self._task, self._conditions.view
        pairs = zip(task.factors, self._names, strict=True)
        renamed = {factor.name: name for factor, name in pairs if name != factor.name}
        card: dict[str, Any] = {
            "instance": task.name,
            "family": task.family,
            "factor_order": [self._names[factor] for factor in self.order],
            "factors": {
                self._names[factor]: reword(task.factors[factor].description, renamed)
                for factor in self.order
            },
        }
        card |= {k: task.card[k] for k in ("source_name", "utility", "data") if k in task.card}
        if view != "blind" and "source_code" in task.card:
            code = str(task.card["source_code"])
            card["source_code"] = rename_factors(code, renamed) if renamed and code else code
        if view == "rules":
            card["rules"] = [
                {
                    "factor": self._names[rule.factor],
                    "when": {self._names[guard]: int(level) for guard, level in rule.when},
                }
                for rule in sorted(task.rules, key=lambda rule: self.order.index(rule.factor))
            ]
        return card

    def rules(self, claims: Iterable[Any]) -> list[NamedRule]:
        """Return the rules that the agent named, in the task's factor order."""
        rules = []
        for claim in (validate(Claim, claim, "bad rule") for claim in claims):
            inactive = self._factor(claim.factor)
            guards = {self._factor(guard): level for guard, level in claim.when.items()}
            if inactive in guards:
                raise RefusedError(f"{claim.factor} cannot be a condition of its own rule")
            rules.append(NamedRule(factor=inactive, when=guards))
        return rules

    def _factor(self, name: str) -> int:
        # Models often call the first position A, whatever its name.
        known = dict(zip(ascii_uppercase, self.order, strict=False))
        known |= {shown: factor for factor, shown in enumerate(self._names)}
        if name not in known:
            names = ", ".join(self._names[factor] for factor in self.order)
            raise RefusedError(f"unknown factor {name!r:.60}: the factors are {names}")
        return known[name]
