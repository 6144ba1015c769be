"""The first lines of every display: enough to act on."""

from collections.abc import Iterator

from wwblab._text import counted, first_few
from wwblab.studies.factors import Setting
from wwblab.studies.inference.findings import Findings, Pick
from wwblab.studies.views import rounding
from wwblab.studies.views.effect_tables import region
from wwblab.studies.views.rounding import direction, measured, shown, spelled, titled

_SETTING_CHARACTERS = 112
_LEAST_SHARE = 0.05
_LEAST_GAIN = 0.003  # As a share of the values' standard deviation.


class Command(str):
    """A line to paste into a shell, which is never wrapped."""


def headline(analysis: Findings) -> str:
    source = analysis.schema.responses[0].direction_from
    runs = counted(analysis.runs, "run")
    if analysis.distinct_runs < analysis.runs:
        runs += f" of {analysis.distinct_runs:,} settings"
    return f"{titled(analysis)}: {direction(analysis)}{source and ', by ' + source}. {runs}."


def command_of(analysis: Findings, pick: Pick) -> str | None:
    """Return the command line of a setting, if the runs were made by ``wwb run``."""
    template = analysis.schema.template
    return template.line(analysis.schema.space.codes(pick.setting)) if template else None


def briefly(analysis: Findings, setting: Setting) -> str:
    """Spell the factors that act in a setting. Of many, name those that matter most."""
    space = analysis.schema.space
    idle = {
        name
        for name, needs in space.inactive_unless.items()
        for guard, own in needs.items()
        if guard in setting and setting[guard] not in (own if isinstance(own, list) else [own])
    }
    parts = {
        n: spelled({n: v}) for n, v in setting.items() if n in analysis.levels and n not in idle
    }
    if len(text := ", ".join(parts.values())) <= _SETTING_CHARACTERS:
        return text
    ranked = [
        parts[name] for name in dict.fromkeys([*analysis.importance, *parts]) if name in parts
    ]
    fitting = sum(len(first_few(ranked, n)) <= _SETTING_CHARACTERS for n in range(2, len(ranked)))
    return first_few(ranked, 1 + fitting, spell=str)


def best(analysis: Findings) -> Iterator[str]:
    """Say which measured setting is best, how to run it, and what it gains."""
    pick, limits = analysis.best_measured, " and ".join(analysis.requirements)
    title = f"Best measured with {limits}" if limits else "Best measured"
    if not analysis.requirements_met:
        title = f"No run meets {limits}. The nearest"
    mean = f" (mean of {pick.runs:,})" if pick.runs > 1 else ""
    yield f"{title}: {measured(pick.value, pick.runs)}{mean} at {briefly(analysis, pick.setting)}"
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
    unsure = ", which could be noise" if gain.estimate and not gain.clear else ""
    yield f"Against the baseline: {text}{unsure}."


def mattering(analysis: Findings) -> Iterator[str]:
    """Name the factors that clearly matter with their best levels, or else the likeliest one."""
    best, shares = analysis.best_levels, analysis.importance
    clear = [
        n for n, x in shares.items() if x.low >= _LEAST_SHARE or (n in best and best[n].gain.clear)
    ]
    clear = [name for name in clear if shares[name].estimate >= _LEAST_SHARE] or clear
    for place, name in enumerate(clear or [name for name in shares if shares[name].estimate][:1]):
        text = "Then" if place else "Matters most" if clear else "May matter most"
        text += f" ({shares[name].estimate:.0%}): {name}"
        if name in best and clear and not best[name].gain.clear:
            text += ", though none of its levels is clearly best on average"
        elif name in best and (gain := best[name].gain).estimate:
            text += f"={region(analysis, name)} {'beats' if gain.clear else 'may beat'} "
            text += f"{shown(best[name].worst)} by {rounding.rounded(analysis, [gain])[0][0]}"
            text += " in the logarithm" * analysis.log
            if name in {found.factor for found in analysis.reversals}:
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
        where = f", most often at {where}"
    elif shared := {name: row.level for name, row in rows if row.failed == count}:
        levels = first_few([spelled({name: level}) for name, level in shared.items()], 4)
        where = f", {'all ' * (count > 1)}at {levels}"
    yield f"Failed: {count:,} of {runs:,} runs{where}."


def next_run(analysis: Findings) -> Iterator[str]:
    """Name the best predicted setting, if it is new and promises something."""
    pick, row = analysis.best_predicted, analysis.top[0]
    known = next(x for x in analysis.top if x.setting == analysis.best_measured.setting)
    spread = analysis.held_out.baseline_rmse * (known.estimate if analysis.log else 1)
    if not pick.runs and abs(row.estimate - known.estimate) > _LEAST_GAIN * spread:
        changes = {n: v for n, v in pick.setting.items() if v != analysis.best_measured.setting[n]}
        figures = rounding.rounded(analysis, [(x.estimate, x.low, x.high) for x in (row, known)])
        means = f"estimated mean {figures[0][0]}, against {figures[1][0]}"
        yield f"Try next: the best with {briefly(analysis, changes)} ({means})."


def lead(analysis: Findings, factors: int) -> list[str]:
    """Return the lines, with at most so many factors. The verdict is the last."""
    important = list(mattering(analysis))[:factors]
    return [*best(analysis), *important, *failed(analysis), *next_run(analysis), analysis.verdict]
