"""The first lines of every display: enough to act on."""

from collections.abc import Iterator

from wwblab._text import counted, first_few
from wwblab.studies.factors import Setting
from wwblab.studies.inference.findings import Findings, Pick
from wwblab.studies.views import rounding
from wwblab.studies.views.effect_tables import SLIGHT, VAGUE, region
from wwblab.studies.views.rounding import (
    direction,
    is_bare,
    measured,
    shown,
    spelled,
    titled,
    worded,
)

_SETTING_CHARACTERS = 112
_LEAST_SHARE = 0.05


class Command(str):
    """A line to paste into a shell, which is never wrapped."""


def headline(analysis: Findings, first: bool = True) -> str:
    """Name a response and its direction. The flags for that speak only for the ``first``."""
    response, runs = analysis.schema.responses[0], counted(analysis.runs, "run")
    if analysis.distinct_runs < analysis.runs:
        runs += f" of {analysis.distinct_runs:,} settings"
    flags = "--minimize or --maximize" if first else "its name with :min or :max"
    source = response.direction_from and f", by {response.direction_from}"
    source = worded(analysis, source, f"; pass {flags}")
    return f"{titled(analysis)}: {direction(response)}{source}. {runs}."


def command_of(analysis: Findings, pick: Pick) -> str | None:
    """Return the command line of a setting, if the runs were made by ``wwb run``."""
    template = analysis.schema.template
    return template.line(analysis.schema.space.codes(pick.setting)) if template else None


def briefly(analysis: Findings, setting: Setting) -> str:
    """Spell a setting. Of many factors, name those that matter most."""
    parts = {name: spelled({name: level}) for name, level in setting.items()}
    if len(text := ", ".join(parts.values())) <= _SETTING_CHARACTERS:
        return text
    ranked = [parts[name] for name in analysis.importance | parts if name in parts]
    fitting = sum(len(first_few(ranked, n)) <= _SETTING_CHARACTERS for n in range(2, len(ranked)))
    return first_few(ranked, 1 + fitting, spell=str)


def _measured(analysis: Findings, end: str, pick: Pick, shifted: bool) -> str:
    """Spell one end of the measured settings. ``shifted``: the blocks may have decided it."""
    limits = " and ".join(analysis.requirements)
    title = f"{end} measured with {limits}" if limits else f"{end} measured"
    if analysis.blocks and shifted:
        title += f", allowing for {' and '.join(analysis.blocks)}"
    if not analysis.requirements_met:
        title = f"No run meets {limits}. The nearest"
    mean = f" (mean of {pick.runs:,})" if pick.runs > 1 else ""
    setting = briefly(analysis, analysis.schema.space.acting(pick.setting))
    return f"{title}: {measured(pick.value, pick.runs)}{mean} at {setting}"


def ends(analysis: Findings) -> Iterator[str]:
    """Name the best measured setting or, without a direction, the highest and the lowest."""
    pick, sign = analysis.best_measured, (-1) ** analysis.minimize
    if analysis.schema.responses[0].is_directed or not analysis.requirements_met:
        others = (row.measured or 0 for row in analysis.top if row.runs)
        yield _measured(analysis, "Best", pick, any(sign * (x - pick.value) > 0 for x in others))
    else:
        yield _measured(analysis, "Highest", pick, True)
        yield _measured(analysis, "Lowest", analysis._worst_measured, True)


def gained(analysis: Findings) -> Iterator[str]:
    """Say how to run the best measured setting, and what it gains."""
    pick = analysis.best_measured
    if command := command_of(analysis, pick):
        yield Command(command)
    own = next(row for row in analysis.top if row.setting == pick.setting)
    if (baseline := analysis.baseline) is None or (gain := own.against_baseline) is None:
        return
    text = rounding.with_interval(analysis, gain) + " in the logarithm" * analysis.log
    if own.setting == baseline.setting:
        text = "it is the baseline"
    elif analysis.schema.responses[0].is_time and min(own.estimate, baseline.estimate) > 0:
        slow, fast = sorted([baseline.estimate, own.estimate], reverse=True)
        digits = 2 if slow > 2 * fast else 3
        ratio = f"{float(f'{slow / fast:.{digits}g}'):g}\N{MULTIPLICATION SIGN}"
        text = f"{ratio} {'faster' if own.estimate == fast else 'slower'}, {text}"
    unsure = gain.estimate and not gain.clear and not is_bare(analysis)
    yield f"Against the baseline: {text}{', which could be noise' if unsure else ''}."


def mattering(analysis: Findings) -> Iterator[str]:
    """Name the factors that clearly matter with their best levels, after the likeliest one."""
    best, shares, space = analysis.best_levels, analysis.importance, analysis.schema.space
    sure = {n for n, x in best.items() if x.gain.clear or (is_bare(analysis) and x.gain.estimate)}
    clear = [name for name, share in shares.items() if share.low >= _LEAST_SHARE or name in sure]
    clear = [name for name in clear if shares[name].estimate >= _LEAST_SHARE] or clear
    likeliest = [name for name in shares if shares[name].estimate][:1]
    for place, name in enumerate(dict.fromkeys([*likeliest, *clear])):
        text = "Then" if place else "Matters most" if name in clear else "May matter most"
        text += f" ({shares[name].estimate:.0%}): {name}"
        if name in best and best[name].level == best[name].worst:
            others = worded(analysis, "better levels", "levels that give more")
            text += f"={shown(best[name].level)}, since {others} fail or miss a requirement"
        elif name in best and name in clear and name not in sure:
            text += ", though none of its levels is clearly "
            text += worded(analysis, "best on average", "highest on average")
        elif (levels := region(analysis, name)) not in VAGUE:
            gain = rounding.rounded(analysis, [best[name].gain])[0][0]
            verbs = ("beats", "comes out higher than")
            verbs = verbs if name in sure else ("may beat", "may come out higher than")
            text += f"={levels} {worded(analysis, *verbs)} {shown(best[name].worst)} by {gain}"
            text += " in the logarithm" * analysis.log
            if name in {*space.inactive_unless, *(found.factor for found in analysis.reversals)}:
                text += " on average"
        yield text + "."


def failed(analysis: Findings) -> Iterator[str]:
    """Count the failures, and say where they lie."""
    if not analysis.failures:
        return
    any_factor = next(iter(analysis.failures.values()))
    count, runs = sum(row.failed for row in any_factor), sum(row.runs for row in any_factor)
    rows = [(n, row) for n, own in analysis.failures.items() for row in own if row.runs < runs]
    prone = sorted((x for x in rows if x[1].beyond_chance), key=lambda x: -x[1].failed / x[1].runs)
    where = first_few([f"{n}={shown(r.level)} ({r.failed} of {r.runs})" for n, r in prone], 2)
    if where:
        where = f", {'all' if prone[0][1].failed == count else 'most often'} at {where}"
    elif shared := {name: row.level for name, row in rows if row.failed == count}:
        levels = first_few([spelled({name: level}) for name, level in shared.items()], 4)
        where = f", {'all ' * (count > 1)}at {levels}"
    yield f"Failed: {count:,} of {runs:,} runs{where}."


def next_run(analysis: Findings) -> Iterator[str]:
    """Name the best predicted setting, if it is new and promises something."""
    best, space = analysis.best_measured.setting, analysis.schema.space
    rows = analysis.top[0], next(row for row in analysis.top if row.setting == best)
    new, known = rounding.rounded(analysis, [(row.estimate, row.low, row.high) for row in rows])
    kept = space.acting(best).items()
    changes = dict(x for x in space.acting(rows[0].setting).items() if x not in kept)
    gain = abs(rows[0].estimate - rows[1].estimate) > SLIGHT * (rows[1].high - rows[1].low)
    if not rows[0].runs and gain and new[0] != known[0] and set(changes) - set(analysis.inactive):
        means = f"estimated mean {new[0]}, against {known[0]}"
        yield f"Try next: the best with {briefly(analysis, changes)} ({means})."


def lead(analysis: Findings, factors: int) -> list[str]:
    """Return the lines, with at most so many factors. The verdict is the last."""
    important = list(mattering(analysis))[:factors]
    advice = next_run(analysis) if analysis.schema.responses[0].is_directed else ()
    best, *lowest = ends(analysis)
    lines = best, *gained(analysis), *lowest, *important, *failed(analysis), *advice
    return [*lines, analysis.verdict]
