import json
import os
import signal
import subprocess
import sys
import time

import pytest
from filelock import FileLock
from tests.lab.studies.tables import EFFECTS, document, invoke, mains

from wwblab.studies import analyze
from wwblab.studies.factors import NamedFactor, NamedSpace
from wwblab.studies.running.command import Command

PRELUDE = "import os, sys, time; A, B, C = map(int, os.environ['WWB_MASK']);"
SCORE = "print(20.25 + 8 * A - 2.5 * B + 0.5 * C + 4 * A * C)"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def python(code, *arguments):
    return [sys.executable, "-S", "-c", code, *arguments]


def command_line(code, *options, budget=8):
    return [
        "run",
        "--factor",
        "A",
        "B",
        "C",
        "--budget",
        str(budget),
        *options,
        "--",
        *python(PRELUDE + code),
    ]


def cells(tmp_path):
    return [line.split(",")[-1] for line in (tmp_path / "results.csv").read_text().split()[1:]]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_it_resumes_and_ends_with_the_analysis(tmp_path):
    assert "Best measured" in invoke(*command_line(SCORE, budget=3)).stdout
    found = json.loads(invoke(*command_line(SCORE, "--jobs", "3", "--json", budget=99)).stdout)
    assert {name: e["estimate"] for name, e in found["main_effects"].items()} == EFFECTS
    assert len(cells(tmp_path)) == 8
    assert document("analyze", "results.csv", "--response", "score") == found


def test_jobs_run_at_the_same_time(tmp_path):
    meet = "open(f'{A}{B}{C}.on', 'w')\nwhile str(os.listdir()).count('.on') < 2: time.sleep(0.1)\n"
    invoke(*command_line(meet + SCORE, "--jobs", "2", "--timeout", "60", budget=2))
    assert all(float(cell) for cell in cells(tmp_path))


def test_failures_are_recorded_and_retried_but_impossible_runs_are_not(tmp_path):
    faults = "\nif A + B + C == 0: sys.exit(print('impossible'))\nif A * B * C: sys.exit('oops')\n"
    assert "exit status 1: oops" in invoke(*command_line(faults + SCORE)).stderr
    assert sorted(cells(tmp_path))[-2:] == ["failed", "impossible"]
    invoke(*command_line(SCORE))
    assert cells(tmp_path)[8:] == ["30.25"]
    assert analyze("results.csv", "score").runs == 7


def test_levels_reach_the_program_untouched(tmp_path):
    level = "$(touch x); `touch y` {B}"
    space = NamedSpace.of([NamedFactor("my flag", ("", level)), NamedFactor("B", ("0", "1"))])
    code = (
        "import os, sys; open('seen', 'w').write(repr([os.environ['WWB_MY_FLAG'], *sys.argv[1:]]))"
    )
    command = Command(python(code, "{my flag}", "-b{B}", "{mask}", "{other}"), space, "score")
    command((1, 0))
    assert (tmp_path / "seen").read_text() == repr([level, level, "-b0", "10", "{other}"])
    command((0, 1))
    assert (tmp_path / "seen").read_text() == repr(["", "-b1", "01", "{other}"])
    assert os.listdir() == ["seen"]


@pytest.mark.parametrize(
    ("output", "pattern", "cell"),
    [
        ("1\nepoch 3\n-2.5e-3\ndone in 4 s", None, "-0.0025"),
        ('{"score": 0.5, "f1_score": 9}', None, "0.5"),
        ("took 12.5 s", r"took (\S+) s", "12.5"),
        ("took 12.5 s", None, "failed"),
        ("Score: 54s", None, "54.0 s"),
        ("score = 1e-5 ms (wall)", None, "1e-05 ms"),
        ("score: 3 steps: 9", None, "3.0"),
        ("{'score': 0.5, 'loss': 9}", None, "0.5"),
        ("score: 1m30s", None, "failed"),
        ("1\nnan", None, "failed"),
        ("1,250", None, "failed"),
        ("", None, "failed"),
    ],
)
def test_the_score_is_found_or_the_run_fails(output, pattern, cell):
    arguments = python("import sys; print(sys.argv[1])", output)
    assert (
        Command(arguments, NamedSpace.of([NamedFactor("A")]), "score", pattern=pattern)((0,)).cell
        == cell
    )


def test_scores_in_two_units_are_kept_but_never_compared(tmp_path):
    with pytest.raises(ValueError, match="one unit"):
        invoke(*command_line("print('score:', '1.2 s' if A else '900 ms')"))
    assert (tmp_path / "results.csv").read_text().count("900.0 ms") == 4


def test_a_time_limit_ends_the_run_and_its_children():
    os.mkfifo("alive")
    reader = os.open("alive", os.O_RDONLY | os.O_NONBLOCK)
    code = (
        "import os, time; os.write(os.open('alive', os.O_WRONLY), b'!'); os.fork(); time.sleep(600)"
    )
    assert (
        Command(python(code), NamedSpace.of([NamedFactor("A")]), "score", timeout=2)((0,)).cell
        == "timeout"
    )
    os.set_blocking(reader, True)
    with open(reader, "rb") as pipe:
        assert pipe.read() == b"!"  # The pipe ends only once both processes have.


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
    before = cells(tmp_path)
    invoke(*command_line(SCORE))
    assert (len(before), cells(tmp_path)[:3], len(cells(tmp_path))) == (3, before, 8)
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
        ("", ["--timeout", "0"], "time limit"),
        ("", ["--html", "results.csv"], "would overwrite"),
    ],
)
def test_mistakes_are_named_before_anything_runs(write, existing, options, message):
    path = write(existing)
    with pytest.raises(ValueError, match=message):
        invoke(*command_line(SCORE, *options))
    assert path.read_text() == existing


def test_one_writer_at_a_time():
    with FileLock(".results.csv.lock"), pytest.raises(ValueError, match="another wwb run"):
        invoke(*command_line(SCORE))
