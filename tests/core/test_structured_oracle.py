"""The structured model, stated slowly and obviously, against both backends and the posterior."""

import numpy as np
import pytest
from scipy.stats import t as student

import wwbcore
from wwbcore._backends import backend as kernels
from wwbcore._methods.structured.particles import DOUBT, Measurements, Particles
from wwbcore._methods.structured.priors import LEVELS, OFFSETS, PER_FACTOR, SHARED, Kind
from wwbcore._methods.structured.settings import MAX_FACTORS, settings

D = 4
CUBE = np.arange(2**D)
MASKS = np.array([0, 15, 3, 5, 6, 9, 10, 12, 7])
REPEATED = np.array([*MASKS, 3, 3, 9])


def some_particles(count, seed=0):
    """Random particles, with enough noise that a dense inverse can be trusted."""
    size = SHARED + PER_FACTOR * MAX_FACTORS
    levels = np.random.default_rng(seed).integers(LEVELS, size=(count, size), dtype=np.int16)
    levels[:, Kind.NOISE] = LEVELS - 1 - levels[:, Kind.NOISE] // 4
    levels[::2, Kind.EMPTY_CELL] = LEVELS - 20
    return levels


def some_values(masks):
    """Values from 0 to 1 that start with a rise and need no rounding, so scaling leaves them be."""
    values = np.random.default_rng(1).integers(1, 256, len(masks)) / 256
    values[:2] = 0, 1
    return values


class Oracle:
    def __init__(self, levels, masks, values):
        def value(kind, factor=0):
            return settings(D).priors[kind, levels[kind + factor * PER_FACTOR]]

        sizes = [
            value(Kind.COUPLING)
            * max(1 + value(Kind.RELEVANCE, i) * value(Kind.SPREAD) / 64, 0) ** 64
            for i in range(D)
        ]
        given = wwbcore.masks_to_bits(CUBE, D)
        settled = given.astype(float)
        product, additive = np.ones((2**D, 2**D)), np.zeros((2**D, 2**D))
        for i, size in enumerate(sizes):
            for kind in (Kind.GATE, Kind.SECOND_GATE):
                if code := int(value(kind, i) * value(Kind.GATING)):
                    settled[given[:, (i + code // 4) % D] == code // 2 % 2, i] = code % 2
            settled[:, i] *= size > 0
            centre = value(Kind.CENTRE, i)
            code = 2 * (settled[:, i] - (centre if centre < np.inf else value(Kind.SHARED_CENTRE)))
            coupled = size**2 / (1 + size**2) * np.outer(code, code)
            product *= 1 + coupled
            additive += (1 + value(Kind.BOOST)) * size**2 * np.outer(code, code) - coupled
        total = settings(D).least_scale + (1 + value(Kind.BOOST)) * np.sum(np.square(sizes))
        same = (settled[:, None] == settled).all(axis=2)
        own = value(Kind.ROUGHNESS) + value(Kind.EMPTY_CELL) * ~settled.any(axis=1)
        self.kernel = product - 1 + additive + total * own * same
        self.below, self.above = OFFSETS[list(divmod(int(value(Kind.WARP)), len(OFFSETS)))]

        # Each repeat is a row of its own, on the warp's tangent at its mask's mean.
        means = np.array([values[masks == mask].mean() for mask in masks])
        self.slopes = self.slope(means)
        hidden = np.log((means + self.below) / (1 + self.above - means))
        self.hidden = hidden + self.slopes * (values - means)
        noise = total * value(Kind.NOISE) * np.eye(len(masks))
        self.inverse = np.linalg.inv(self.kernel[np.ix_(masks, masks)] + noise)
        self.level = self.inverse.sum(0) @ self.hidden / self.inverse.sum()
        self.squares = (self.hidden - self.level) @ self.inverse @ (self.hidden - self.level)
        self.masks = masks

    def slope(self, value):
        return 1 / (value + self.below) + 1 / (1 + self.above - value)

    def log_likelihood(self):
        density = np.linalg.slogdet(self.inverse)[1] - np.log(self.inverse.sum())
        density -= (len(self.masks) - 1) * np.log(self.squares)
        return density / 2 + np.log(self.slopes).sum() - np.log(self.slope(0) * self.slope(1)) / 2

    def quantile(self, share):
        cross, freedom = self.kernel[:, self.masks], len(self.masks) - 1
        mean = self.level + cross @ self.inverse @ (self.hidden - self.level)
        variance = np.diag(self.kernel - cross @ self.inverse @ cross.T)
        variance = variance + (1 - cross @ self.inverse.sum(0)) ** 2 / self.inverse.sum()
        variance *= 1 + DOUBT / freedom
        hidden = mean + student.ppf(share, freedom) * np.sqrt(variance * self.squares / freedom)
        return (1 + self.below + self.above) / (1 + np.exp(-hidden)) - self.below


@pytest.mark.parametrize("masks", [MASKS, REPEATED], ids=["distinct", "repeated"])
def test_likelihoods(build, masks):
    levels, values = some_particles(96), some_values(masks)
    found = kernels().structured_likelihoods(D, settings(D), masks, values, levels)
    expected = np.array([Oracle(each, masks, values).log_likelihood() for each in levels])
    # Merging repeats changes every likelihood by one constant.
    repeats = np.log(np.unique(masks, return_counts=True)[1]).sum() / 2
    np.testing.assert_allclose(found - repeats, expected, atol=1e-5)


def test_the_table_is_the_median_over_the_particles(build):
    values = some_values(REPEATED)
    levels = kernels().structured_particles(D, settings(D), REPEATED, values, 5)
    expected = np.median([Oracle(each, REPEATED, values).quantile(0.5) for each in levels], axis=0)
    np.testing.assert_allclose(
        wwbcore.posterior(REPEATED, values, D, rng=5).table, expected, atol=1e-6
    )
    unmeasured = np.setdiff1d(CUBE, REPEATED)
    fitted = wwbcore.fit(REPEATED, values, D, rng=5).table
    np.testing.assert_allclose(fitted[unmeasured], expected[unmeasured], atol=1e-6)


def test_draws_follow_each_particles_posterior():
    levels, values = some_particles(12), some_values(REPEATED)
    particles = Particles(levels, D, Measurements(REPEATED, values, settings(D).resolution))
    draws = particles.draw(CUBE, 4000, False, np.random.default_rng(0)).reshape(12, 4000, -1)
    for each, drawn in zip(levels, draws, strict=True):
        for share in (0.05, 0.5, 0.9):
            below = (drawn < Oracle(each, REPEATED, values).quantile(share)).mean(axis=0)
            np.testing.assert_allclose(below, share, atol=0.035)


@pytest.mark.parametrize(
    "masks", [[0, 15, 3, 5, 10, 12], [0, 15, 1, 3, 10, 14]], ids=["apart", "steering the gates"]
)
def test_the_sampler_finds_what_importance_sampling_finds(build, masks):
    masks, values = np.array(masks), np.array([0.0, 1.0, 0.06, 0.11, 0.7, 0.9])
    size = SHARED + PER_FACTOR * MAX_FACTORS
    prior = np.random.default_rng(0).integers(LEVELS, size=(80_000, size), dtype=np.int16)
    likelihoods = kernels().structured_likelihoods(D, settings(D), masks, values, prior)
    expected = np.average(prior, axis=0, weights=np.exp(likelihoods - likelihoods.max())) / LEVELS
    found = [kernels().structured_particles(D, settings(D), masks, values, s) for s in range(8)]
    used = SHARED + PER_FACTOR * D
    assert np.abs(expected[:used] - 0.5).max() > 0.2  # the data move the posterior
    np.testing.assert_allclose(np.mean(found, (0, 1))[:used] / LEVELS, expected[:used], atol=0.05)
