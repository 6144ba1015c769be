"""The command that prints the speed targets runs."""

from benchmarks import targets


def test_every_target_gets_a_row(monkeypatch, capsys, tmp_path):
    few = {name: target._replace(count=1, budget=2) for name, target in targets.EPISODES.items()}
    monkeypatch.setattr(targets, "EPISODES", few)
    monkeypatch.setattr(targets, "CELLS", 2**20)
    script = tmp_path / "baseline.py"
    script.write_text("def gp_episode(truth, budget):\n    print('played', budget)")
    targets.main(["--turns", "1", "--baseline", str(script)])
    printed = capsys.readouterr().out
    assert printed.count("played 2") == len(few)
    for name in (*few, *targets.TABLE_KERNELS, "random-pair"):
        assert name in printed
