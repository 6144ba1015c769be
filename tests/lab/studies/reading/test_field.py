"""Files as their authors saved them, against the answers that come with them."""

import json
import runpy
import subprocess

import numpy as np
import pandas as pd
import pytest
from tests.lab.studies.reading.schemas import read
from tests.lab.studies.tables import document, mains
from typer.testing import CliRunner

import wwbcore
from wwblab.cli import app
from wwblab.studies import analyze


@pytest.fixture(scope="module")
def raw(shared):
    folder = shared / "field" / "raw"
    entries = json.loads((folder / "index.json").read_text())["files"]

    def read(name):
        [entry] = (entry for entry in entries if entry["file"] == name)
        found = document("analyze", folder / name, "--response", entry["response"])
        return found, entry.get("answers")

    return read


def textbook_effects(found):
    effects = {name: effect["estimate"] for name, effect in found["main_effects"].items()}
    return effects | {":".join(p["factors"]): p["estimate"] / 2 for p in found["interactions"]}


@pytest.mark.parametrize(
    ("name", "key", "scale", "left_out"),
    [
        ("montgomery_filtration.csv", "effects", 1, []),
        ("golf.csv", "effects", 1, []),
        ("CERAMIC.DAT", "recomputed_effects", 1, ["ORDER"]),
        ("nist_catapult.txt", "coefficients_half_effects", 2, ["order"]),
    ],
)
def test_published_effects(raw, name, key, scale, left_out):
    found, answers = raw(name)
    effects = textbook_effects(found)
    for term, value in answers[key].items():
        if term.count(":") < 2:
            assert effects[term] == pytest.approx(scale * value, abs=1e-9 if scale == 1 else 1e-3)
    assert list(found["left_out"]) == left_out


def test_centre_points_do_not_move_a_factor_that_has_no_middle(raw):
    found, answers = raw("nist_catapult.txt")
    assert textbook_effects(found)["bands"] == 2 * answers["bands_coefficient"]["corners_only"]
    assert (found["method"], found["centre_points"]["runs"]) == ("orthogonal fraction", 4)


def test_the_best_genotype(raw):
    found, answers = raw("weinreich_tem_mic.csv")
    best = found["best_measured"]
    assert "".join(best["setting"].values()) == answers["best"]
    assert (best["value"], best["runs"]) == (answers["best_value"], 3)


def test_options_that_exclude_each_other(raw, shared):
    found, _ = raw("apache_all_measurements.csv")
    frame = pd.read_csv(shared / "field" / "raw" / "apache_all_measurements.csv")
    means = frame[frame["$Handle"] == 0].groupby("$InMemor1")["$<Performance"].mean()
    assert textbook_effects(found)["$InMemor1"] == pytest.approx(means[1] - means[0])
    assert "$InMemor1:$Handle" not in textbook_effects(found)
    assert "($InMemor1=1, $Handle=1)" in found["notes"][0]
    assert (list(found["left_out"]), found["more_runs_needed"]) == (["$Base"], False)


@pytest.mark.usefixtures("without_model")
def test_every_surface_gives_the_effects_of_its_table(shared):
    paths = sorted((shared / "field" / "surfaces").glob("*.csv"))
    assert len(paths) == 22
    for path in paths:
        rows = pd.read_csv(path).to_numpy()
        table = rows[np.argsort(wwbcore.bits_to_masks(rows[:, :-1].astype(int))), -1]
        analysis, near = analyze(path, "value"), {"abs": 1e-9 * np.ptp(table)}
        assert list(mains(analysis).values()) == pytest.approx(wwbcore.main_effects(table), **near)
        pairs = [effect.estimate for effect in analysis.interactions.values()]
        assert pairs == pytest.approx(wwbcore.pair_interactions(table), **near)


@pytest.mark.parametrize("name", ["pot.txt", "jasp_insulation.csv"])
def test_effects_of_further_files(shared, name):
    folder = shared / "field" / "more-raw"
    [entry] = (
        e for e in json.loads((folder / "index.json").read_text())["files"] if e["file"] == name
    )
    found = document("analyze", folder / name, "--response", entry["response"])
    effects = textbook_effects(found)
    assert len(found["main_effects"]) == 4
    for term, value in entry["answers"]["effects"].items():
        assert effects[term] == pytest.approx(value)


def test_roles_in_further_files(shared):
    folder = shared / "field" / "more-raw"
    genotypes = read(folder / "pfcrt_raw_data.csv", "phenotypes")
    assert (len(genotypes.space.names), genotypes.blocks, len(genotypes.runs)) == (8, (), 76)
    releases = read(folder / "openvpn_measurements.csv", "performance").space.factors
    assert (len(releases), releases[-1].levels[6:9]) == (18, ("2.3.0", "2.3.9", "2.3.18"))


@pytest.mark.parametrize(("folder", "count"), [("cases", 31), ("cases/everyday", 28)])
def test_every_case_holds(shared, monkeypatch, folder, count):
    """The folder's own check, with the command run in this process."""
    check = runpy.run_path(str(shared / "cases" / "check.py"))

    def run(command, **_):
        done = CliRunner().invoke(app, list(map(str, command[1:])))
        assert isinstance(done.exception, ValueError | None)
        return subprocess.CompletedProcess(
            command, done.exit_code, done.stdout, str(done.exception or "")
        )

    monkeypatch.setattr(subprocess, "run", run)
    assert check["wrong"](shared / folder) == ([], count)
