"""The tables whose rows are settings."""

from collections.abc import Collection, Mapping, Sequence
from itertools import product

from wwblab._pages import Column, Table, numbers, words
from wwblab._text import first_few
from wwblab.studies.factors import Level
from wwblab.studies.inference.best import TOP
from wwblab.studies.inference.findings import Findings
from wwblab.studies.views.rounding import Rounding, measured, shown, spelled, titled

Settings = Sequence[Mapping[str, Level]]

_MOST_LISTED = 12
_MOST_DIFFERENCES = 7
_FOR_DIFFERENCES = 40  # Characters.


def top(analysis: Findings, width: int, most: int = TOP) -> Table:
    """List the best settings, and the baseline under them, in about ``width`` characters."""
    rounding, best = Rounding(analysis), analysis.best_measured.setting
    places = [at for at, row in enumerate(analysis.top) if at < most or row.setting == best]
    rows, ranks = [analysis.top[at] for at in places], list[object](at + 1 for at in places)
    caption = f"The best settings for {titled(analysis)}, by their estimated means."
    if analysis.baseline:
        rows, ranks = [*rows, analysis.baseline], [*ranks, "baseline"]
    figures = [
        *rounding.columns("", "Estimate", [(row.estimate, row.low, row.high) for row in rows]),
        numbers("measured", "Measured", (row.measured for row in rows), measured),
        numbers("runs", "Runs", (row.runs for row in rows), "{:,}".format),
    ]
    if analysis.baseline:
        gains = [row.against_baseline for row in rows[:-1]]
        figures += rounding.effect_columns("Minus baseline", [*gains, None], "against_baseline_")
    for name, other in analysis.other_responses.items():
        key = _unused(name, ["rank", *(key for column in figures for key in column.data)])
        means = (row.others.get(name) for row in rows)
        figures.append(numbers(key, titled(other), means, measured))
    if analysis.other_responses:
        caption += " The other responses are measured means."
    table = Table(caption, [words("rank", "#", ranks), *figures])
    optional = ["against_baseline_low", "runs", "measured"]
    return _with_settings(table, [row.setting for row in rows], width, optional)


def tradeoffs(analysis: Findings, width: int, most: int | None = None) -> Table:
    """List the unbeaten settings. Past ``most``, keep some from one end to the other."""
    responses, count = [analysis, *analysis.other_responses.values()], len(analysis.pareto)
    goals = " and ".join(f"{'low' if r.minimize else 'high'} {titled(r)}" for r in responses)
    caption = f"The settings that no other beats for {goals}, by their measured means."
    places = list(range(count))
    if most is not None and count > most:
        places = [round(step * (count - 1) / (most - 1)) for step in range(most)]
        caption += f" These are {most} of {count:,}."
    rows = [analysis.pareto[place] for place in places]
    figures = []
    for each in responses:
        means = (row.values[each.response] for row in rows)
        figures.append(numbers(each.response, titled(each), means, measured))
    key = _unused("rank", [each.response for each in responses])
    table = Table(caption, [words(key, "#", (place + 1 for place in places)), *figures])
    return _with_settings(table, [row.setting for row in rows], width)


def direction(analysis: Findings) -> str:
    return f"{'lower' if analysis.minimize else 'higher'} is better"


def setting_columns(
    names: Sequence[str], settings: Settings, taken: Collection[str] = ()
) -> list[Column]:
    """Return a column for each factor. In the data, a name that is ``taken`` gets an underscore."""
    columns = []
    for name in names:
        key = _unused(name, {*taken, *names}) if name in taken else name
        cells = [shown(setting[name]) if name in setting else "" for setting in settings]
        columns.append(Column(name, cells, {key: [setting.get(name) for setting in settings]}))
    return columns


def _unused(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name


def _with_settings(
    table: Table, settings: Settings, width: int, optional: Sequence[str] = ()
) -> Table:
    """Put the settings after the first column, in as full a form as fits. The data stay whole.

    The ``optional`` columns are dropped first, one by one. Next, the levels that all rows share
    move to the caption. At last, each row names only its differences from the first.
    """
    (ranks, *figures), first = table.columns, settings[0] if settings else {}
    factors = setting_columns(list(first), settings, [k for c in table.columns for k in c.data])
    full = Table(table.caption, [ranks, *factors, *figures])
    figure_choices = [
        [column for column in figures if not set(column.data) & set(optional[:count])]
        for count in range(len(optional) + 1)
    ]
    factor_choices = [(factors, "")]
    shared = {c.heading: first[c.heading] for c in factors if len(set(c.cells)) == 1}
    if 0 < len(shared) <= _MOST_LISTED:
        varying = [column for column in factors if column.heading not in shared]
        factor_choices.append((varying, f" All have {spelled(shared)}."))
    for (columns, remark), kept in product(factor_choices, figure_choices):
        abridged = Table(table.caption + remark, [ranks, *columns, *kept], full.frame)
        if abridged.width <= width:
            return abridged

    changed = [[spelled({n: v}) for n, v in row.items() if v != first[n]] for row in settings]
    differences = Column(
        "Differs from the first", [first_few(c, _MOST_DIFFERENCES) for c in changed]
    )
    room = width - _FOR_DIFFERENCES
    fitting = (kept for kept in figure_choices if Table("", [ranks, *kept]).width <= room)
    remark = f" The first has {spelled(first)}."
    if len(first) > _MOST_LISTED:
        remark = " An export as CSV has the settings in full."
    kept = next(fitting, figure_choices[-1])
    return Table(table.caption + remark, [ranks, differences, *kept], full.frame)
