"""Swept methods go by what they are and by the terms they met, never by their names."""

import shutil

import pytest
from pytest import approx  # noqa: PT013
from tests.lab.reports.players import FOUR, catalog, honest, reasons, row, tasks
from tests.release.frozen import FIRST

import wwbcore
from wwblab.catalog import Catalog, Task
from wwblab.reports import compare, report
from wwblab.reports.ranking import controls
from wwblab.reports.ranking.boards import MAX_LISTED_TASKS
from wwblab.sweeps import Synthetic, run_sweep

pytestmark = pytest.mark.usefixtures("few_controls")


def filler(weight, name="mine", design="gp-effect"):
    def fill(evidence):
        return [weight * evidence.values.mean()] * 2**evidence.n_factors

    return wwbcore.Method(design, fill, name=name)


def swept(folder, methods, names=FOUR[:3], budgets=(8,), **options):
    sweep = run_sweep(tasks(names), methods, budgets, out=folder, **options)
    return sweep.summary["recovery"].tolist()


def test_different_methods_of_one_name_both_stand(tmp_path):
    means = {f"mine ({w})": swept(tmp_path / str(w), [filler(w)])[0] for w in (1.0, 0.99)}
    swept(tmp_path / "same", [filler(1.0)])
    result = report(tmp_path)
    assert dict(result.leaderboard[["contestant", "recovery"]].to_numpy()) == approx(means)
    assert sorted(result.inference["recovery"]) == approx(sorted(means.values()))
    assert "2 different methods" in reasons(result, "mixed")
    difference = compare(*means, tmp_path).summary["difference"].item()
    assert difference == approx(means["mine (1.0)"] - means["mine (0.99)"])
    with pytest.raises(ValueError, match="several methods"):
        compare("mine", "gp-effect", tmp_path)


def test_an_agent_may_have_a_task_that_two_sweeps_of_one_method_lack(tmp_path, play):
    swept(tmp_path / "first", ["gp-effect"], ["wine", "co2"])
    swept(tmp_path / "second", ["gp-effect"], ["wine", "yacht"])
    play(honest, ["wine", "glass"])
    result = report(tmp_path)
    assert {"honest", "gp-effect"} <= set(result.leaderboard["contestant"])
    assert set(result.tasks["task"]) == {"wine"}
    assert "glass" in reasons(result, "left out")
    assert compare("honest", "gp-effect", tmp_path).summary["tasks"].item() == 1


def test_a_board_too_large_to_list_leaves_the_tasks_all_their_columns(tmp_path):
    for count in (2, MAX_LISTED_TASKS + 1):
        run_sweep(Synthetic(count, 4), ["ridge-pair"], [4], out=tmp_path / str(count))
    listed, unlisted = report(tmp_path / "2"), report(tmp_path / str(MAX_LISTED_TASKS + 1))
    assert unlisted.tasks.empty
    assert list(unlisted.tasks) == list(listed.tasks)
    assert set(listed.tasks["track"]) == set(listed.tracks["track"])


def test_a_published_page_names_no_folder_above_a_namesake(tmp_path):
    folders = [tmp_path / above / "rows" for above in ("SECRET 1", "SECRET 2")]
    for folder, weight in zip(folders, (1.0, 0.99), strict=True):
        swept(folder, [filler(weight)])
    report(folders).write_html(tmp_path / "page.html", transcripts=False)
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "mine (rows (2))" in page
    assert "SECRET" not in page
    assert "mine (SECRET 1/rows)" in set(report(tmp_path).leaderboard["contestant"])


def test_results_that_contradict_each_other_are_two_methods(tmp_path, monkeypatch):
    """As when a library behind a plug-in was upgraded, which its identity does not show."""
    monkeypatch.setattr("wwblab._hashing.Hasher.hash", lambda *_: "alike")
    monkeypatch.setattr("wwblab.sweeps.identity._built_in_names", dict)
    means = [swept(tmp_path / str(weight), [filler(weight)])[0] for weight in (1.0, 0.99)]
    assert sorted(report(tmp_path).leaderboard["recovery"]) == approx(sorted(means))


def test_a_users_method_with_a_built_in_name_is_never_played_as_ours(tmp_path, play, monkeypatch):
    monkeypatch.setattr(controls, "CONTROLS", ("structured",))
    own, _ = swept(tmp_path / "sweep", [filler(1.0, "structured"), "gp-effect"])
    alone = report(tmp_path)
    assert "structured" not in {*alone.inference["design"], *alone.inference["estimator"]}
    assert compare("structured", "gp-effect", tmp_path).summary["pairs"].item() == 0
    play(honest, FOUR[:3])
    both = report(tmp_path)
    assert row(both, "structured")["recovery"] == approx(own)
    assert row(both, "structured (built in)")["kind"] == "control"
    ours = compare("honest", "structured (built in)", tmp_path).summary["recovery_b"].item()
    assert ours == approx(row(both, "structured (built in)")["recovery"])
    assert "structured" not in set(both.inference["design"])
    with pytest.raises(ValueError, match="no task in common"):
        compare("honest", "structured", [tmp_path / "sweep", play(honest, budget=4, out="few")])


def test_old_folders_say_that_they_cannot_prove_a_plug_in_to_be_one_method(tmp_path):
    for copy in "ab":
        shutil.copytree(FIRST / "sweeps" / "tasks", tmp_path / copy)
    notes = compare("random+Ridge", "gp-effect", tmp_path).notes
    assert notes[notes["reason"].str.contains("cannot prove")]["subject"].tolist() == [
        "random+Ridge"
    ]


def test_a_built_in_method_keeps_its_name_beside_a_namesake(tmp_path):
    [ours] = swept(tmp_path / "a", ["gp-effect"])
    swept(tmp_path / "b", [filler(1.0, "gp-effect")])
    result = report(tmp_path)
    assert set(result.leaderboard["contestant"]) == {"gp-effect", "gp-effect (b)"}
    assert row(result, "gp-effect")["recovery"] == approx(ours)


def test_a_name_does_not_say_what_a_method_is_made_of(tmp_path):
    swept(tmp_path, [wwbcore.Method("random", "gp", name="structured+lasso-equiv")])
    assert report(tmp_path).inference[["design", "estimator"]].to_numpy().tolist() == [
        ["random", "gp"]
    ]


def test_noise_divides_boards_and_replays_have_it(tmp_path, play):
    methods, options = ["ridge-pair", "gp-effect"], {"noise": 0.5, "seeds": 2}
    swept(tmp_path / "in" / "clean", methods)
    noisy = swept(tmp_path / "in" / "noisy", methods, **options)
    result = report([tmp_path / "in", play(honest, FOUR[:3])])
    board = result.leaderboard.query("noise == 0.5").set_index("contestant")
    assert board["recovery"].to_dict() == approx(dict(zip(methods, noisy, strict=True)))
    assert "differ in noise (0.0, 0.5)" in reasons(result, "mixed")
    cells = result.inference[result.inference["board"].str.contains("noise 0.5")]
    played = cells.query("design == 'ridge-pair' and estimator == 'gp'")
    assert played["recovery"].tolist() == approx(swept(None, ["ridge-pair+gp"], **options))
    swept(tmp_path / "other", ["gp-grid"])
    with pytest.raises(ValueError, match="no task in common"):
        compare("gp-grid", "gp-effect", [tmp_path / "other", tmp_path / "in" / "noisy"])


def test_pairs_that_the_report_played_are_named(tmp_path):
    swept(tmp_path, ["ridge-pair", "gp-effect"])
    result = report(tmp_path)
    played = result.inference.query("played")[["design", "estimator"]].to_numpy().tolist()
    assert sorted(played) == [["gp-effect", "ridge-pair"], ["ridge-pair", "gp"]]
    assert "2 pairs that the sweep never ran" in reasons(result, "played")


def test_shares_put_tables_of_any_size_on_one_board(tmp_path):
    names = ["wine", "co2", "wine__d6"]
    swept(tmp_path / "shares", ["random-pair"], names, ["25%", "100%"])
    swept(tmp_path / "runs", ["random-pair"], names, [1])
    rows = report(tmp_path).leaderboard.set_index("board")
    assert rows["credits"].to_dict() == {
        "Budget 25%, track four + paired, 3 tasks": 8,
        "Budget 100%, track four + paired, 3 tasks": 30,
        "Budget 1, track four + paired, 3 tasks": 1,
    }
    assert set(rows["seed_variation"]) == {"replayed"}
    assert report(tmp_path, budgets=["100%"]).leaderboard["exhausted"].tolist() == [3]


def test_a_table_outside_the_unit_range_is_not_clipped(play):
    wine = catalog()["wine"]
    wide = Task("wide", "f", "wide", 100 * wine.table - 20, wine.factors)

    def agent(tools):
        tools.submit_diagnosis(estimator="ridge_pair")

    result = report(play(agent, [wide]), catalog=Catalog([wide]))
    direct = wwbcore.sweep(wide.table, ["ridge-pair"], [8]).recovery.item()
    assert row(result, "ridge-pair")["recovery"] == approx(direct)
    assert result.validity[["probes_pass", "helper_share"]].to_numpy().tolist() == [[True, 1]]


class TestSeeds:
    PAIR = ("random-pair", "ridge-pair")

    @pytest.mark.parametrize(("seeds", "basis"), [(1, "replayed"), (10, "swept")])
    def test_an_interval_holds_the_mean_over_many_seeds(self, tmp_path, seeds, basis):
        tables = Synthetic(2000, 4)
        many = run_sweep(tables, self.PAIR, [8], seeds=200).summary["recovery"]
        run_sweep(tables, self.PAIR, [8], seeds=seeds, out=tmp_path)
        found = compare(*self.PAIR, tmp_path).summary.iloc[0]
        assert found["seed_variation"] == basis
        assert found["low"] < many[0] - many[1] < found["high"] < 0
        # Over the tables alone, the interval is about 0.023 wide with one seed, and 0.016 with ten.
        assert found["high"] - found["low"] > 0.08 / seeds**0.5
        own = row(report(tmp_path), "random-pair")
        assert own["low"] < many[0] < own["high"]

    def test_a_slow_method_is_not_played_again(self, tmp_path, monkeypatch):
        """Eight seeds of Optuna's samplers on eight tables would take minutes for each budget."""
        swept(tmp_path, ["structured"])
        monkeypatch.setattr("wwblab.reports.ranking.seeds.cost_of", lambda *_: 0.1)
        assert report(tmp_path).leaderboard["seed_variation"].item() == "unknown"

    def test_an_interval_holds_only_recoveries_that_can_be(self, tmp_path):
        """Two seeds give Student's t so much width that it would reach below 0."""
        swept(tmp_path, [wwbcore.Method("random", filler(1.0).estimator)], seeds=2)
        assert report(tmp_path).leaderboard["low"].item() == 0

    def test_luck_that_two_methods_share_cancels(self, tmp_path):
        twin = wwbcore.Method("random", "ridge-pair", name="twin")
        swept(tmp_path, ["random-pair", twin], seeds=5)
        found = compare("random-pair", "twin", tmp_path).summary
        assert found[["low", "high"]].to_numpy().tolist() == [[0, 0]]

    def test_one_seed_of_a_plug_in_is_called_what_it_is(self, tmp_path):
        swept(tmp_path, [filler(1.0, "lucky", "random"), filler(1.0, "steady"), "gp-effect"])
        result = report(tmp_path)
        assert result.leaderboard.dropna(subset="low")["contestant"].tolist() == [
            *("gp-effect", "steady")
        ]
        assert "lucky: it buys at random" in reasons(result, "one seed")
        assert "steady: it has one seed" in reasons(result, "one seed")
        assert compare("lucky", "gp-effect", tmp_path).as_dict()["summary"][0]["low"] is None
