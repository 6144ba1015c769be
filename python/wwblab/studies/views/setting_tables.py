"""The tables whose rows are settings."""

from collections.abc import Collection, Sequence

from wwblab._pages import Column, Table, numbers, words
from wwblab._text import first_few
from wwblab.studies.inference.findings import TOP, Findings
from wwblab.studies.phrases import unused
from wwblab.studies.space import NamedSpace
from wwblab.studies.views.rounding import columns, measured, shown, spelled, titled, worded

_IN_PRINT = 105  # A paper's line has about so many characters of the smallest type that we use.
_MOST_LISTED = 12


def top(analysis: Findings, width: int = _IN_PRINT, most: int = TOP) -> Table:
    """List the best settings, and the baseline under them, in about ``width`` characters."""
    best = analysis.best_measured.setting
    places = [at for at, row in enumerate(analysis.top) if at < most or row.setting == best]
    rows, ranks = [analysis.top[at] for at in places], list[object](at + 1 for at in places)
    kind = worded(analysis, "best settings for", "settings with the highest")
    caption = f"The {kind} {titled(analysis)}, by their estimated means."
    if analysis.baseline:
        rows, ranks = [*rows, analysis.baseline], [*ranks, "baseline"]
    figures = columns(analysis, "Estimate", [(row.estimate, row.low, row.high) for row in rows])
    figures.append(numbers("measured", "Measured", (row.measured for row in rows), measured))
    figures += (optional := [numbers("runs", "Runs", (row.runs for row in rows), "{:,}".format)])
    if analysis.baseline:
        gains = [*(row.against_baseline for row in rows[:-1]), None]
        figures += (own := columns(analysis, "Minus baseline", gains, "against_baseline_"))
        optional += own[1:]
    for name, other in analysis.other_responses.items():
        key = unused(name, ["rank", *(key for column in figures for key in column.data)])
        means = (row.others.get(name) for row in rows)
        figures.append(numbers(key, titled(other), means, measured))
    if analysis.other_responses:
        caption += " The other responses are measured means."
    table = Table(caption, [words("rank", "#", ranks), *figures])
    return _with_settings(table, analysis.schema.space, rows, width, optional)


def tradeoffs(analysis: Findings, width: int = _IN_PRINT, most: int | None = None) -> Table:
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
    key = unused("rank", [each.response for each in responses])
    table = Table(caption, [words(key, "#", (place + 1 for place in places)), *figures])
    return _with_settings(table, analysis.schema.space, rows, width)


def setting_columns(space: NamedSpace, settings: Sequence, taken: Collection = ()) -> list[Column]:
    """Return a column for each factor. In the data, a name that is ``taken`` gets an underscore."""
    used, found = [space.acting(setting) for setting in settings], []
    for name in space.names:
        key = unused(name, {*taken, *space.names}) if name in taken else name
        cells = [shown(row[name]) if name in row else "" for row in used]
        found.append(Column(name, cells, {key: [row[name] for row in settings]}))
    return found


def _with_settings(
    table: Table, space: NamedSpace, rows: Sequence, width: int, optional: Sequence[Column] = ()
) -> Table:
    """Put the settings after the first column, in as full a form as fits. The data stay whole.

    First the levels that all rows share move to the caption, and ``optional`` figures give way. At
    last, each row names only its differences from the first.
    """
    (ranks, *figures), settings = table.columns, [row.setting for row in rows]
    factors = setting_columns(space, settings, [k for c in table.columns for k in c.data])
    if (full := Table(table.caption, [ranks, *factors, *figures])).width <= width or not rows:
        return full
    first, *_ = settings = [space.acting(setting) for setting in settings]
    varying = [column for column in factors if len(set(column.cells)) > 1]
    if Table("", [ranks, *varying, *figures]).width > width:
        figures = [column for column in figures if column not in optional]
    named, who = (
        {n: v for n, v in first.items() if factors[space.index(n)] not in varying},
        "All have",
    )
    if Table("", [ranks, *varying, *figures]).width > width:
        changed = [
            [spelled(dict([x])) for x in row.items() if x not in first.items()] for row in settings
        ]
        varying = [Column("Differs from the first", [first_few(own, 7) for own in changed])]
        named, who = first, "The first has"
    remark = f" {who} {spelled(named)}." if named else ""
    remark = remark if len(named) <= _MOST_LISTED else " An export as CSV has the whole settings."
    return Table(table.caption + remark, [ranks, *varying, *figures], full.frame)
