"""The yardsticks behind docs/alternatives.md are right. No rival is needed."""

import json

import numpy as np
import pytest
from benchmarks import alternatives
from benchmarks import alternatives_designs as designs
from benchmarks import alternatives_optuna as search
from benchmarks import alternatives_shapiq as games
from scipy import stats


def test_regret_is_zero_at_the_published_minima():
    assert search.branin([np.pi, 2.275]) == pytest.approx(0, abs=1e-5)
    best = np.array([0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573])
    assert search.hartmann(best) == pytest.approx(0, abs=1e-5)


def test_shapley_values_by_formula_and_by_definition_agree():
    game = games.teams(8, seed=0)
    assert games.enumerated(game.values, 8).exact == pytest.approx(game.exact)


def test_the_fraction_gives_the_intervals_of_least_squares():
    values, masks = np.random.default_rng(0).normal(size=64), designs.fraction(3)
    x = np.column_stack([np.ones(16), designs.BITS[masks]])
    slopes, (squares,), *_ = np.linalg.lstsq(x, values[masks])
    errors = np.sqrt(np.diag(np.linalg.inv(x.T @ x)) * squares / 9)
    expected = np.column_stack([slopes, *stats.t.interval(0.95, 9, slopes, errors)])
    assert designs.textbook(values, 3).main_effects == pytest.approx(expected[1:])


def test_what_is_passed_over_comes_from_the_kept_file(tmp_path, capsys):
    kept = tmp_path / "kept.json"
    kept.write_text(json.dumps({"Catalog": {"wwbcore, one batch": {"Coverage": [0.5, 1.0]}}}))
    alternatives.main(["--against", "designs", "--only", "Fraction", "--keep", str(kept)])
    assert "| Catalog |  | 0.75 ± 0.25 | 0.9" in capsys.readouterr().out
    assert set(json.loads(kept.read_text())["Catalog"]) == {"wwbcore, one batch", "Fraction"}
