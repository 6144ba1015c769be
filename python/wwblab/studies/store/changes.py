"""Define a study or change it, by one rule: what a user does not state stays as it was."""

import ast
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from wwblab._text import first_few
from wwblab.studies.definition import Definition, Options
from wwblab.studies.direction import lower_is_better
from wwblab.studies.factors import Level, NamedFactor, NamedRange, key_of
from wwblab.studies.reading.options import looks_ordered
from wwblab.studies.spelling import is_number


def given(**options: Any) -> Options:
    """Keep the options that are stated, in a form that can be read more than once."""
    return {k: [*x] if isinstance(x, Iterator) else x for k, x in options.items() if x is not None}


def revised(
    old: Definition | None,
    factors: Sequence[str] = (),
    levels: Mapping[str, NamedFactor] = {},
    responses: Mapping[str, bool | None] = {},
    *,
    minimize: bool | None = None,
    guessed: Collection[str] = (),
    adding: bool = False,
    **stated: Any,
) -> Definition:
    """Return ``old`` with the options in place of its own. They are those of `Definition.options`.

    ``minimize`` speaks for the first response. Nobody has said whether the factors in ``guessed``
    are ordered. With ``adding``, responses and constraints join the old ones, and replace none.
    """
    had = {factor.name: factor for factor in (old.space.factors if old else ())}
    directions = dict(old.responses if old else {})
    known = {form: name for name in (*had, *directions) for form in (name.casefold(), name)}
    varied, measured = {}, dict[str, bool]()
    for key in factors or levels:
        before = had.get(name := known.get(key) or known.get(key.casefold(), key))
        factor = levels.get(key) or before or NamedFactor(name, (0, 1))
        if key in guessed and before and type(before) is type(factor) is NamedFactor:
            was_said = before.ordered != looks_ordered(before.levels)
            factor = replace(factor, ordered=before.ordered) if was_said else factor
        varied[name] = replace(factor, name=name)
    for key, lower in (responses or dict.fromkeys(directions or ["value"])).items():
        name = known.get(key) or known.get(key.casefold(), key)
        ways = lower, None if measured else minimize, directions.get(name), lower_is_better(name)[0]
        measured[name] = next(way for way in ways if way is not None)
    varied = had | varied if adding else _leading(varied, had)
    kept = old.still_true(varied) if old else {}
    if adding:
        measured = _leading(measured, directions)
        stated["invalid"] = [*kept.get("invalid", ()), *stated.get("invalid", ())]
    for option in ("was", "program", "units", *["inactive_unless"] * adding):
        stated[option] = {**kept.get(option, {}), **stated.get(option, {})}
    if kept.get("baseline"):  # It was run before any new factor was there.
        kept["baseline"] = stated["was"] | kept["baseline"]
    return Definition.of(**{**kept, **stated, "levels": varied, "responses": measured})


def _leading(first: dict[str, Any], rest: dict[str, Any]) -> dict[str, Any]:
    return first | {name: value for name, value in rest.items() if name not in first}


def typed(definition: Definition) -> Definition:
    """Give levels that were text their Python types, wherever that changes no spelling."""
    space, factors = definition.space, []
    for factor in space.factors:
        levels = tuple(map(_literal, factor.levels))
        with suppress(ValueError):  # True and 1 differ as text only.
            if not any(isinstance(x, str) and isinstance(key_of(x), float) for x in levels):
                factor = replace(factor, levels=levels)
        factors.append(factor)
    return replace(definition, space=replace(space, factors=tuple(factors)))


def _literal(level: Level) -> Level:
    if isinstance(level, str) and (level in ("True", "False", "None") or is_number(level)):
        with suppress(ValueError, SyntaxError):
            if isinstance(value := ast.literal_eval(level), Level) and str(value) == level:
                return value
    return level


def other_factors(one: Definition, other: Definition) -> str | None:
    """Say which factors ``one`` does not vary as ``other`` does, if there are any."""
    ours, theirs = ({f.name: _domain(f) for f in each.space.factors} for each in (one, other))
    names = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
    return f"other factors or levels ({first_few(names)})" if names else None


def other_responses(one: Definition, other: Definition) -> str | None:
    same = one.responses.keys() == other.responses.keys()
    return None if same else f"other responses ({first_few([*one.responses])})"


def _domain(factor: NamedFactor) -> object:
    return factor.core if isinstance(factor, NamedRange) else set(map(key_of, factor.levels))


def differences(source: str, old: Definition, new: Definition) -> Iterator[str]:
    """Point out the changes that alter what earlier runs mean."""
    for before, after in zip(old.space.factors, new.space.factors, strict=False):
        if (was := spelled(before)) != (now := spelled(after)):
            yield f"warning: the levels of {after.name} were {was}, and are now {now}."
    if (was := next(iter(old.responses))) != (now := next(iter(new.responses))):
        yield f"warning: {was} has steered the runs of {source} so far, and now {now} does."
    for name, lower in new.responses.items():
        if old.responses.get(name, lower) != lower:
            was, now = ("maximised", "minimised") if lower else ("minimised", "maximised")
            yield f"warning: {name} was {was} in {source}, and is now {now}."


def spelled(factor: NamedFactor) -> str:
    if isinstance(factor, NamedRange):
        return "{!r}..{!r}".format(*factor.levels) + ":log" * factor.log
    return ", ".join(map(str, factor.levels))
