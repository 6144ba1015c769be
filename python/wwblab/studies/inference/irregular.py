"""Average effects of runs in any design.

A model shrinks effects, and its own intervals are too narrow where it takes noise for structure.
So a regression gives each effect and its interval, and the model adds only what the regression
cannot see: the part of its surface that lies outside the regression's terms.
"""

from dataclasses import replace
from itertools import compress

import numpy as np

from wwbcore._internal import ContrastVariance, LinearModel, Regression
from wwblab._text import first_few
from wwblab.studies.factors import Floats
from wwblab.studies.inference import noise as noises
from wwblab.studies.inference.backgrounds import Averager
from wwblab.studies.inference.estimates import (
    LEVEL,
    Estimates,
    Measure,
    Noise,
    Term,
    main_terms,
    pair_terms,
    t_quantile,
)
from wwblab.studies.inference.model import Surface, standard_error
from wwblab.studies.inference.sample import Sample

# With fewer degrees of freedom than this, a regression's intervals say next to nothing.
LEAST_DOF = 3
_UNPROVEN = 0.1
_FEW_SPARE_RUNS = 16
_MISSED_SHARE = 0.4
_MOST_VALUES = 2**23


def irregular_estimates(sample: Sample, surface: Surface, names: list[str]) -> Estimates:
    """Estimate average effects, without conditional ones."""
    fit, levels = sample.regression, sample.space.levels
    seen = [
        np.bincount(column, minlength=count) > 0
        for column, count in zip(sample.runs.T, levels, strict=True)
    ]
    wanted = [
        term
        for term in main_terms(levels) + pair_terms(levels, fit.coding.pairs)
        if all(seen[factor][[0, level]].all() for factor, level in term)
    ]
    if fit.dof < LEAST_DOF and surface.uncertain and not surface.is_regression:
        noise = noises.from_repeats(sample) or Noise(surface.noise, surface.dof, "the model")
        return Estimates(surface.method, _from_model(sample, surface, wanted), [], noise)
    averager, noise = Averager(sample.space), regression_noise(sample, fit)
    fitted = [term for term in wanted if len(term) == 1 or _pair(term) in fit.coding.pairs]
    terms, contrasts = _contrasts(averager, fit.coding, fitted)
    variance_parts, determined = fit.contrast_variance(contrasts), fit.determines(contrasts)
    effects = dict(zip(terms, measures_of(sample, fit, noise, contrasts), strict=True))
    tied = [term for term, known in zip(terms, determined, strict=True) if not known]
    # Those that only an interaction in unmeasured combinations leaves open are the model's to say.
    for term in tied:
        if len(term) == 2:
            del effects[term]
    group = _inseparable(fit, averager, [term for term in tied if len(term) == 1])
    if not surface.is_regression:
        effects |= _corrected(effects, sample, surface)
    effects |= _from_model(sample, surface, [t for t in tied if len(t) == 1 and t not in group])
    others = [term for term in wanted if term not in set(fitted)]
    added, confounded = _one_at_a_time(sample, averager, noise, others)
    effects |= added
    notes = []
    if group:
        mixed = first_few(list(dict.fromkeys(names[term[0][0]] for term in group)))
        notes.append(
            f"These runs do not separate {mixed}, as when exactly one of a group is on. "
            "Their effects are relative to each other."
        )
    return Estimates(
        surface.method,
        {term: effects[term] for term in wanted if term in effects},
        [],
        noise,
        aliases=[group] if group else [],
        between_blocks=[t for t, part in zip(terms, variance_parts.between, strict=True) if part],
        confounded=confounded,
        notes=notes,
    )


def regression_noise(sample: Sample, fit: Regression) -> Noise:
    """Return the noise behind a regression's intervals: what it lacks, as well as pure error."""
    if fit.dof:
        residual = replace(noises.from_residuals(sample, fit), source="the residuals")
        return noises.pooled(sample, residual) or residual
    spread = np.var(sample.unshifted.means, ddof=1) * noises.repeats_in_unit(sample)
    return Noise(float(spread**0.5), 1, "the spread of all runs")


def measures_of(sample: Sample, fit: Regression, noise: Noise, contrasts: Floats) -> list[Measure]:
    return _in_units(sample, noise).measures(
        contrasts @ fit.coefficients, fit.contrast_variance(contrasts), fit.shifts
    )


def _in_units(sample: Sample, noise: Noise) -> Noise:
    return replace(noise, sd=noise.sd / noises.repeats_in_unit(sample) ** 0.5)


def _pair(term: Term) -> tuple[int, int]:
    return term[0][0], term[1][0]


def _contrasts(
    averager: Averager, coding: LinearModel, terms: list[Term]
) -> tuple[list[Term], Floats]:
    """Return the terms that have a valid background, and their contrasts."""
    found = {term: row for term in terms if (row := averager.contrast(coding, term)) is not None}
    return list(found), np.reshape(list(found.values()), (-1, coding.width))


def _corrected(
    effects: dict[Term, Measure], sample: Sample, surface: Surface
) -> dict[Term, Measure]:
    """Add the model's view of what the regression leaves out.

    That is at most a fraction of a standard error, and up to the whole margin as the model shows
    that it predicts left-out runs better than the regression's noise would allow.
    """
    fit = sample.regression
    missed = surface.squared_miss(sample)
    proven = float(np.clip(2 * (1 - missed / fit.variance), 0, 1)) if fit.variance else 0.0
    runs, count = np.vstack([surface.steps.runs, fit.data.runs]), len(surface.steps.runs)
    # Column 0 is the model's estimate, and the others are draws of its error.
    estimates = np.append(surface.values, surface.predict(fit.data.runs))
    surfaces = np.column_stack([estimates, surface.error_draws_at(runs, estimates, own=True)])
    coefficients = fit.solve(surfaces[count:])[0]
    beyond = surfaces[:count] - fit.predict(surface.steps.runs, coefficients)
    # With few runs to spare, a regression may fit them by chance, which left-out runs show.
    stretch = 1.0
    if fit.dof < _FEW_SPARE_RUNS and fit.variance > sample.resolution**2:
        stretch = max(1.0, (_MISSED_SHARE * missed / fit.variance) ** 0.5)
    corrected = {}
    for term, effect in effects.items():
        if (shifts := surface.average(term, beyond)) is not None:
            most = max(_UNPROVEN * effect.error, proven * effect.margin() if proven else 0.0)
            taken = float(np.clip(shifts[0], -most, most))
            # The interval holds at least what the model thinks that the regression may miss.
            unseen = np.quantile(np.abs(shifts[0] - taken + shifts[1:]), LEVEL)
            error = max(stretch * effect.error, float(unseen / t_quantile(effect.dof)))
            corrected[term] = Measure(effect.estimate + taken, error, effect.dof)
    return corrected


def _one_at_a_time(
    sample: Sample, averager: Averager, noise: Noise, terms: list[Term]
) -> tuple[dict[Term, Measure], list[Term]]:
    """Estimate each pair that is not in the regression, as if it alone were added.

    Also return those that blocks are confounded with. A pair with more than two levels in a factor
    adds only the column of the levels that it compares.
    """
    fit = sample.regression
    data, found, confounded = fit.data, {}, []
    for term in terms:
        if _ruled(sample, term):
            wider = fit.with_pair(_pair(term))
            _, contrasts = _contrasts(averager, wider.coding, [term])
            if len(contrasts) and wider.determines(contrasts).all():
                [found[term]] = measures_of(sample, wider, noise, contrasts)
    terms = [term for term in terms if not _ruled(sample, term)]
    step = max(_MOST_VALUES // len(data.runs), 1)
    for start in range(0, len(terms) if fit.dof else 0, step):
        part = terms[start : start + step]
        columns = np.transpose([_column(data.runs, term) for term in part])
        _, offsets, left = fit.solve(columns)
        norms = data.weights @ left**2
        slopes = (data.weights * fit.residuals) @ left / np.maximum(norms, 1e-300)
        for term, norm, slope, moved in zip(
            part, norms, slopes, np.abs(offsets).max(axis=0), strict=True
        ):
            if norm <= 1e-8 * data.weights.sum():
                if moved > 1e-6:
                    confounded.append(term)
            elif not sample.space.forbidden or averager.contrast(fit.coding, term) is not None:
                variance_parts = ContrastVariance(np.array([16 / norm]), np.zeros(1))
                [found[term]] = _in_units(sample, noise).measures(
                    np.array([4 * slope]), variance_parts, None
                )
    return found, confounded


def _ruled(sample: Sample, term: Term) -> bool:
    """Tell whether a rule switches one of a pair off, so that a plain product is not its column."""
    return any(rule.factor in _pair(term) for rule in sample.space.rules)


def _column(runs: np.ndarray, term: Term) -> Floats:
    (first, one), (second, other) = term
    return np.asarray(_side(runs[:, first], one) * _side(runs[:, second], other))


def _side(codes: np.ndarray, level: int) -> Floats:
    return np.where(codes == level, 1.0, np.where(codes == 0, -1.0, 0.0))


def _from_model(sample: Sample, surface: Surface, terms: list[Term]) -> dict[Term, Measure]:
    """Read effects off the model's draws, where a regression cannot give them."""
    # A model takes passes and fails that agree by chance for exact values.
    effects, least = {}, 2 * noises.least_variance(sample, 0) / len(sample.runs)
    for term in terms:
        if (size := surface.average(term, surface.values)) is not None:
            error = float(standard_error(surface.average(term, surface.error_draws)))
            error = max(error, 2 ** len(term) * least**0.5)
            effects[term] = Measure(float(size), error, surface.dof)
    return effects


def _inseparable(fit: Regression, averager: Averager, terms: list[Term]) -> list[Term]:
    """Keep the main terms that the runs cannot give even if nothing interacts."""
    if not terms:
        return []
    plain = Regression(LinearModel(fit.coding.space), fit.data)
    terms, contrasts = _contrasts(averager, plain.coding, terms)
    return list(compress(terms, ~plain.determines(contrasts)))
