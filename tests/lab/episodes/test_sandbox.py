import json
import os
import re
import shutil
import socket
import subprocess
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import pytest

from wwblab.episodes import Episode, Limits, RefusedError, read_record
from wwblab.episodes._sandbox import _mounts, _run, calculate, sandbox_problem

OBSERVATIONS = [
    {"mask": mask, "utility": utility}
    for mask, utility in {"000": 0.1, "111": 0.9, "010": 0.4, "100": 0.2}.items()
]


def run(code, with_wwbcore=False, **limits):
    options = {"helpers": {"twice": lambda text: 2 * text}, "with_wwbcore": with_wwbcore}
    return calculate(code, OBSERVATIONS, Limits(**limits), **options)


def output(code, **options):
    receipt = run(f"import json, os\n{code}", **options)
    assert receipt["status"] == "ok", receipt
    return json.loads(receipt["stdout"])


def folder_of(package):
    return Path(find_spec(package).origin).parent


@pytest.fixture(scope="module")
def visible():
    """The name and size of every file in the sandbox."""
    code = """
paths = (os.path.join(folder, name) for folder, _, names in os.walk("/") for name in names)
kept = (p for p in paths if os.path.isfile(p) and not p.endswith(".pyc"))
print(json.dumps([[os.path.basename(p), os.path.getsize(p)] for p in kept]))
"""
    return {tuple(entry) for entry in output(code, with_wwbcore=True, output_bytes=2**24)}


@pytest.mark.parametrize(
    ("package", "pattern"),
    [
        ("wwblab", "catalog/tables/evaluator/references/*.json"),
        ("wwblab", "catalog/_workflows/[a-z]*.py"),
        ("sklearn", "datasets/data/*.csv*"),
        ("sklearn", "datasets/images/*.jpg"),
        ("sklearn", "datasets/tests/data/openml/*/*.gz"),
        ("statsmodels", "datasets/*/*.csv"),
        ("skimage", "data/*.png"),
        ("networkx", "generators/social.py"),
    ],
)
def test_installed_truth_and_data_are_nowhere_in_the_sandbox(visible, package, pattern):
    hidden = {(path.name, path.stat().st_size) for path in folder_of(package).glob(pattern)}
    control = folder_of("numpy") / "version.py"
    assert (control.name, control.stat().st_size) in visible
    assert hidden
    assert not hidden & visible


def test_host_files_and_environment_are_out_of_reach(tmp_path, toy, monkeypatch):
    episode = Episode.start(tmp_path / "episode", toy, 1)
    cached = tmp_path / "cache" / "wwbcore" / "wine.csv"
    cached.parent.mkdir(parents=True)
    cached.write_text("1,2,3")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-for-this-test")
    monkeypatch.chdir(tmp_path)
    paths = [*map(str, (episode.folder / "episode.jsonl", toy.file, cached, __file__)), "toy.json"]
    code = f"print(json.dumps([[os.path.exists(p) for p in {paths}], str(os.environ)]))"
    found, environment = output(code)
    assert found == [False] * 5
    assert "made-up" not in environment

    unconfined = calculate(f"import json, os\n{code}", [], Limits(), unconfined=True)
    found, environment = json.loads(unconfined["stdout"])
    assert found == [True] * 4 + [False]
    assert "made-up" not in environment


@pytest.mark.parametrize("with_wwbcore", [True, False])
def test_only_the_allowed_packages_import(with_wwbcore):
    names = ["numpy", "scipy", "sklearn", "wwbcore", "wwblab", "statsmodels", "skimage", "networkx"]
    code = f"""
import importlib.util, sys
found = [name for name in {names} if importlib.util.find_spec(name)]
print(json.dumps(found))
"""
    assert output(code, with_wwbcore=with_wwbcore) == names[: 3 + with_wwbcore]


def test_scikit_learn_works_without_its_data():
    receipt = run("""
from sklearn.datasets import load_wine, make_regression
from sklearn.ensemble import RandomForestRegressor
x, y = make_regression(20, 2)
print(RandomForestRegressor(3, n_jobs=-1).fit(x, y).predict(x).shape)
load_wine()
""")
    assert receipt["stdout"] == "(20,)\n"
    assert "FileNotFoundError" in receipt["stderr"]


def test_a_helper_takes_and_gives_more_than_a_socket_holds():
    assert output("print(len(wwb_helpers.twice('x' * 2**21)))") == 2**22


def test_a_server_on_the_hosts_loopback_is_unreachable():
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import socket; socket.create_connection({server.getsockname()}, 2)"
        assert "PermissionError" in run(code)["stderr"]
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
        assert calculate(code, [], Limits(), unconfined=True)["status"] == "ok"


def test_only_the_scratch_folder_is_writable_and_nothing_stays():
    code = """
writable = {folder[:4]: True for folder, _, _ in os.walk("/") if os.access(folder, os.W_OK)}
print(json.dumps([writable, os.path.exists("note")]))
open("note", "w").write("x")
print("quiet", file=open(os.devnull, "w"))
"""
    for _ in range(2):
        assert output(code) == [{"/tmp": True}, False]


FORK_FOR_EVER = """
import os
while True:
    try:
        os.fork()
    except OSError:
        pass
"""


@pytest.mark.parametrize(
    ("code", "limits", "status"),
    [
        ("while True: pass", {"cpu_seconds": 1}, "cpu_limit"),
        ("import time; time.sleep(600)", {"wall_seconds": 0.5}, "wall_limit"),
        (
            "import os, time; os.close(1); os.close(2); time.sleep(600)",
            {"wall_seconds": 0.5},
            "wall_limit",
        ),
        ("hoard = []\nwhile True: hoard.append(b'x' * 2**24)", {"memory_mb": 256}, "memory_limit"),
        (FORK_FOR_EVER, {}, "process_limit"),
        ("import os; os.fork()", {}, "process_limit"),
        ("import subprocess, sys; subprocess.run([sys.executable])", {}, "process_limit"),
        ("import threading; threading.Thread().start()", {}, "process_limit"),
        ("for n in range(20_000): open(str(n), 'w')", {}, "disk_limit"),
        ("while True: print('x' * 1000)", {}, "output_limit"),
        ("wwb_helpers.twice('x' * 2**23)", {}, "output_limit"),
        ("while True: wwb_helpers.twice('x')", {"wall_seconds": 0.5}, "wall_limit"),
        ("import os\nwhile True: os.write(2, b'x')", {"output_bytes": 100}, "output_limit"),
        (
            "for n in range(99): open(str(n), 'wb').write(bytes(2**19))",
            {"disk_mb": 1},
            "disk_limit",
        ),
    ],
)
def test_a_runaway_ends_with_a_receipt_that_names_the_limit(code, limits, status):
    receipt = run(code, **limits)
    assert receipt["status"] == status, receipt
    assert "limit" in receipt["note"]
    assert len(receipt["stdout"] + receipt["stderr"]) <= Limits(**limits).output_bytes


def test_an_error_shows_the_agents_own_line():
    receipt = run("print('before')\nx = 1 / 0")
    assert (receipt["status"], receipt["stdout"]) == ("error", "before\n")
    assert "line 2, in <module>\n    x = 1 / 0" in receipt["stderr"]


@pytest.mark.parametrize("cause", ["not on the PATH", "no user namespaces here"])
def test_with_no_sandbox_the_tool_refuses(make_tools, tmp_path, monkeypatch, cause):
    if "PATH" not in cause:
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\necho {cause} >&2\nexit 1\n")
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    with pytest.raises(RefusedError, match=f"{cause}.*apt install bubblewrap.*--unconfined"):
        make_tools().calculate_python(code)
    assert not (tmp_path / "ran").exists()

    tools = make_tools(unconfined=True)
    assert tools.calculate_python(code)["status"] == "ok"
    assert (tmp_path / "ran").exists()
    assert read_record(tools.journal.record.path).settings.unconfined


@pytest.mark.parametrize(
    ("failure", "advice"),
    [
        ("Unknown option --size", r"needs bubblewrap 0\.7\.0 or later.*22\.04"),
        ("The --size option is not permitted in setuid mode", "one that is not setuid"),
        ("setting up uid map: Permission denied", "AppArmor.*/usr/bin/bwrap.*userns"),
        ("loopback: Failed RTM_NEWADDR: Operation not permitted", "AppArmor"),
        ("No permissions to create a new namespace", "max_user_namespaces"),
    ],
)
def test_the_advice_fits_the_failure(tmp_path, monkeypatch, failure, advice):
    (tmp_path / "bwrap").write_text(f"#!/bin/sh\necho 'bwrap: {failure}' >&2\nexit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert re.search(f"{failure}.*{advice}", sandbox_problem())
    assert "apt install" not in sandbox_problem()


def link_files(source, copy):
    """Mirror a folder with a link for each file, as some package managers install."""
    skipped = shutil.ignore_patterns("site-packages", "__pycache__", "test", "tests")
    shutil.copytree(source, copy, copy_function=os.symlink, ignore=skipped, dirs_exist_ok=True)


def calculate_in(python, code, *path):
    program = f"""
from wwblab.episodes import Limits
from wwblab.episodes._sandbox import calculate
print(calculate({code!r}, [], Limits())["stdout"], end="")
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path))}
    return subprocess.run([python, "-c", program], env=environment, capture_output=True, text=True)


def test_a_python_and_packages_made_of_links_work_and_hide_their_data(tmp_path):
    base, packages = tmp_path / "python", tmp_path / "packages"
    standard = Path(sysconfig.get_path("stdlib"))
    link_files(standard, base / "lib" / standard.name)
    (base / "bin").mkdir()
    (base / "bin" / "python").symlink_to(_mounts.interpreter())
    subprocess.run([base / "bin/python", "-m", "venv", "--without-pip", tmp_path / "v"], check=True)
    for folder in (*folder_of("numpy").parent.glob("numpy*"), folder_of("sklearn")):
        link_files(folder, packages / folder.name)
    # In this package, only one file is a link.
    (packages / "joblib").mkdir()
    (packages / "joblib" / "__init__.py").write_text("from joblib.linked import answer")
    (tmp_path / "elsewhere.py").write_text("answer = 42")
    (packages / "joblib" / "linked.py").symlink_to(tmp_path / "elsewhere.py")
    code = """
import joblib, numpy, os
files = [name for _, _, names in os.walk("/") for name in names]
print(numpy.linalg.det(numpy.eye(2)), joblib.answer, "wine_data.csv" in files)
"""
    own = (folder_of(name).parent for name in ("wwblab", "wwbcore", "pydantic"))
    done = calculate_in(tmp_path / "v/bin/python", code, packages, *own)
    assert done.stdout == "1.0 42 False\n", done.stderr


def test_a_numpy_that_cannot_load_fails_the_trial(monkeypatch):
    without = [word.replace("/wwb/packages/numpy", "/wwb/lost") for word in _mounts.mounts(False)]
    monkeypatch.setattr(_mounts, "mounts", lambda with_wwbcore: without)
    monkeypatch.setattr(_run, "_trial", _run._trial.__wrapped__)
    assert re.search("No module named 'numpy'.*does not mount", sandbox_problem())
