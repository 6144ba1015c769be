"""The notes of an analysis: what a reader must know before trusting its figures."""

from collections.abc import Collection, Iterator

from wwblab._text import counted, first_few
from wwblab.studies.factors import Floats
from wwblab.studies.inference.inquiry import Inquiry
from wwblab.studies.phrases import rows_named


def aliases(inquiry: Inquiry) -> list[list[str]]:
    """Name each group of terms that share a column of the design."""
    sets = inquiry.design.aliases if inquiry.design else {}
    groups = [inquiry.view.terms([term, *pairs]) for term, pairs in sets.items()]
    order = inquiry.view.terms([*sets, *(pair for pairs in sets.values() for pair in pairs)])
    tied = inquiry.view.terms([factor] for factor in inquiry.tied)
    return sorted(groups, key=lambda group: order.index(group[0])) + [tied] * bool(tied)


def _span(values: Floats) -> str:
    return " to ".join(dict.fromkeys(f"{end:.6g}" for end in (values.min(), values.max())))


def notes(inquiry: Inquiry, estimated: Collection[str], blurred: bool) -> Iterator[str]:
    """``estimated`` have an effect. If ``blurred``, a ratio is clear and its difference is not."""
    response, design, view = inquiry.response, inquiry.design, inquiry.view
    for outlier in inquiry.outliers:
        yield (
            f"An outlier in {'row' if inquiry.schema.source else 'run'} {outlier.row}: "
            f"{response.name} is {outlier.value:.6g}, where the other runs suggest about "
            f"{outlier.expected:.4g}. It is left out of every finding; check it or rerun it."
        )
    if len(blown := response.values[inquiry.diverged]):
        yield (
            f"Counted as failed, since {response.name} diverged to {_span(blown)}: "
            f"{rows_named(inquiry.schema.rows[inquiry.diverged].tolist())}."
        )
    if len(worst := inquiry.counted.responses[0].values[inquiry.censored]):
        end = "worst" if response.is_directed else "lowest"
        yield (
            f"The effects count {counted(len(worst), 'failed run')} as {_span(worst)}, the {end} "
            "value of the other runs or, if it is longer, the time after which a run was cut off."
        )
    if inquiry.schema.baseline and not len(inquiry.baseline):
        yield "The baseline has no value, so nothing is given against it."
    yield from inquiry.notes
    if inquiry.noise_unknown:
        yield (
            "Without repeats the noise was not estimated, so no interval is shown. Those in the "
            "JSON and in CSV files assume that the smaller differences are all noise."
        )
    if design and design.partly_aliased:
        yield (
            "Some interactions are partly aliased with other effects, as in a Plackett-Burman "
            "design. They are not estimated, and a large one would show in the main effects."
        )
    if inquiry.tied:
        yield (
            f"These runs do not separate {first_few(aliases(inquiry)[-1])}, as when exactly one of "
            "a group is on. Their effects are relative to each other."
        )
    hidden = view.terms(design.confounded if design else ())
    if design and (shifts := inquiry.sample.cells.shifts):
        block = inquiry.counted.blocks[shifts.whole_plots or 0].name
        if hidden:
            yield f"Not estimated, since they are confounded with {block}: {first_few(hidden, 30)}."
        if between := first_few(view.terms(design.between_blocks)):
            yield f"Set once for each {block}, so judged by the spread between blocks: {between}."
    if stuck := [name for name in view.source if name not in estimated and name not in hidden]:
        yield f"No two valid runs differ only in {first_few(stuck)}, so no effect is given."
    if unseen := view.lacking(inquiry.sample.runs):
        yield f"No run has a value at {first_few(unseen)}, so effects cover the other levels."
    if blurred:
        yield (
            f"The effects on {response.name} multiply more than they add, which widens the "
            "intervals of these differences. For ratios, analyse its logarithm, as --log does."
        )
    if response.log:
        yield (
            f"Effects are of the natural logarithm of {response.name}: +0.1 multiplies it by "
            "1.105. The values of settings are geometric means, in its own units."
        )
