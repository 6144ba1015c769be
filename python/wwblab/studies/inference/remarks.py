"""The notes of an analysis: what a reader must know before trusting its figures."""

from collections.abc import Collection, Iterable, Iterator

from wwblab._text import counted, first_few
from wwblab.studies.inference.backgrounds import Term
from wwblab.studies.inference.designs import FRACTION, STEPWISE
from wwblab.studies.inference.inquiry import Inquiry


def spelled(inquiry: Inquiry, terms: Iterable[Term]) -> list[str]:
    """Name terms as ``A`` or ``A:B``, main effects first."""
    names = sorted(
        map(inquiry.view.spelled, terms), key=lambda n: (len(n), *map(inquiry.view.whole.index, n))
    )
    return [":".join(term) for term in names]


def remarks(inquiry: Inquiry, estimated: Collection[str]) -> Iterator[str]:
    """``estimated`` are the factors that have an effect."""
    response, design, view = inquiry.response, inquiry.design, inquiry.view
    for outlier in inquiry.outliers:
        yield (
            f"An outlier in {'row' if inquiry.schema.source else 'run'} {outlier.row}: "
            f"{response.name} is {outlier.value:.6g}, where the other runs suggest about "
            f"{outlier.expected:.4g}. It is left out of every finding; check it or rerun it."
        )
    if count := int(inquiry.censored.sum()):
        worst = inquiry.counted.responses[0].values[inquiry.censored][0]
        yield (
            f"In the effects, {counted(count, 'failed run')} count as {worst:.6g}, the worst value "
            "that was measured, since those that finished would flatter their settings."
        )
    yield from inquiry.notes
    if inquiry.method == STEPWISE and inquiry.model.noise.source != "repeats":
        yield (
            "No run was repeated, so the noise was not estimated. The intervals only show what "
            "would follow if the smaller differences were all noise."
        )
    pairs = len(inquiry.varied) * (len(inquiry.varied) - 1) // 2
    if (
        design
        and design.name == FRACTION
        and len(design.coding.pairs) + len(design.aliases) + len(design.confounded) < pairs
    ):
        yield (
            "Some interactions are partly aliased with other effects, as in a Plackett-Burman "
            "design. They are not estimated, and a large one would show in the main effects."
        )
    for group in view.aliases:
        yield (
            f"Aliased factors: {' and '.join(group)} only ever change together, so their effects "
            "cannot be told apart."
        )
    if inquiry.tied:
        yield (
            f"These runs do not separate {first_few(view.spelled(inquiry.tied))}, as when exactly "
            "one of a group is on. Their effects are relative to each other."
        )
    hidden = spelled(inquiry, design.confounded if design else ())
    if design and (hidden or design.between_blocks):
        shifts = inquiry.sample.cells.shifts
        block = inquiry.counted.blocks[(shifts and shifts.whole_plots) or 0].name
        if hidden:
            yield f"Not estimated, since they are confounded with {block}: {first_few(hidden, 30)}."
        else:
            names = first_few(spelled(inquiry, design.between_blocks))
            yield (
                f"Constant within each {block}, or partly confounded with it, so judged against "
                f"the spread between its blocks: {names}."
            )
    if stuck := [name for name in view.source if name not in estimated and name not in hidden]:
        yield f"No two valid runs differ only in {first_few(stuck)}, so no effect is given."
    if unseen := inquiry.unseen_levels:
        yield f"No run has a value at {first_few(unseen)}, so effects cover the other levels."
    if response.log:
        yield (
            f"Effects are of the natural logarithm of {response.name}: +0.1 multiplies it by "
            "1.105. The values of settings are geometric means, in its own units."
        )
