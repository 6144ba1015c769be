import json
import os
import signal
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
from tests.lab.studies.running.programs import (
    SCORE,
    cells,
    command_line,
    document,
    python,
    rows,
    shell,
)
from tests.lab.studies.tables import EFFECTS, invoke, mains

from wwblab.studies import analyze


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_it_resumes_and_ends_with_the_analysis(tmp_path):
    assert "Best measured" in invoke(*command_line(SCORE, budget=3)).stdout
    found = json.loads(invoke(*command_line(SCORE, "--jobs", "3", "--json", budget=99)).stdout)
    assert {name: e["estimate"] for name, e in found["main_effects"].items()} == EFFECTS
    assert len(cells()) == 8
    assert document("analyze", "results.csv") == found


def test_jobs_run_at_the_same_time(tmp_path):
    meet = "open(f'{A}{B}{C}.on', 'w')\nwhile str(os.listdir()).count('.on') < 2: time.sleep(0.1)\n"
    invoke(*command_line(meet + SCORE, "--jobs", "2", "--timeout", "60", budget=2))
    assert all(float(cell) for cell in cells())


def test_a_timed_run_that_is_cut_off_counts_as_its_limit(tmp_path):
    options = "--factor", "A", "B", "--time", "--timeout", "3", "--build", "sleep 0.2", "--json"
    found = json.loads(invoke(*shell("sleep $((WWB_A * WWB_B * 99))", *options, budget=4)).stdout)
    assert cells("seconds").count("timeout") == 1
    times = [float(cell.replace("timeout", "3")) for cell in cells("seconds")]
    means = [row["mean"] for row in found["level_effects"]["A"]]
    assert sum(means) == pytest.approx(sum(times) / 2)
    assert document("analyze", "results.csv") == found


def test_a_resume_keeps_the_time_limit_until_it_is_lifted(tmp_path):
    script = "sleep $((WWB_A * WWB_B * 4)); echo $WWB_A"
    invoke(*shell(script, "--factor", "A", "B", "--timeout", "2", budget=4))
    invoke(*shell(script, budget=4))
    invoke(*shell(script, "--timeout", "inf", budget=4))
    assert [row["score"] for row in rows() if row["A"] == row["B"] == "1"] == [
        *["timeout"] * 2,
        "1.0",
    ]


def test_failures_are_recorded_and_retried_but_impossible_runs_are_not(tmp_path):
    faults = "\nif A + B + C == 0: sys.exit(print('impossible'))\nif A * B * C: sys.exit('oops')\n"
    assert "exit status 1: oops" in invoke(*command_line(faults + SCORE)).stderr
    assert sorted(cells())[-2:] == ["failed", "impossible"]
    invoke(*command_line(SCORE, "--same-command"))
    assert cells()[8:] == ["30.25"]
    assert analyze("results.csv", "score").runs == 7


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_killing_it_loses_no_finished_run(tmp_path, ending):
    stall = (
        "\nif os.path.exists('results.csv') and len(open('results.csv').readlines()) > 3:"
        "\n open('stalled', 'w'); parent = os.getppid()"
        "\n while os.getppid() == parent: time.sleep(0.05)\n"
    )
    with subprocess.Popen(
        [sys.executable, "-m", "wwblab.cli", *command_line(stall + SCORE)]
    ) as run:
        wait_until(lambda: (tmp_path / "stalled").exists() or run.poll() is not None)
        run.send_signal(ending)
    before = cells()
    invoke(*command_line(SCORE, "--same-command"))
    assert (len(before), cells()[:3], len(cells())) == (3, before, 8)
    assert mains(analyze("results.csv", "score")) == EFFECTS


def test_it_appends_to_a_file_in_that_file_s_own_form(write):
    path = write("C;score;B;A\n0;20,25;0;0\n1;;1;1")
    invoke(*command_line(SCORE))
    assert mains(analyze(path, "score")) == EFFECTS


@pytest.mark.parametrize(
    ("existing", "options", "message"),
    [
        ("A,B,score\n0,0,1\n", [], "no column 'C'"),
        ("A,B,C,D,score\n0,0,0,0,1\n0,0,0,1,2\n", [], "also varies 'D'"),
        ("", ["--factor", "a"], "would share WWB_A"),
        ("", ["--factor", "D=1,2,1"], "got '1' twice"),
        ("", ["--goal", "max"], "'effects' or 'best'"),
        ("", ["--baseline", "A=2"], "'A' is '0' or '1', not '2'"),
        ("", ["--baseline", "A=1", "--invalid", "A=1,B=0"], "baseline .* invalid"),
        ("", ["--build", "make && make install"], "no shell runs --build"),
        ("", ["--pattern", "a", "--pattern", "b"], "2 patterns for 1"),
        ("", ["--results", "results.parquet"], "text file"),
        ("", ["--export", "table.tex"], "cannot export"),
        ("", ["--timeout", "0"], "time limit"),
        ("", ["--html", "results.csv"], "would overwrite"),
    ],
)
def test_mistakes_are_named_before_anything_runs(write, existing, options, message):
    path = write(existing)
    with pytest.raises(ValueError, match=message):
        invoke(*command_line(SCORE, *options))
    assert path.read_text() == existing


def test_a_search_with_levels_ends_with_a_line_to_paste():
    factors = ["--factor", "a=1,2,3,4,5,6", "b=1,2,3,4,5,6", "--goal", "best", "--minimize"]
    found = document(*shell("echo $((({a}-4)*({a}-4) + ({b}-2)*({b}-2)))", *factors, budget=18))
    assert (len(rows()), found["best_measured"]["setting"]) == (18, {"a": "4", "b": "2"})
    assert subprocess.check_output(found["best_command"], shell=True) == b"0\n"


def test_repeats_have_seeds_that_are_a_block_and_can_be_topped_up():
    line = "echo $((100 * {seed} + 3 * {a} + {b}))"
    invoke(*shell(line, "--factor", "a", "b", "--repeats", "2", budget=3))
    assert cells("seed") == ["0", "1"] * 3
    found = document(*shell(line, "--repeats", "3", budget=4))
    assert cells("seed")[6:] == [*"222012"]
    assert (found["blocks"], found["main_effects"]["a"]["estimate"]) == ({"seed": 3}, 3)


def test_a_factor_named_seed_gives_its_level():
    invoke(*shell("echo {seed}", "--factor", "seed=7,9", "--repeats", "2"))
    assert sorted(zip(cells(), cells("repeat"), strict=True)) == [
        (score, repeat) for score in ("7.0", "9.0") for repeat in "01"
    ]


def test_the_repeats_that_the_verdict_asks_for_are_run_up_to_a_limit():
    noise = "import random; print(random.Random(f'{A}{B}{C}' + os.getenv('WWB_SEED')).random())"
    assert "add --max-repeats" in invoke(*command_line(noise)).stderr
    for _ in range(2):
        invoke(*command_line(noise, "--max-repeats", "2"))
        assert set(cells("seed")[8:]) == {"1"}
        assert len(rows()) <= 16


def test_further_responses_are_read_by_name_and_never_steer():
    responses = ["--response", "speed", "--response", "size:min"]
    script = (
        "echo speed: $((5 + {a} + 2 * {b})); test {mask} = 00 || echo size: $((1 + {a})) kB; echo 9"
    )
    done = invoke(*shell(script, "--factor", "a", "b", *responses))
    assert "no size in its output" in done.stderr
    found = document("analyze", "results.csv")
    size = found["other_responses"]["size"]
    assert (found["factors"], found["runs"], size["runs"]) == (["a", "b"], 4, 3)
    assert (found["minimize"], size["minimize"], size["unit"]) == (False, True, "kB")
    assert len(found["pareto"]) == 2


def test_only_the_command_is_timed():
    steps = ["--build", "sh -c 'echo build {run} >> log; sleep 0.3'", "--warmup", "2", "--time"]
    found = document(*shell("echo run {run} >> log; sleep {a}", "--factor", "a=0,0.05", *steps))
    assert Path("log").read_text() == "".join(f"build {n}\n" + f"run {n}\n" * 3 for n in (1, 2))
    assert (found["response"], found["minimize"]) == ("seconds", True)
    for row in rows():
        assert float(row["a"]) < float(row["seconds"]) < float(row["duration"]) - 0.3
        assert datetime.fromisoformat(row["started"]).tzinfo


def test_a_resume_does_not_silently_go_without_its_build():
    invoke(*shell("echo {a}", "--factor", "a", "--build", "true"))
    with pytest.raises(ValueError, match="made with --build true"):
        invoke(*shell("echo {a}"))
    with pytest.raises(ValueError, match="another build: true"):
        invoke(*shell("echo {a}", "--build", ""))
    invoke(*shell("echo {a}", "--build", "", "--same-command"))


def test_each_run_has_a_number_and_a_folder_of_its_own():
    for budget in (2, 4):
        invoke(*shell("echo {mask} > {dir}/mask; echo {run}", "--factor", "a", "b", budget=budget))
    assert cells("run") == [*"1234"]
    for row in rows():
        assert Path("results.csv.runs", row["run"], "mask").read_text() == f"{row['a']}{row['b']}\n"


def test_the_baseline_comes_first_and_results_are_given_against_it():
    options = ["--factor", r"a=-Wl\,-O1,x y,z", "b=5,7", "--baseline", "a=x y"]
    found = document(*shell("echo $((${#WWB_A} + {b}))", *options))
    assert [*rows()[0].values()][:3] == ["x y", "5", "8.0"]
    assert found["top"][0]["setting"] == {"a": "-Wl,-O1", "b": "7"}
    assert found["top"][0]["against_baseline"]["estimate"] == pytest.approx(6, abs=0.1)
    assert document("analyze", "results.csv")["baseline"] == found["baseline"]


def test_a_dry_run_shows_commands_and_warnings_and_leaves_nothing():
    options = ["--factor", "a", "b", "--dry-run", "--time", "--jobs", "2", "--build", "make"]
    done = invoke(*shell("touch {a}{sed}", *options, budget=3))
    assert len(set(done.stdout.splitlines())) == 3
    for warning in ("Did you mean {seed}?", "never uses {b}", "timings", "parallel builds"):
        assert warning in done.stderr
    assert os.listdir() == []


def test_it_stops_when_the_first_runs_all_fail_and_keeps_their_output():
    with pytest.raises(ValueError, match=r"first 4 runs all failed.*oops.*results\.csv\.runs/4"):
        invoke(*command_line("print('so far'); sys.exit('oops')", "--repeats", "2"))
    assert cells() == ["failed"] * 4
    kept = [Path("results.csv.runs/1", name).read_text() for name in ("stdout.txt", "stderr.txt")]
    assert kept == ["so far\n", "oops\n"]
    assert document(*command_line(SCORE))["runs"] == 16


def test_a_program_that_is_not_there_is_named_before_any_row():
    with pytest.raises(OSError, match="'no-such-program' was not found"):
        invoke("run", "--factor", "a", "--budget", "2", "--", "no-such-program")
    assert not Path("results.csv").exists()


@pytest.mark.parametrize(
    ("slow", "fast"),
    [("1.2 msec", "600 usec"), ("1.2 GB/s", "600 MB/s"), ("1 min 50 s", "55 s"), ("1 200", "600")],
)
def test_scores_are_kept_in_one_unit_even_across_a_resume(slow, fast):
    for budget in (2, 4):
        invoke(*shell("echo score: {a}", "--factor", f"a={fast},{slow}", "b", budget=budget))
    scores = {(row["a"], float(row["score"])) for row in rows()}
    assert len(scores) == 2
    assert dict(scores)[slow] == pytest.approx(2 * dict(scores)[fast])


def test_scores_that_cannot_be_compared_stop_it():
    with pytest.raises(ValueError, match="in one unit"):
        invoke(*shell("echo score: 2 {a}", "--factor", "a=it/s,s/it"))
    assert cells() == ["2.0", "failed"]


def test_workers_share_a_file_and_its_budget():
    Path("link.csv").symlink_to("results.csv")
    line = shell("sleep 0.2; echo {a}{b}", "--factor", "a=1,2,3,4", "b=1,2,3,4", budget=12)
    calls = [[line[0], "--results", name, *line[1:]] for name in ("results.csv", "link.csv")]
    workers = [subprocess.Popen([sys.executable, "-m", "wwblab.cli", *call]) for call in calls]
    assert [worker.wait() for worker in workers] == [0, 0]
    assert len(set(cells())) == len(cells()) == len(set(cells("run"))) == 12


def test_a_file_that_cannot_be_written_is_found_before_the_first_run():
    Path("file").touch()
    with pytest.raises(OSError, match="file"):
        invoke(*shell("touch ran; echo {a}", "--factor", "a", "--results", "file/results.csv"))
    assert os.listdir() == ["file"]


def test_a_named_score_beats_a_bare_number_and_steers_beside_the_time():
    options = ["--factor", "a=1,2", "--time", "--response", "size"]
    found = document(*shell("echo size: 0.{a}; echo 42", *options))
    assert (found["response"], sorted(cells("size"))) == ("size", ["0.1", "0.2"])
    assert found["other_responses"]["seconds"]["minimize"]


def test_no_secret_reaches_a_file_or_a_page(monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "madeup-exported")

    def line(token):
        script = (
            f"export HF_TOKEN={token}; env >&2; : madeup-exported; test {{a}} != 3 && echo {{a}}"
        )
        return shell(script, "--factor", "a=1,2,3", "--html", "page.html", "--export", "tables")

    for token in ("madeup1", "madeup2"):  # A new token makes no other command.
        assert "madeup" not in invoke(*line(token)).output
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert Path("results.csv.runs") in {path.parent.parent for path in files}
    assert not any(b"madeup" in path.read_bytes() for path in files)


def test_timing_builds_once_for_each_setting_and_interleaves_the_repeats():
    options = ["--factor", "a=1,2,3", "--time", "--repeats", "3", "--build"]
    build = "sh -c 'echo {a} > {dir}/built; echo b >> log'"
    invoke(*shell("cat {dir}/built >> log", *options, build))
    order = cells("a")[:3]
    assert cells("a") == order * 3
    assert Path("log").read_text().split() == [x for a in order for x in "b" + a] + order * 2


def test_a_build_in_place_is_not_interleaved():
    options = ["--factor", "a=1,2", "--time", "--repeats", "2", "--build"]
    invoke(*shell("cat built >> log", *options, "sh -c 'echo {a} > built; echo b >> log'"))
    first, _, second, _ = cells("a")
    assert Path("log").read_text().split() == ["b", first, first, "b", second, second]


def test_cpu_time_and_peak_memory_are_the_program_s_own():
    code = "import time; x = b'1' * {mb} * 2**20; time.sleep(0.3)"
    measured = ["--time", "--response", "peak_memory", "--response", "cpu_seconds"]
    found = document("run", "--budget", 2, "--factor", "mb=1,60", *measured, "--", *python(code))
    assert (found["response"], found["unit"], found["minimize"]) == ("peak_memory", "MiB", True)
    for row in rows():
        assert 0 < float(row["peak_memory"]) - int(row["mb"]) < 20
        assert 0 < float(row["cpu_seconds"]) < float(row["seconds"]) - 0.25


def test_it_ends_by_the_clock(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 2 * Path("ran").exists(), perf_counter=time.time)
    monkeypatch.setattr("wwblab.studies.loop.time", clock)
    program = "sh", "-c", "touch ran; echo {mask}"
    invoke("run", "--factor", "a", "b", "--max-time", "1s", "--", *program)
    assert len(rows()) == 1


def test_a_new_factor_needs_the_level_that_old_runs_had():
    line = "echo $(({a} + 5 * ${WWB_C:-1}))"
    invoke(*shell(line, "--factor", "a=1,2,3"))
    with pytest.raises(ValueError, match="--was c="):
        invoke(*shell(line, "--factor", "c=0,1"))
    found = document(*shell(line, "--factor", "c=0,1", "--was", "c=1"))
    assert (cells("c"), found["main_effects"]["c"]["estimate"]) == ([*"111000"], 5)


def test_a_search_keeps_to_what_is_fixed_and_required_and_learns_from_failures():
    script = "test {n} -le 6 && echo speed: $(({n} * {k})) && echo size: {k}"
    options = ["--factor", "n=1,2,3,4,5,6,7,8,9,10", "k=1,2,3,4,5,6", "c", "--goal", "best"]
    options += ["--response", "speed", "--response", "size:min", "--require", "size<5"]
    document(*shell(script, *options, "--fix", "c=1", budget=18))
    assert set(cells("c")) == {"1"}
    assert cells("speed").count("failed") <= 6
    assert "24.0" in cells("speed")
    assert "require=size%20%3C%205" in Path("results.csv").read_text()


@pytest.mark.parametrize(("options", "lower"), [([], True), (["--maximize"], False)])
def test_a_score_in_a_unit_of_time_is_minimised_unless_it_is_said_otherwise(options, lower):
    assert (
        document(*shell("echo score: {a} ms", "--factor", "a=1,2", *options))["minimize"] == lower
    )
    assert analyze("results.csv").minimize == lower
