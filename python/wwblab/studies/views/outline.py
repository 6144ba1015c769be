"""What an analysis says, section by section. The terminal, the page and a notebook lay it out."""

from collections.abc import Iterator
from typing import NamedTuple

from wwblab._pages import Table
from wwblab._text import counted, first_few
from wwblab.studies.factors import describe, label
from wwblab.studies.inference.findings import Findings
from wwblab.studies.inference.parts import Pick, Reversal
from wwblab.studies.views import effect_tables, setting_tables
from wwblab.studies.views.roles import schema_table
from wwblab.studies.views.rounding import Rounding, titled

_METHODS = {
    "complete factorial": "Every valid combination was run, so the effects are exact contrasts",
    "orthogonal fraction": "The runs are orthogonal, so the effects are exact contrasts",
    "one factor at a time": "The effects are plain differences between two settings",
    "least squares": "The effects are least-squares estimates",
}
_MOST_IN_A_BACKGROUND = 10
_LISTS_DIFFERENCES = "These runs change one factor at a time."


class Command(str):
    """A line to paste into a shell, which is never wrapped."""


class Item(str):
    """One of a list that belongs to the paragraph before it."""


class Note(str):
    """What a reader must know before trusting the figures."""


Part = str | Table


class Section(NamedTuple):
    key: str
    title: str
    parts: list[Part]


class Room(NamedTuple):
    """How much a display shows: characters in a line, and rows of each kind."""

    width: int
    factors: int
    rows: int
    levels: int


BRIEF = Room(width=78, factors=15, rows=5, levels=8)
FULL = Room(width=150, factors=100, rows=15, levels=32)


def headline(analysis: Findings) -> str:
    factors = counted(len(analysis.levels), "factor")
    blocks = " and ".join(f"{name} ({count:,})" for name, count in analysis.blocks.items())
    return (
        f"{analysis.runs:,} runs of {analysis.distinct_runs:,} combinations of {factors}"
        f"{blocks and ', in blocks by ' + blocks}; {setting_tables.direction(analysis)}."
    )


def support(pick: Pick) -> str:
    return {0: "not yet run", 1: "run once"}.get(pick.runs, f"run {pick.runs:,} times")


def command_of(analysis: Findings, pick: Pick) -> str | None:
    """Return the command line of a setting, if the runs were made by ``wwb run``."""
    if (template := analysis.schema.template) is None:
        return None
    space = analysis.schema.space
    # A factor that never varied is left out of a pick, and has one level in every run.
    setting = space.setting(analysis.schema.runs[analysis.schema.done][0]) | pick.setting
    return template.line(space.codes(setting))


def outline(analysis: Findings, room: Room) -> list[Section]:
    """Return the sections that have something to say, the schema first."""
    sections = [
        ("schema", "What was read", _schema),
        ("effects", "Effects", _effects),
        ("levels", "Every level", _levels),
        ("interactions", "Interactions", _interactions),
        ("reversals", "Conditional effects", _conditionals),
        ("best", "Best settings", _best),
        ("tradeoffs", "Other responses", _other_responses),
        ("method", "How it was worked out", _method),
    ]
    made = (Section(key, title, list(parts(analysis, room))) for key, title, parts in sections)
    return [section for section in made if section.parts]


def _schema(analysis: Findings, room: Room) -> Iterator[Part]:
    yield schema_table(analysis.schema, None if room is FULL else room.levels)
    unused: dict[str, list[str]] = {}
    for name, reason in analysis.left_out.items():
        if name not in analysis.schema.ignored:
            unused.setdefault(reason, []).append(name)
    for reason, names in unused.items():
        yield Note(f"Left out {first_few(names, room.factors)}: {reason}.")
    yield from map(Note, _notes(analysis))


def _notes(analysis: Findings) -> list[str]:
    """Return the notes, less the one that only lists what the table of differences shows."""
    return [note for note in analysis.notes if not note.startswith(_LISTS_DIFFERENCES)]


def _effects(analysis: Findings, room: Room) -> Iterator[Part]:
    yield effect_tables.main_effects(analysis).head(room.factors)
    hidden = effect_tables.by_size(analysis)[room.factors :]
    effects = analysis.main_effects
    if clear := [name for name in hidden if name in effects and effects[name].clear]:
        names = first_few(clear, room.factors)
        yield f"Smaller, but with an interval that leaves out zero: {names}."
    if effect_tables.is_stepwise(analysis):
        title = "Interactions, reversals, inactive factors and what matters among the best"
        yield _finding(analysis, title, "interactions", [], room)
    else:
        yield _finding(analysis, "Factors that look inactive", "inactive", analysis.inactive, room)
    if points := analysis.centre_points:
        rounding = Rounding(analysis)
        text = (
            f"The centre points average {rounding.value(points['mean'])} and the corners "
            f"{rounding.value(points['corner_mean'])}. Curvature: "
        )
        if (curvature := analysis.curvature) is None:
            yield text + "not estimated."
            return
        chance = "p < 0.001" if curvature.p_value < 0.001 else f"p = {curvature.p_value:.2g}"
        text += f"{rounding.effect(curvature.effect)}, {chance}. "
        if curvature.effect.clear:
            yield text + "The response bends between the levels, so do not interpolate."
        else:
            yield text + "That could be noise."


def _levels(analysis: Findings, room: Room) -> Iterator[Part]:
    names = [
        name
        for name in effect_tables.by_size(analysis)
        if len(analysis.levels[name]) > 2 and name in analysis.level_effects
    ]
    if names:
        yield effect_tables.levels(analysis, names[: room.rows], room.levels)
    if rest := names[room.rows :]:
        yield f"The exported table of levels also has {first_few(rest, room.rows)}."


def _interactions(analysis: Findings, room: Room) -> Iterator[Part]:
    if analysis.interactions:
        yield effect_tables.interactions(analysis).head(room.rows)
    elif len(analysis.levels) < 2:
        yield "No interaction was estimated, since there is only one factor."
    elif not effect_tables.is_stepwise(analysis):
        reason = analysis.not_estimated.get("interactions", "no pair stands out in these runs")
        yield f"Interactions: not estimated, since {reason}."
    if groups := analysis.aliases:
        yield "Aliased, up to sign, so that these runs cannot tell them apart:"
        yield from (
            Item(first_few(group, room.levels, " = ", str)) for group in groups[: room.factors]
        )
        if len(groups) > room.factors:
            yield Item(f"and {len(groups) - room.factors:,} more groups")


def _conditionals(analysis: Findings, room: Room) -> Iterator[Part]:
    if len(analysis.levels) < 2 or effect_tables.is_stepwise(analysis):
        return
    sure = [found for found in analysis.reversals if found.beyond_noise]
    # The range of any other factor may be nothing but noise, or the model's assumption.
    varying = {name for pair, size in analysis.interactions.items() if size.clear for name in pair}
    if len(table := effect_tables.ranges(analysis, varying | {found.factor for found in sure})):
        yield table.head(room.rows)
    unsure = [found.factor for found in analysis.reversals if not found.beyond_noise]
    if sure:
        yield "Effects that reverse sign:"
        yield from (Item(_reversal(analysis, found, room)) for found in sure[: room.rows])
        if len(sure) > room.rows:
            yield Item(f"also {first_few([found.factor for found in sure[room.rows :]])}")
    elif not unsure:
        yield _finding(analysis, "Effects that reverse sign", "reversals", [], room)
    if unsure:
        yield f"Both signs appear, but it could be noise: {first_few(unsure, room.factors)}."


def _reversal(analysis: Findings, found: Reversal, room: Room) -> str:
    change, name = Rounding(analysis).change, found.factor
    if len(analysis.levels[name]) > 2:
        name += ", {} to {}".format(*map(label, found.levels))
    off, on = (describe({found.depends_on: level}) for level in found.depends_levels)
    text = (
        f"{name}: on average {change(found.when_off)} with {off} and {change(found.when_on)} with "
        f"{on}; up in {found.raises.count:,} and down in {found.lowers.count:,} of "
        f"{found.backgrounds:,} backgrounds."
    )
    if room is FULL and len(found.raises.background) <= _MOST_IN_A_BACKGROUND:
        for word, side in (("Highest", found.raises), ("Lowest", found.lowers)):
            text += f" {word}: {change(side.effect)} at {describe(side.background)}."
    return text


def _best(analysis: Findings, room: Room) -> Iterator[Part]:
    rounding, measured = Rounding(analysis), analysis.best_measured
    for title, pick in (("measured", measured), ("predicted", analysis.best_predicted)):
        again = pick is not measured and pick.setting == measured.setting
        where = "the same setting" if again else _setting(analysis, pick, room)
        yield f"Best {title}: {rounding.value(pick.value)} at {where} ({support(pick)})"
        if not again and (command := command_of(analysis, pick)):
            yield Command(command)
    if analysis.baseline and analysis.top and (gain := analysis.top[0].against_baseline):
        yield (
            f"Against the baseline's {rounding.value(analysis.baseline.estimate)}, the best "
            f"predicted is {rounding.effect(gain)}{' in the logarithm' if analysis.log else ''}."
        )
    if analysis.top:
        yield setting_tables.top(analysis, room.width, room.rows)
    if analysis.among_best:
        mattering = sum(row.matters for row in analysis.among_best.values())
        yield effect_tables.among_best(analysis).head(min(max(mattering, room.rows), room.factors))
    elif "among_best" in analysis.not_estimated and not effect_tables.is_stepwise(analysis):
        yield _finding(analysis, "What matters among the best settings", "among_best", [], room)


def _setting(analysis: Findings, pick: Pick, room: Room) -> str:
    """Spell a setting. Of many factors, name only those that matter most."""
    if len(pick.setting) <= max(room.factors, 30):
        return describe(pick.setting)
    mattering = [name for name, row in analysis.among_best.items() if row.matters]
    names = list(dict.fromkeys([*mattering, *effect_tables.by_size(analysis)]))[: room.factors]
    rest = f"{len(pick.setting) - len(names)} lesser factors, which --json and --html list"
    return f"{describe({name: pick.setting[name] for name in names})}, and {rest}"


def _other_responses(analysis: Findings, room: Room) -> Iterator[Part]:
    if analysis.pareto:
        yield setting_tables.tradeoffs(analysis, room.width, 2 * room.rows)
    for other in analysis.other_responses.values():
        yield effect_tables.main_effects(other).head(room.factors)
        if room is FULL:
            yield from _levels(other, room)
        notes = (note for note in _notes(other) if note not in analysis.notes)
        yield from (Note(f"{other.response}: {note}") for note in notes)
        best = other.best_measured
        yield (
            f"Best measured {titled(other)}: {Rounding(other).value(best.value)} at "
            f"{_setting(other, best, room)} ({support(best)})"
        )


def _method(analysis: Findings, room: Room) -> Iterator[Part]:
    size, held_out = Rounding(analysis).size, analysis.held_out
    how = _METHODS.get(analysis.method, f"The effects are estimates of the {analysis.method}")
    yield (
        f"{how}. The noise has a standard deviation of {size(analysis.noise_sd)}, judged from "
        f"{analysis.noise_source}."
    )
    if not effect_tables.is_stepwise(analysis):
        yield (
            f"Held-out error: {size(held_out.rmse)} root mean square, when each combination is "
            f"predicted from the others ({held_out.model}). Guessing their mean gives "
            f"{size(held_out.baseline_rmse)}."
        )


def _finding(analysis: Findings, title: str, key: str, names: list[str], room: Room) -> str:
    """List what was found. "None" is a finding too, so it is not said of what was not looked at."""
    if key in analysis.not_estimated:
        return f"{title}: not estimated, since {analysis.not_estimated[key]}."
    return f"{title}: {first_few(names, room.factors) or 'none'}"
