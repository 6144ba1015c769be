"""Blocks, levels, means with their spread and centre points, against statsmodels and SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from tests.lab.studies.inference.schemas import analysed, cube, grid, noisy
from tests.lab.studies.tables import mains

from wwblab.studies.schema import CENTRE, Response

smf = pytest.importorskip("statsmodels.formula.api")


def signed(frame, names):
    """Code factors as -1/2 and +1/2, so that coefficients are effects and interactions."""
    return frame.assign(**{name: frame[name] - 0.5 for name in names})


def assert_agrees(analysis, fit, terms):
    effects = analysis.main_effects | {":".join(p): e for p, e in analysis.interactions.items()}
    for term in terms:
        assert effects[term] == pytest.approx((fit.params[term], *fit.conf_int().loc[term]))


@pytest.mark.parametrize(
    ("frame", "blocks", "formula"),
    [
        (cube("ABDE"), [], "(A + B + D + E) ** 2"),
        (pd.concat([cube("ABD")] * 3), [], "A * B * D"),
        (cube("ABD", seed=3), ["seed"], "A * B * D + C(seed)"),
        (cube("ABD", seed=3, day=2), ["seed", "day"], "A * B * D + C(seed) + C(day)"),
        (cube("ABD", seed=3).drop([0, 4, 23]), ["seed"], "A * B * D + C(seed)"),
        (cube("ABDE").eval("seed = (A + B + D + E) % 2"), ["seed"], "(A + B + D + E) ** 2 + seed"),
        (cube("ABDE", seed=2).eval("F = (A + B + D + E) % 2"), ["seed"], "A * B * D * E + seed"),
        (cube("ABDE")[1:], [], "(A + B + D + E) ** 2"),
    ],
)
def test_estimates_and_intervals_agree_with_statsmodels(frame, blocks, formula):
    frame = noisy(frame, " + ".join(["3 * A - B + A * D", *(f"9 * {b} ** 2" for b in blocks)]))
    fit = smf.ols(f"y ~ {formula}", signed(frame, frame.columns.difference(["y", *blocks]))).fit()
    assert_agrees(analysed(frame, blocks), fit, ["A", "B", "D", "A:B", "A:D"])


@pytest.mark.parametrize("blocks", [[], ["seed"]])
def test_every_level_agrees_with_statsmodels(blocks):
    frame = noisy(grid(A=4, B=3, seed=3), "A ** 2 - B + A * B + seed")
    analysis = analysed(frame if blocks else frame.drop(columns="seed"), blocks)
    fit = smf.ols("y ~ C(A) * C(B, Sum)" + " + C(seed)" * len(blocks), frame).fit()
    for row in analysis.level_effects["A"][1:]:
        term = f"C(A)[T.{row.level}]"
        assert row.effect == pytest.approx((fit.params[term], *fit.conf_int().loc[term]))
    assert analysis.main_effects["A"] == analysis.level_effects["A"][-1].effect
    means = [row.mean for row in analysis.level_effects["B"]]
    assert means == pytest.approx(frame.groupby("B").y.mean().tolist())


def test_an_orthogonal_array_of_three_levels_gives_plain_contrasts():
    frame = noisy(grid(A=3, B=3).eval("D = (A + B) % 3").eval("E = (A + 2 * B) % 3"), "4 * A")
    analysis = analysed(frame)
    assert analysis.method == "orthogonal fraction"
    for name, size in mains(analysis).items():
        assert size == pytest.approx(frame.groupby(name).y.mean().diff(2)[2])


def test_an_uneven_block_cannot_flip_a_sign():
    frame = noisy(cube("AB", site=3).query("site < 2 or A == 1"), "2 * A - 30 * (site == 2)", 0.1)
    assert mains(analysed(frame, ["site"]))["A"] == pytest.approx(2, abs=0.3)
    scattered = noisy(cube("ABDEFG").sample(40, random_state=0), "2 * A", 0.1)
    scattered["day"] = (scattered.A + np.arange(40) % 5 // 2).clip(1) - 1
    effect = analysed(scattered.eval("y = y - 30 * day"), ["day"]).main_effects["A"]
    assert 1.7 < effect.low < effect.high < 2.3


def test_what_is_confounded_with_blocks_is_named_and_not_estimated():
    frame = cube("ABD").eval("day = 2 * ((A + B) % 2) + (A + D) % 2")
    analysis = analysed(noisy(frame, "3 * A + 9 * day", 0.1), ["day"])
    assert mains(analysis) == pytest.approx({"A": 3, "B": 0, "D": 0}, abs=0.3)
    assert (analysis.interactions, analysis.reversals) == ({}, [])
    assert "confounded with day: A:B, A:D, B:D." in " ".join(analysis.notes)
    assert "confounded" in analysis.not_estimated["reversals"]
    analysis = analysed(noisy(cube("ABD").eval("day = A"), "B"), ["day"])
    assert (list(analysis.main_effects), analysis.more_runs_needed) == (["B", "D"], True)


def test_a_factor_set_once_a_block_is_judged_against_the_blocks():
    frame = noisy(cube("BD", plot=6).eval("A = plot % 2"), "2 * A + 2 * B + plot ** 2 % 5", 0.3)
    analysis, plots = analysed(frame, ["plot"]), frame.groupby("plot").mean()
    test = stats.ttest_ind(plots.y[plots.A == 1], plots.y[plots.A == 0])
    assert analysis.main_effects["A"][1:] == pytest.approx(tuple(test.confidence_interval()))
    fit = smf.ols("y ~ B * D + A:(B * D) + C(plot)", signed(frame, "ABD")).fit()
    assert_agrees(analysis, fit, ["B", "D"])
    assert not analysis.main_effects["A"].clear
    assert not analysis.among_best["A"].loss.clear
    assert analysis.conditional_effects().query("factor == 'A'").eval("low < 0 < high").all()
    assert "spread between blocks: A." in " ".join(analysis.notes)


def test_whole_plots_within_replicates():
    frame = noisy(cube("AB", day=4).eval("plot = 2 * day + A"), "50 * day + plot ** 2 % 5")
    plots = frame.groupby("plot").mean()
    test = stats.ttest_rel(plots.y[plots.A == 1], plots.y[plots.A == 0])
    effect = analysed(frame, ["day", "plot"]).main_effects["A"]
    assert effect[1:] == pytest.approx(tuple(test.confidence_interval()))


@pytest.mark.parametrize("log", [False, True])
def test_means_with_their_spread_stand_for_their_repeats(log):
    frame = noisy(pd.concat([cube("AB")] * 6)[2:], "100 + 9 * A")
    table = frame.groupby(["A", "B"]).y.agg(["mean", "std", "size"]).reset_index()
    means, sds, counts = (table[name].to_numpy() for name in ("mean", "std", "size"))
    short = analysed(
        table[["A", "B"]], responses=(Response("y", means, log=log, counts=counts, sds=sds),)
    )
    long = analysed(frame, responses=(Response("y", frame.y.to_numpy(), log=log),))
    assert short.main_effects["A"] == pytest.approx(
        long.main_effects["A"], rel=1e-3 if log else 1e-9
    )
    assert (short.runs, short.noise_source) == (22, "repeats")


def test_centre_points_test_curvature_and_lend_their_pure_error():
    middle = pd.DataFrame({"A": [CENTRE] * 5, "B": CENTRE})
    frame = pd.concat([noisy(cube("AB"), "3 * A"), noisy(middle, "0 * A + 4", seed=1)])
    coded = signed(frame.replace(CENTRE, 0.5), "AB").assign(centre=(frame.A == CENTRE) * 1.0)
    analysis, fit = analysed(frame), smf.ols("y ~ A * B + centre", coded).fit()
    assert_agrees(analysis, fit, ["A", "B", "A:B"])
    expected = fit.params["centre"], *fit.conf_int().loc["centre"], fit.pvalues["centre"]
    assert (*analysis.curvature.effect, analysis.curvature.p_value) == pytest.approx(expected)
