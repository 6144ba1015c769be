"""Define a study from a user's options, or change it. An option beats the file."""

import ast
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from wwblab._text import first_few
from wwblab.studies.definition import Definition, directions
from wwblab.studies.direction import lower_is_better
from wwblab.studies.factors import Level, NamedFactor, NamedRange, Setting, key_of
from wwblab.studies.reading.options import looks_ordered
from wwblab.studies.reading.stated import Stated
from wwblab.studies.requirements import as_requirements
from wwblab.studies.space import NamedSpace
from wwblab.studies.spelling import is_number


def defined(old: Definition | None, stated: Stated, **options: Any) -> Definition:
    """Keep all of ``old`` that the options leave out, and that still names levels of the study."""
    factors = {factor.name: factor for factor in (old.space.factors if old else ())}
    known = {name.casefold(): name for name in (*factors, *(old.responses if old else ()))}
    for given in stated.factors or stated.levels:
        name = given if given in factors else known.get(given.casefold(), given)
        new = stated.levels.get(given) or factors.get(name) or NamedFactor(name, (0, 1))
        before = factors.get(name, new)
        if all(type(f) is NamedFactor for f in (before, new)):
            said = [f.ordered for f in (new, before) if f.ordered != looks_ordered(f.levels)]
            new = replace(new, ordered=(*said, new.ordered)[0])
        factors[name] = replace(new, name=name)
    responses: dict[str, bool] = {}
    for given, lower in (stated.directed(old.responses) if old else stated.responses).items():
        name = known.get(given.casefold(), given)
        lower = stated.minimize if lower is None and not responses else lower
        responses[name] = lower_is_better(name)[0] if lower is None else lower
    responses |= {n: x for n, x in (old.responses if old else {}).items() if n not in responses}
    responses = directions([*responses], [n for n in responses if responses[n]], [*factors])

    def holds(setting: Setting | None) -> bool:
        return bool(setting) and all(factors[n].has(x) for n, x in (setting or {}).items())

    was, invalid = {**(old.was if old else {}), **options.pop("was", {})}, []
    rules: dict[str, dict[str, list[Level]]] = {}
    if old:
        invalid = list(filter(holds, map(old.space.part, old.space.invalid)))
        for factor, guard, code in old.space.needs:
            if holds(need := old.space.part([(guard, code)])):
                [(name, level)] = need.items()
                rules.setdefault(old.space.names[factor], {}).setdefault(name, []).append(level)
        was = {name: x for name, x in was.items() if name not in old.was or holds({name: x})}
        options = {name: getattr(old, name) for name in _KEPT} | options
    kept = {**was, **old.baseline} if old and old.baseline and holds(old.baseline) else None
    require = stated.require if stated.require is not None else old and map(str, old.requirements)
    return Definition(
        NamedSpace.of(
            [*factors.values()], [*invalid, *stated.invalid], {**rules, **stated.inactive_unless}
        ),
        responses,
        as_requirements(require or (), [*responses]),
        stated.baseline or kept,
        was=was,
        **options,
    )


_KEPT = ("goal", "repeats", "method", "seed", "program", "units")


def continued(old: Definition, new: Definition, unstated: Collection[str]) -> Definition:
    """Return a `Study`'s definition, with the file's for each option that it left ``unstated``."""

    def source(option: str) -> Definition:
        return old if option in unstated else new

    invalid, rules = stated_by(source("invalid")).invalid, source("inactive_unless").space
    return replace(
        new,
        space=NamedSpace.of(new.space.factors, invalid, rules.inactive_unless),
        responses={name: source("minimize").responses[name] for name in new.responses},
        requirements=source("require").requirements,
        baseline=source("baseline").baseline,
        was={**old.was, **new.was},
        program=old.program,
        units=old.units,
    )


def stated_by(definition: Definition) -> Stated:
    """Return the options by which a table without a declaration is read as this study."""
    space = definition.space
    return Stated(
        definition.responses,
        factors=space.names,
        levels={factor.name: factor for factor in space.factors},
        invalid=list(map(space.part, space.invalid)),
        inactive_unless=space.inactive_unless,
    )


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
    """Say how ``one`` varies or measures something else than ``other``, if it does."""
    if one is other:
        return None
    ours, theirs = ({f.name: _domain(f) for f in each.space.factors} for each in (one, other))
    if names := [name for name in {**ours, **theirs} if ours.get(name) != theirs.get(name)]:
        return f"other factors or levels ({first_few(names)})"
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
