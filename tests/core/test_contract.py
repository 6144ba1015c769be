"""A user's own design, estimator and kind of factor work wherever the built-in ones do."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import wwbcore
from wwbcore import Evidence, Explorer, Fit, Method, Range, Space, Traits
from wwbcore._loop.batch import Player
from wwblab.studies import Study

HUGE = Space([3] * 60)
TABLES = wwbcore.synthetic_tables(3, 4, "noisy", rng=2)


class NearestFit(Fit):
    def means_at(self, runs):
        return self.evidence.values[self.distances(runs).argmin(axis=1)]

    def draws_at(self, runs, count):
        normals = np.random.default_rng(self.evidence.seed).normal(size=(count, len(runs)))
        return self.means_at(runs) + 0.1 * normals * self.distances(runs).min(axis=1)

    def distances(self, runs):
        return (runs[:, None] != self.evidence.runs).sum(axis=2)


class Nearest:
    def estimate(self, evidence, previous):
        return NearestFit(evidence)


class MostUncertain:
    def propose(self, fit, evidence, count):
        runs = evidence.sample(64 + count)
        return runs[:count] if fit is None else runs[np.argsort(-fit.stds_at(runs))[:count]]


OWN = Method(MostUncertain(), Nearest())
PAIRS = [OWN, Method(MostUncertain(), "gp"), Method("adaptive", Nearest()), Method.of(Nearest())]


def test_the_protocols_are_those_of_our_own_parts():
    for name in wwbcore.METHODS:
        assert isinstance(Method.of(name).design, wwbcore.Design)
        assert isinstance(Method.of(name).estimator, wwbcore.Estimator)
    assert not isinstance(Nearest(), wwbcore.Design)


@pytest.mark.parametrize("method", PAIRS, ids=lambda method: method.name)
def test_own_parts_play_in_a_sweep_as_they_do_alone(method):
    wwbcore.check_method(method)
    swept = wwbcore.sweep(TABLES, [method], [3, 6], [5], purchases=True)
    for table, recovery, bought in zip(TABLES, swept.recovery, swept.purchases, strict=True):
        fit = wwbcore.explore(table.item, 4, 6, method, rng=5)
        assert_array_equal(fit.masks[2:], bought[0, 0])
        assert wwbcore.score(table, fit.table).recovery == pytest.approx(recovery[0, 1, 0])


@pytest.mark.parametrize("method", PAIRS, ids=lambda method: method.name)
@pytest.mark.parametrize("space", [HUGE, Space([Range(0, 1), 3])], ids=["huge", "range"])
def test_own_parts_play_in_a_space_that_cannot_be_listed(method, space):
    fit = wwbcore.explore(sum, space, 12, method)
    assert len(np.unique(fit.runs, axis=0)) == 12
    assert_allclose(fit.predict(fit.runs), fit.runs.sum(axis=1))
    estimate, low, high = fit.predict(space.sample(5, 1), 0.9)
    assert (low < estimate).all()
    assert (estimate < high).all()


@pytest.mark.parametrize("goal", ["effects", "best"])
def test_own_parts_steer_and_analyse_a_study(goal):
    study = Study(dict.fromkeys("abc", (1, 2, 3)), method=OWN, goal=goal)
    study.optimize(lambda run: 5 * run["a"] + run["b"], 27)
    assert study.analyze().main_effects["a"].estimate == pytest.approx(10)
    assert study.predict([{"a": 2, "b": 3, "c": 1}]).estimate[0] == 13


@pytest.mark.parametrize(
    "method",
    ["structured", "gp-effect", "least-squares", OWN],
    ids=lambda method: Method.of(method).name,
)
def test_every_door_gives_one_answer(method):
    space = Space([3, 4, 2], ordered=[0, 1])
    explored = wwbcore.explore(lambda run: np.sin(run @ np.array([1, 2, 4])), space, 9, method)
    explorer = Explorer(space, method)
    study = Study({"a": (0, 1, 2), "b": (0, 1, 2, 3), "c": ("x", "y")}, method=method)
    cells = [{"a": a, "b": b, "c": "xy"[c]} for a, b, c in space.at(np.arange(24)).tolist()]
    for run, value in zip(explored.runs, explored.values, strict=True):
        explorer.observe(run, value)
        study.tell(cells[space.index(run)], value)
    fit = wwbcore.fit(explored.runs, explored.values, space, Method.of(method).estimator)
    for table in (explored.table, explorer.predict(), study.predict(cells).estimate):
        assert_allclose(table, fit.table, atol=1e-12)
    if method == "structured":
        assert_array_equal(wwbcore.posterior(fit.runs, fit.values, space).table, fit.table)


@pytest.mark.parametrize("estimator", ["structured", "gp", "ridge-main", "least-squares"])
def test_a_measured_run_shows_its_measurement_unless_there_is_noise(estimator):
    masks, values = np.arange(12), np.random.default_rng(0).normal(size=12)
    assert_array_equal(wwbcore.fit(masks, values, 4, estimator).predict(masks), values)
    noisy = wwbcore.fit([*masks, 0], [*values, values[0] + 1], 4, estimator)
    assert noisy.evidence.noisy
    assert_allclose(noisy.table, noisy.means_at(noisy.space.at(np.arange(16))))


@pytest.mark.parametrize("estimator", ["structured", "gp", "ridge-main", "least-squares"])
def test_blocks_reach_the_model(estimator):
    masks = np.r_[0:12, 6:16]
    blocks = np.repeat([0, 1], [12, 10])
    fit = wwbcore.fit(masks, masks / 8 + 50.0 * blocks, 4, estimator, blocks=blocks)
    assert wwbcore.main_effects(fit.table) == pytest.approx([1, 0.5, 0.25, 0.125], abs=0.15)


@pytest.mark.parametrize("method", wwbcore.METHODS[:8])
def test_a_design_is_shown_failures_and_does_not_buy_them_again(method):
    explorer, tried = Explorer(Space([2, 3, 2]), method), []
    while batch := explorer.propose():
        tried += batch
        explorer.observe(batch[0], None if batch[0][1] == 2 else sum(batch[0]))
    assert len(tried) == len(set(tried)) == 12
    assert explorer.fit().evidence.failed_runs[:, 1].tolist() == [2] * 4


@pytest.mark.parametrize("name", ["ridge-main", "random-pair", "gp-effect", "structured"])
def test_the_compiled_batch_is_the_loop(name, monkeypatch):
    compiled = wwbcore.sweep(TABLES, [name], [3, 7], [0, 4], purchases=True)

    monkeypatch.setattr(Player, "_offers", lambda *arguments: False)
    looped = wwbcore.sweep(TABLES, [name], [3, 7], [0, 4], purchases=True)
    assert_array_equal(looped.purchases, compiled.purchases)
    assert_allclose(looped.recovery, compiled.recovery, atol=1e-9)


def test_an_estimator_is_handed_its_last_fit_only_if_the_evidence_extends_it():
    handed = []

    class Counting(Nearest):
        def estimate(self, evidence, previous):
            handed.append(previous and len(previous.values))
            return NearestFit(evidence)

    wwbcore.explore(sum, HUGE, 3, Method(MostUncertain(), Counting()))
    assert handed == [None, 1, 2]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda evidence: [[9] * 60], "level codes 0 to 2"),
        (lambda evidence: evidence.sample(2), "asked for 1"),
        (lambda evidence: [[0] * 60], "already taken"),
    ],
)
def test_a_design_s_wrong_answer_is_named(answer, cause):
    @dataclass
    class Wrong:
        traits = Traits(reads_fit=False)

        def propose(self, fit, evidence, count):
            return answer(evidence)

    with pytest.raises(ValueError, match=f"the design Wrong must return runs to buy: .*{cause}"):
        wwbcore.explore(sum, HUGE, 2, Method(Wrong(), "gp"))


RANGES = st.sampled_from(
    [Range(-1, 1), Range(1e-9, 1e9, log=True), Range(1, 3, integer=True), Range(1, 999, True, True)]
)


@given(st.lists(RANGES, min_size=1, max_size=3), st.integers(0, 99))
def test_whatever_is_drawn_in_a_range_belongs_to_it(ranges, seed):
    space, random = Space([*ranges, 2]), np.random.default_rng(seed)
    runs = space.sample(6, random)
    changed = space._changed(runs, np.zeros(len(runs), int), random)
    assert (changed[:, 0] != runs[:, 0]).all()
    assert space.allows(np.vstack([runs, changed, space._neighbours(runs)])).all()
    assert len(Evidence.of(space, runs, runs[:, 0]).purchasable(runs)) == 0


def test_a_range_is_sampled_evenly_on_its_scale():
    runs = Space([Range(1e-4, 1, log=True), Range(1, 4, integer=True)]).sample(4000)
    assert np.quantile(np.log10(runs[:, 0]), [0.25, 0.5]) == pytest.approx([-3, -2], abs=0.1)
    assert np.bincount(runs[:, 1].astype(int))[1:] == pytest.approx([1000] * 4, rel=0.1)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Range(1, 1), "below its high"),
        (lambda: Range(0, 1, log=True), "above 0"),
        (lambda: Range(0.5, 3, integer=True), "whole ends"),
        (lambda: Range(0, 10, 2), "takes no step"),
        (lambda: Space([Range(0, 1)]).allows([1.5]), "the numbers from 0.0 to 1.0, got 1.5"),
        (lambda: Space([Range(0, 1)], forbidden=[{0: 0}]), "only levels can be forbidden"),
    ],
)
def test_a_range_s_errors_name_the_cause(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
