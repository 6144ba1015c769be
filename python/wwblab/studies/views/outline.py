"""What an analysis says after its lead. The terminal, the page and a notebook lay it out."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from wwblab._pages import Table
from wwblab._text import counted, first_few
from wwblab.studies.inference.findings import Findings, Reversal
from wwblab.studies.views import effect_tables, lead, setting_tables
from wwblab.studies.views.effect_tables import is_stepwise
from wwblab.studies.views.roles import schema_table
from wwblab.studies.views.rounding import change, is_bare, shown, spelled, with_interval, worded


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
    """How much a display shows: characters in a line, rows of each kind, and every section."""

    width: int
    factors: int
    rows: int
    full: bool


BRIEF = Room(width=78, factors=10, rows=3, full=False)
FULL = Room(width=150, factors=100, rows=15, full=True)


def outline(analysis: Findings, room: Room) -> list[Section]:
    """Return the sections that have something to say."""
    full, stepwise, tables = room.full, is_stepwise(analysis), effect_tables
    curved = [name for name in analysis.importance if len(analysis.level_effects[name]) > 2]
    effects = tables.main_effects(analysis).head(room.factors)
    paired = not stepwise and len(analysis.factors) > 1
    best = worded(analysis, "Best settings", "Highest settings")
    sections: list[tuple[str, str, Iterable[Part], object]] = [
        ("notes", "Notes", map(Note, analysis.notes), True),
        ("importance", "What matters", _importance(analysis, room), analysis.importance),
        ("best", best, _best(analysis, room), full or not stepwise),
        ("failures", "Failures", [tables.failures(analysis)], full and analysis.failures),
        ("levels", "Every level", [tables.levels(analysis, curved[: room.rows])], full and curved),
        ("effects", "Effects", [effects], full or stepwise),
        ("interactions", "Interactions", _pairs(analysis, room), paired),
        ("tradeoffs", "Other responses", _other_responses(analysis, room), True),
        ("method", "How it was worked out", _method(analysis), full),
        ("schema", "What was read", _schema(analysis, room), True),
    ]
    made = (Section(key, title, list(parts)) for key, title, parts, wanted in sections if wanted)
    return [section for section in made if section.parts]


def _schema(analysis: Findings, room: Room) -> Iterator[Part]:
    unused: dict[str, list[str]] = {}
    for name, reason in analysis.left_out.items():
        if not room.full or name not in analysis.schema.ignored:
            unused.setdefault(reason, []).append(name)
    said = [f"{first_few(names, room.rows)} ({reason})" for reason, names in unused.items()]
    if room.full:
        yield schema_table(analysis.schema)
    elif analysis.blocks:
        yield f"In blocks by {' and '.join(f'{k} ({n:,})' for k, n in analysis.blocks.items())}."
    if said:
        yield f"Left out: {first_few(said, room.rows + 1, '; ', str)}."


def _importance(analysis: Findings, room: Room) -> Iterator[Part]:
    yield effect_tables.importance(analysis).head(room.factors)
    if analysis.inactive or room.full:
        yield _finding(analysis, "Factors that look inactive", "inactive", analysis.inactive, room)
    if (points := analysis.centre_points) and (curvature := analysis.curvature):
        chance = "p < 0.001" if curvature.p_value < 0.001 else f"p = {curvature.p_value:.2g}"
        gap = with_interval(analysis, curvature.effect)
        bends = "The response bends between the levels, so do not interpolate."
        yield (
            f"The centre points average {points['mean']:.5g} and the corners "
            f"{points['corner_mean']:.5g}. Curvature: {gap}, {chance}. "
            + (bends if curvature.effect.clear else "That could be noise.")
        )


def _best(analysis: Findings, room: Room) -> Iterator[Part]:
    yield setting_tables.top(analysis, room.width, room.rows)
    pick = analysis.best_predicted
    if pick.setting != analysis.best_measured.setting and (line := lead.command_of(analysis, pick)):
        yield from ("The first of these is run by:", lead.Command(line))
    if room.full and analysis.among_best:
        yield effect_tables.among_best(analysis).head(room.rows)
    elif room.full and "among_best" in analysis.not_estimated:
        title = f"What matters among the {worded(analysis, 'best', 'highest')} settings"
        yield _finding(analysis, title, "among_best", [], room)


def _pairs(analysis: Findings, room: Room) -> Iterator[Part]:
    # Of an aliased set, only the first was fitted.
    copies = {term for group in analysis.aliases for term in group[1:]}
    pairs = effect_tables.pairs(analysis).items()
    clear = [" with ".join(p) for p, size in pairs if size.clear and ":".join(p) not in copies]
    if room.full and analysis.interactions:
        yield effect_tables.interactions(analysis).head(room.rows)
    elif room.full or "interactions" in analysis.not_estimated:
        yield _finding(analysis, "Interactions", "interactions", [], room)
    elif clear:
        yield f"Clear interactions: {first_few(clear, room.rows, '; ')}."
    if groups := [first_few(group, 8, " = ", str) for group in analysis.aliases]:
        listed = first_few(groups, room.factors, "; ", str)
        yield f"Aliased, so that these runs cannot tell them apart: {listed}."
    if sure := [found for found in analysis.reversals if found.beyond_noise]:
        yield f"Effects that reverse sign, in {counted(len(sure), 'factor')}:"
        yield from (Item(_reversal(found)) for found in sure[: room.rows])
    if not room.full:
        return
    if unsure := [found.factor for found in analysis.reversals if not found.beyond_noise]:
        listed = first_few(unsure, room.factors)
        yield f"Both signs appear, but no one factor clearly decides which: {listed}."
    elif not sure:
        yield _finding(analysis, "Effects that reverse sign", "reversals", [], room)


def _reversal(found: Reversal) -> str:
    step = " to ".join(map(shown, found.levels))
    where = [{found.depends_on: level} for level in found.depends_levels]
    sides = list(zip([found.when_off, found.when_on], where, strict=True))
    if found.when_off * found.when_on >= 0:  # No one factor turns the sign.
        sides = [(side.effect, side.background) for side in (found.raises, found.lowers)]
    sizes = ", but ".join(f"{change(size)} with {spelled(setting)}" for size, setting in sides)
    return f"{found.factor}, {step}: {sizes}."


def _other_responses(analysis: Findings, room: Room) -> Iterator[Part]:
    if analysis.pareto:
        yield setting_tables.tradeoffs(analysis, room.width, room.rows + 2)
    for other in list(analysis.other_responses.values())[: room.factors]:
        yield f"{lead.headline(other, first=False)} {next(lead.mattering(other), '')}"
        if room.full:
            yield from lead.ends(other)
            yield effect_tables.importance(other)
            yield effect_tables.main_effects(other)
        yield from (Note(f"{other.response}: {n}") for n in other.notes if n not in analysis.notes)


def _method(analysis: Findings) -> Iterator[Part]:
    yield f"Every finding comes from one fit: {analysis.method}."
    if not is_bare(analysis):
        sd, source = analysis.noise_sd, analysis.noise_source
        yield f"The noise has a standard deviation of {sd:.3g}, judged from {source}."
    if not is_stepwise(analysis):
        yield (
            f"Each setting is predicted from the others to {analysis.held_out.rmse:.3g}, as a root "
            f"mean square. Guessing their mean gives {analysis.held_out.baseline_rmse:.3g}."
        )


def _finding(analysis: Findings, title: str, key: str, names: list[str], room: Room) -> str:
    """List what was found. "None" is a finding too, so it is not said of what was not looked at."""
    if key in analysis.not_estimated:
        return f"{title}: not estimated, since {analysis.not_estimated[key]}."
    return f"{title}: {first_few(names, room.factors) or 'none'}."
