"""Both backends against the structured model written out, one particle at a time."""

import numpy as np
import pytest
from scipy.interpolate import BSpline

from wwbcore import Evidence, Range, Space, _backends
from wwbcore._models.structured import priors
from wwbcore._models.structured.observations import LAST_PLACE, as_codes, observations_of
from wwbcore._models.structured.priors import FactorSlot, SharedSlot
from wwbcore._models.structured.settings import GROUP, settings

SPACES = {
    "switches": Space([2] * 5),
    "mixed": Space([2, [1, 50, 2, 7], 3, 2]),
    "ranges": Space([Range(0, 1), 3, Range(1, 1e3, log=True), Range(2, 5, integer=True)]),
}
NO_SCORES = np.empty(0, np.float32)


class Oracle:
    def __init__(self, space, particle, seen):
        chosen, self.space = settings(space, 1), space
        self.levels, self.splines = chosen.levels, chosen.splines
        self.places = np.split(chosen.places, np.cumsum(chosen.levels))
        value = chosen.priors[np.arange(len(particle)), particle % priors.QUANTILES].astype(float)
        self.shared = {slot.name: value[slot] for slot in SharedSlot}
        self.own = value[len(SharedSlot) :].reshape(space.n_factors, -1)
        self.gates = particle[len(SharedSlot) :].reshape(space.n_factors, -1)[:, 1:3]
        relevance = self.own[:, FactorSlot.RELEVANCE] * self.shared["SPREAD"]
        self.sizes = self.shared["COUPLING"] * np.exp(relevance)
        self.total = chosen.least_scale + (1 + self.shared["BOOST"]) * np.sum(self.sizes**2)

        # Every observation keeps its own row: repeats are not merged.
        self.runs, (y, weights, _, _, self.blocks) = seen[0], seen[1].T
        below, above = self.shared["FLOOR"], self.shared["CEILING"]
        self.warp = lambda y: np.log((y + below) / (1 + above - y))
        self.slope = lambda y: 1 / (y + below) + 1 / (1 + above - y)
        self.unwarp = lambda t: (1 + below + above) / (1 + np.exp(-t)) - below
        stretch = (self.slope(y) / (self.warp(1) - self.warp(0))) ** 2
        plain = self.shared["PLAIN_NOISE"] * stretch / (1 + chosen.plain_limit * stretch)
        errors = self.total * (self.shared["NOISE"] + plain) / weights
        shifts = (self.blocks[:, None] == self.blocks) - 1 / (self.blocks.max() + 1)
        matrix = (
            self.kernel(self.runs, self.runs) + self.total * self.shared["BLOCK_SHIFT"] * shifts
        )
        jitter = chosen.jitter * np.sqrt(len(y) * (space.n_factors + 6)) * (1 + np.diag(matrix))
        self.matrix, self.y = matrix + np.diag(errors + jitter), y

    def table(self, factor):
        count, own = self.levels[factor], self.own[factor]
        if count == 2:
            centre = own[FactorSlot.CENTRE]
            centred = np.arange(2) - (self.shared["SHARED_CENTRE"] if np.isinf(centre) else centre)
            return 4 * np.outer(centred, centred)

        def unit(table):
            return table / (np.trace(table) / count - table.mean())

        table = np.eye(count) * own[FactorSlot.OWN_PART]
        if self.space.ordered[factor]:
            places, bend = self.places[factor], own[FactorSlot.BEND]
            places = places**bend if bend > 0 else 1 - (1 - places) ** -bend
            r = np.sqrt(5) * abs(places[:, None] - places) / own[FactorSlot.LENGTH]
            table += (1 - own[FactorSlot.OWN_PART]) * unit((1 + r + r**2 / 3) * np.exp(-r))
        table += (
            np.diag(np.arange(count) == own[FactorSlot.ODD_LEVEL]) * own[FactorSlot.ODD_VARIANCE]
        )
        pull = own[FactorSlot.CENTRE]
        less = (
            np.eye(count)
            - (1 - pull) / count
            - pull * np.eye(count)[int(own[FactorSlot.CENTRE_LEVEL])]
        )
        return less @ unit(table) @ less.T

    def weights(self, factor, codes):
        """Return each run's weight on each level or coefficient. At rest, it has none."""
        count = self.levels[factor]
        if not self.splines[factor]:
            return 1.0 * (codes[:, None] == np.arange(count))
        knots = np.r_[0, 0, np.linspace(0, LAST_PLACE, count - 1), LAST_PLACE, LAST_PLACE]
        return BSpline.design_matrix(codes.clip(0), knots, 2).toarray() * (codes >= 0)[:, None]

    def settle(self, runs):
        every = [(f, level) for f, count in enumerate(self.levels) for level in range(count)]
        settled = runs.astype(np.int64)
        for (factor, _), gate in np.ndenumerate(self.gates):
            if gate and self.shared["GATING"]:
                (guard, level), count = every[gate // 2 - 1], self.levels[factor]
                closed = (runs[:, guard] == level) & (not self.splines[guard])
                settled[closed, factor] = gate % 2 if count == 2 else -1
        return np.where(self.sizes > 0, settled, 0)

    def kernel(self, left, right):
        left, right = self.settle(left), self.settle(right)
        u = np.array(
            [
                self.weights(f, left[:, f]) @ self.table(f) @ self.weights(f, right[:, f]).T
                for f in range(left.shape[1])
            ]
        )
        squares = self.sizes[:, None, None] ** 2
        w = squares / (1 + squares)
        smooth = (
            np.prod(1 + w * u, 0) - 1 + np.sum(((1 + self.shared["BOOST"]) * squares - w) * u, 0)
        )
        own = self.shared["ROUGHNESS"] + self.shared["EMPTY_CELL"] * ~left.any(
            axis=1, keepdims=True
        )
        return smooth + self.total * own * (left[:, None] == right).all(axis=2)

    def krige(self, cross, kept=slice(None)):
        """Return the latent means, and what kriging takes off the prior covariance."""
        bordered = np.pad(self.matrix[kept][:, kept], (0, 1), constant_values=1)
        bordered[-1, -1] = 0
        cross = np.pad(cross[:, kept], ((0, 0), (0, 1)), constant_values=1)
        weights = np.linalg.solve(bordered, cross.T).T
        return weights[:, :-1] @ self.warp(self.y[kept]), weights @ cross.T

    def squares_and_precision(self):
        inverse, latent = np.linalg.inv(self.matrix), self.warp(self.y)
        centred = latent - inverse.sum(0) @ latent / inverse.sum()
        return centred @ inverse @ centred, inverse.sum()

    def likelihood(self):
        squares, precision = self.squares_and_precision()
        slopes = np.log(self.slope(self.y)).sum() - np.log(self.slope(0) * self.slope(1)) / 2
        cost = np.linalg.slogdet(self.matrix)[1] + (len(self.y) - 1) * np.log(squares)
        return slopes - (cost + np.log(precision)) / 2

    def posterior(self, runs):
        mean, explained = self.krige(self.kernel(runs, self.runs))
        variance = self.squares_and_precision()[0] / (len(self.y) - 1)
        return mean, variance * (self.kernel(runs, runs) - explained)


def coded(space, runs, values, **known):
    evidence = Evidence.of(space, runs, values, **known)
    return as_codes(space, evidence.runs), observations_of(evidence)


def conditioned(space, repeats=0, blocks=None, noise_quantile=200):
    """A group of particles from the prior, with enough noise for single precision to be close."""
    random = np.random.default_rng(3)
    runs = space.sample(14, random)
    y = np.r_[0, 1, random.uniform(0.1, 0.9, 12)]
    runs, y = np.vstack([runs, runs[2:][:repeats]]), np.r_[y, y[2:][:repeats] + 1e-3]
    seen = coded(space, runs, y, blocks=blocks, counts=random.integers(1, 3, len(y)))
    kernels, chosen = _backends.backend, settings(space, 1)
    particles = kernels.StructuredSampler(chosen, 5).particles(False)[:1]
    particles[0, SharedSlot.NOISE] = chosen.priors[SharedSlot.NOISE].argsort()[noise_quantile:][
        :GROUP
    ]
    particles[0, SharedSlot.BLOCK_SHIFT] //= 2  # nor do the largest shifts leave it close
    oracles = [Oracle(space, particle, seen) for particle in particles[0].T]
    return kernels.StructuredMixture(chosen, *seen, particles), oracles


@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
@pytest.mark.parametrize(
    ("repeats", "blocks"),
    [(0, None), (3, None), (3, [0, 1] * 7 + [2] * 3)],
    ids=["plain", "repeats", "blocks"],
)
def test_likelihoods_and_estimates(backend, space, repeats, blocks):
    mixture, oracles = conditioned(space, repeats, blocks)
    found, expected = mixture.likelihoods(), np.array([oracle.likelihood() for oracle in oracles])
    np.testing.assert_allclose(found - found[0], expected - expected[0], atol=0.05)

    cells = as_codes(space, space.sample(48))
    values = mixture.quantiles(cells, np.repeat(np.float32([0, 1]), GROUP), NO_SCORES).T
    for p, oracle in enumerate(oracles):
        mean, covariance = oracle.posterior(cells)
        np.testing.assert_allclose(values[p], oracle.unwarp(mean), atol=5e-3, rtol=5e-3)
        high = oracle.unwarp(mean + np.sqrt(np.diag(covariance)))
        np.testing.assert_allclose(values[GROUP + p], high, atol=0.02, rtol=0.02)
    middle = np.sort(values[:GROUP], axis=0)[GROUP // 4 : -GROUP // 4]
    np.testing.assert_allclose(mixture.predict(cells), middle.mean(axis=0), atol=1e-3)


@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
def test_a_held_out_run_is_left_out_of_every_block(backend, space):
    mixture, oracles = conditioned(space, 3, [0, 1] * 7 + [2] * 3)
    for found, oracle in zip(mixture.held_out().T, oracles, strict=True):
        for i, run in enumerate(oracle.runs):
            mean, _ = oracle.krige(oracle.matrix[[i]], (oracle.runs != run).any(axis=1))
            assert found[i] == pytest.approx(oracle.unwarp(mean[0]), abs=5e-3, rel=5e-3)


@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
def test_draws_have_the_posteriors_mean_and_covariance(backend, space):
    mixture, oracles = conditioned(space, 0, [0, 1] * 7)
    runs, each, stretch = (
        as_codes(space, space.sample(8, 1)),
        600,
        0.05,
    )  # small, to stay inside the warp
    amplitudes = np.full(each * GROUP, stretch, np.float32)
    draws = mixture.draws(runs, np.zeros(len(runs), np.uint8), amplitudes, 0).astype(float)
    for p, oracle in enumerate(oracles):
        mean, covariance = oracle.posterior(runs)
        errors, std = (
            (oracle.warp(draws[:, p::GROUP].T) - mean) / stretch,
            np.sqrt(np.diag(covariance)),
        )
        assert abs(errors.mean(axis=0) / std).max() < 0.2
        assert abs((errors.T @ errors / each - covariance) / np.outer(std, std)).max() < 0.35


@pytest.mark.parametrize("space", [SPACES["switches"], SPACES["mixed"]])
def test_a_purchase_leaves_the_least_variance_of_the_effects(backend, space):
    # Every particle is the typical one, since no slot has a second value.
    chosen = settings(space, 1)
    values = chosen.priors[np.arange(len(chosen.typical)), chosen.typical]
    fixed = np.repeat(values[:, None], priors.QUANTILES, axis=1)
    chosen = chosen._replace(priors=fixed, efforts=np.int32([[1, 0, 1, 1, 0]]))
    cells = space.at(np.random.default_rng(0).permutation(space.size))
    seen = coded(space, cells[:9], np.linspace(0, 1, 9) ** 2)
    sampler = _backends.backend.StructuredSampler(chosen, 0)
    sampler.observe(*seen)
    (pick,) = sampler.choose(as_codes(space, cells[10:]), as_codes(space, cells[9:10]), 1, False)

    _, covariance = Oracle(space, chosen.typical, seen).posterior(cells[9:])
    covariance += chosen.design_nugget * np.diag(covariance).mean() * np.eye(len(covariance))
    ends = space.index(chosen.panel_runs[0])[chosen.panel_edges[0]]
    effects = np.diff(1.0 * (ends[..., None] == space.index(cells[9:])), axis=1)[:, 0]

    def left(bought):
        explained = covariance[:, bought] @ np.linalg.solve(
            covariance[np.ix_(bought, bought)], covariance[bought]
        )
        variances = np.vecdot(effects @ (covariance - explained), effects)
        return chosen.edge_weights @ np.sqrt(variances.clip(0))

    gains = left([0]) - np.array([left([0, i]) for i in range(1, len(covariance))])
    assert gains[pick] > 0.97 * gains.max() > 1.1 * gains.mean()


def test_keys_tell_settled_runs_apart(backend):
    space = SPACES["mixed"]
    mixture, oracles = conditioned(space)
    cells = as_codes(space, space.sample(48))
    for keys, oracle in zip(mixture.keys(cells).T, oracles, strict=True):
        settled = oracle.settle(cells)
        assert ((keys[:, None] == keys) == (settled[:, None] == settled).all(axis=2)).all()


def gates_after(space, groups, moves):
    """Return the gates of a population that was moved on runs that say nothing of them."""
    efforts = np.array([[groups, moves, 1, 1, 0]], np.int32)
    weights = settings(space, 1).move_weights * np.float32(1e-5)
    for slot in (FactorSlot.GATE, FactorSlot.SECOND_GATE):
        weights[len(SharedSlot) + slot :: len(FactorSlot)] = 1
    chosen = settings(space, 1)._replace(efforts=efforts, move_weights=weights)
    chosen = chosen._replace(priors=chosen.priors.copy())
    chosen.priors[SharedSlot.GATING] = 0
    sampler = _backends.backend.StructuredSampler(chosen, 0)
    if moves:
        runs = np.eye(2, space.n_factors, -1, np.uint16)  # one factor apart, which tilts proposals
        sampler.observe(runs, np.array([[0.0, 1, 0, 0, 0], [1, 1, 0, 0, 0]]))
    slots = sampler.particles(False)[:, len(SharedSlot) :].swapaxes(1, 2)
    return slots.reshape(-1, space.n_factors, len(FactorSlot))[..., 1:3]


@pytest.mark.parametrize("moves", [0, 120], ids=["drawn", "moved"])
def test_gates_have_their_stated_chances(backend, moves):
    space = Space([2, 3, 2])
    gates = gates_after(space, 1024, moves)[:, 0]
    np.testing.assert_allclose((gates > 0).mean(axis=0), priors.GATE_CHANCES, rtol=0.15)
    first = gates[gates[:, 0] > 0, 0]
    closing = np.r_[0, 0, priors.closing_chances(3, False), priors.closing_chances(2, False)] / 2
    np.testing.assert_allclose(np.bincount(first // 2 - 1) / len(first), closing, atol=0.035)
    assert np.mean(first % 2) == pytest.approx(priors.RESTS_ON, abs=0.035)


@pytest.mark.parametrize(("d", "groups", "moves"), [(16, 256, 0), (100, 256, 0), (100, 128, 1000)])
def test_every_gate_can_be_reached(backend, d, groups, moves):
    gates = gates_after(Space([2] * d), groups, moves)
    for which in range(1 if moves else 2):
        _, factors = found = np.nonzero(gates[..., which])
        guards, kinds = np.divmod(gates[..., which][found].astype(int) - 2, 4)
        # Seen from the gated factor, every other is a guard, with both levels and both rests.
        reached = set(zip((guards - factors) % d, kinds, strict=True))
        assert reached == {(onward, kind) for onward in range(1, d) for kind in range(4)}


def test_a_kernel_that_is_singular_in_single_precision_gives_way(monkeypatch):
    pytest.importorskip("wwbcore._core", reason="the extension is not built")
    monkeypatch.setenv("WWBCORE_BACKEND", "native")
    space, kernels = Space([2] * 10), _backends.backend
    runs, chosen = space.sample(400), settings(space, 1)._replace(jitter=1e-10)
    particles = kernels.StructuredSampler(chosen, 5).particles(False)
    for slot in SharedSlot.NOISE, SharedSlot.PLAIN_NOISE, SharedSlot.ROUGHNESS:
        particles[:, slot, ::2] = chosen.priors[slot].argmin()
    mixture = kernels.StructuredMixture(chosen, *coded(space, runs, runs.sum(axis=1)), particles)
    assert mixture.likelihoods().min() > -1e29
    cells = as_codes(space, space.sample(9, 1))
    assert np.isfinite(mixture.draws(cells, np.ones(9, np.uint8), np.ones(32, np.float32), 0)).all()
