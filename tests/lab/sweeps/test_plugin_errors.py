"""A plug-in's exception says where it arose, wherever it ran."""

import json
import sys

import numpy as np
import pytest
from distributed import LocalCluster

import wwbcore
from wwblab.sweeps import SweepFolder, Synthetic, run_sweep

SOURCE = """
import numpy as np

class Stubborn(Exception):
    def __init__(self, this, that):
        super().__init__(f"{this} and {that}")

def invert(matrix):
    return np.linalg.inv(matrix)

def singular(evidence):
    return invert(np.zeros((2, 2)))

def stubborn(evidence):
    raise Stubborn(1, 2)

def short(evidence):
    return [0.0]
"""


@pytest.fixture
def failing(tmp_path, monkeypatch, sweep_command):
    (tmp_path / "faulty.py").write_text(SOURCE)
    (tmp_path / "unfinished.py").write_text("\nundefined\n")
    monkeypatch.chdir(tmp_path)

    def run(estimator, *more):
        method = f"random+{estimator}"
        code, out, err = sweep_command("--task", "wine", "--budget", 5, "--method", method, *more)
        assert (code, out) == (1, "")
        files = [line.split("/")[-1] for line in err.splitlines() if line.startswith("  File")]
        return files, err

    yield run
    sys.modules.pop("faulty", None)


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, processes=False, silence_logs=50, **options) as started:
        yield started.scheduler_address


@pytest.mark.parametrize("where", ["--threads", "--scheduler"])
def test_the_command_shows_the_users_own_code_and_the_episode(failing, cluster, where):
    more = where, cluster if where == "--scheduler" else 2, "--out", "rows"
    files, err = failing("faulty:singular", *more)
    assert files == ['faulty.py", line 12, in singular', 'faulty.py", line 9, in invert']
    assert err.endswith(
        "LinAlgError: Singular matrix\n"
        "Raised by the method random+faulty:singular, on table wine, at budget 5 and seed 0.\n"
    )
    assert not SweepFolder("rows").shards  # so the mended plug-in may use it

    files, err = failing("faulty:stubborn", *more)
    assert files == ['faulty.py", line 15, in stubborn']
    assert "Stubborn: 1 and 2\nRaised by the method" in err


def test_a_bad_result_names_its_episode_and_shows_none_of_our_code(failing):
    files, err = failing("faulty:short")
    assert files == []
    assert "must be 16 values" in err
    assert "on table wine" in err


def test_a_module_that_fails_as_it_loads_shows_its_line(failing):
    files, err = failing("unfinished:anything")
    assert files == ['unfinished.py", line 2, in <module>']
    assert "cannot load 'unfinished:anything': NameError" in err


def test_a_generated_table_is_named_by_its_number_in_the_sweep(small_shards):
    tables = Synthetic(100, 4)
    [unlucky] = tables.tables(70, 71)

    def picky(evidence):
        if np.array_equal(evidence.values, unlucky[evidence.masks]):
            raise KeyError("no")
        return np.zeros(16)

    with pytest.raises(KeyError, match="on table 70, at budget 4 and seed 0"):
        run_sweep(tables, [wwbcore.Method("random", picky)], [4])


def test_a_worker_with_another_backend_refuses(cluster, tmp_path, monkeypatch):
    names = iter(["planned"])  # The plan asks first, and then the worker.
    monkeypatch.setattr(wwbcore, "backend_name", lambda: next(names, "other"))
    with pytest.raises(ValueError, match=r"runs the other backend.*WWBCORE_BACKEND=planned"):
        run_sweep(Synthetic(2, 4), ["gp-effect"], out=tmp_path, scheduler=cluster)
    assert not list(tmp_path.glob("*.parquet"))


def test_what_a_plug_in_prints_stays_out_of_the_json(tmp_path, monkeypatch, sweep_command):
    (tmp_path / "chatty.py").write_text("def fill(e):\n    print('hello')\n    return [0] * 16\n")
    monkeypatch.chdir(tmp_path)
    code, out, err = sweep_command("--task", "wine", "--method", "random+chatty:fill", "--json")
    assert (code, json.loads(out)["records"]) == (0, 1)
    assert "hello" in err
