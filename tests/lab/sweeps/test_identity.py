"""A method is what it does, and not what it is called."""

import functools
import json
import os
import subprocess
import sys
import threading
from functools import partial

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from tests.lab.sweeps.helpers import rows_in
from tests.release import plugins
from tests.release.frozen import FIRST

import wwbcore
from wwbcore import Method
from wwblab.sweeps import SweepFolder, Synthetic, run_sweep
from wwblab.sweeps.identity import identify

TABLES = Synthetic(3, 4)


def fill(evidence, level=0.5):
    return np.full(2**evidence.n_factors, level)


def filler(level):
    def flat(evidence):
        return fill(evidence, level)

    return flat


class Fill:
    def __init__(self, level):
        self.level = level

    def __call__(self, evidence):
        return fill(evidence, self.level)


def names_of(methods):
    return run_sweep(TABLES, methods, [4]).summary["method"].tolist()


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (filler, "random+flat(level={})"),
        (Fill, "random+Fill(level={})"),
        (lambda level: Fill(level).__call__, "random+__call__(level={})"),
        (lambda level: partial(fill, level=level), "random+fill(level={})"),
        (lambda level: lambda e, at=level: fill(e, at), "random+<lambda>(at={})"),
        (lambda level: Ridge(alpha=level), "random+Ridge(alpha={})"),
    ],
)
def test_each_setting_of_a_parameter_is_kept_and_named(tmp_path, make, name):
    methods = [Method("random", make(level)) for level in (0.25, 0.75, 0.25)]
    sweep = run_sweep(TABLES, methods, [4], out=tmp_path)
    assert sweep.summary["method"].tolist() == [name.format(0.25), name.format(0.75)]
    expected = wwbcore.sweep(TABLES.tables(0, 3), methods[:2], [4], bounds=(0, 1))
    assert rows_in(tmp_path)["grid_mae"].tolist() == expected.grid_mae.ravel().tolist()
    again = [Method("random", make(level)) for level in (0.75, 0.25)]
    assert run_sweep(TABLES, again, [4], out=tmp_path).resumed == 6


def test_lambdas_that_differ_in_code_get_names_that_do_not_depend_on_their_order():
    methods = [Method("random", lambda e: fill(e) / 2), Method("random", lambda e: fill(e) / 3)]
    first, second = names_of(methods)
    assert first.startswith("random+<lambda>#")
    assert names_of(methods[::-1]) == [second, first]


def test_plugins_that_hide_their_contents_are_never_merged():
    one, other = Fill(0.5), Fill(0.5)
    one.lock, other.lock = threading.Lock(), threading.Lock()
    assert len(set(names_of([Method("random", part) for part in (one, other, one)]))) == 2


def test_lists_of_masks_and_kernels_are_told_apart_without_addresses():
    kernels = [wwbcore.KernelGP(lambda a, b, p=p: (1.0 + a @ b.T) ** p) for p in (1, 2)]
    names = names_of([Method([1], "gp"), Method([2], "gp"), *kernels])
    assert names[:2] == ["fixed+gp(order=[1])", "fixed+gp(order=[2])"]
    assert len(set(names)) == 4
    assert "0x" not in "".join(names)


def test_a_name_says_nothing_of_being_built_in(tmp_path):
    methods = [Method("gp-effect", fill, name="structured"), Method("random", "ridge-pair"), "gp"]
    run_sweep(TABLES, methods, [4], out=tmp_path)
    found = map(
        SweepFolder(tmp_path).manifest.identities.get, ["structured", "random+ridge-pair", "gp"]
    )
    assert [(one.built_in, one.design, one.estimator) for one in found] == [
        (None, "gp-effect", None),
        ("random-pair", "random", "ridge-pair"),
        (None, "random", "gp"),
    ]


def test_version_1_gives_the_identities_that_it_can(tmp_path):
    then = SweepFolder(FIRST / "sweeps" / "tasks").manifest
    methods = ["gp-effect", "ridge-pair-equiv", "gp-grid+ridge-main", "structured+ridge-pair"]
    run_sweep(TABLES, methods, [2], out=tmp_path)
    assert {name: then.identities[name] for name in methods} == SweepFolder(
        tmp_path
    ).manifest.identities
    # Only one method is there twice, as gp-short and under the name that its settings give it.
    assert len({then.identities[name].digest for name in then.methods}) == len(then.methods) - 1
    short = wwbcore.HammingGP(lengths=[1, 2])
    assert then.identities["gp-short"].digest == identify(Method.of(short)).digest
    assert then.identities["gp-then-structured"].estimator == "structured"
    regressor = then.identities["random+Ridge"]
    assert (regressor.design, regressor.estimator, regressor.built_in) == ("random", None, None)


def test_an_imported_method_keeps_its_name():
    assert names_of([f"{plugins.__name__}:PAIRED", plugins.PAIRED]) == ["paired"]


def test_a_plugin_that_keeps_notes_as_it_plays_resumes_on_the_users_word(tmp_path):
    calls = []

    def counting(evidence):
        calls.append(1)
        return fill(evidence)

    sweep = partial(run_sweep, TABLES, [Method("random", counting)], [4], out=tmp_path)
    sweep()
    with pytest.raises(ValueError, match="same_methods=True"):
        sweep()
    assert sweep(same_methods=True).resumed == len(calls) == 3


def test_playing_changes_no_digest(tmp_path):
    short = wwbcore.HammingGP(lengths=[1, 2])
    inner = Method(short, short)
    methods = [
        inner,
        Ridge(),
        wwbcore.KernelGP(lambda a, b: 1.0 + a @ b.T),
        Method("random", lambda e: wwbcore.fit(e.masks, e.values, 4, inner).table),
    ]
    assert [run_sweep(TABLES, methods, [4], out=tmp_path).resumed for _ in range(2)] == [0, 12]


def test_built_in_methods_keep_their_digests():
    """Stored folders hold these, so neither wwbcore nor joblib may move them."""
    methods = ["gp-effect", wwbcore.HammingGP(lengths=[1, 2]), Method([1, 2], "gp")]
    assert [identify(Method.of(method)).digest[:8] for method in methods] == [
        "85949471",
        "88649d4e",
        "9c38f71e",
    ]


@pytest.mark.parametrize(
    "make",
    [
        lambda level: wwbcore.KernelGP(lambda a, b: level + a @ b.T),
        lambda level: Method("random", wwbcore.declare(batched=True)(filler(level))),
        lambda level: Method("random", functools.singledispatch(filler(level))),
        lambda level: Method("random", np.vectorize(filler(level))),
        lambda level: Method("random", partial(fill, level={filler(level)})),
        lambda level: Method("random", Fill([threading.Lock(), level])),
        lambda level: Method("random", Fill(np.full(5000, 0.5) + level * (np.arange(5000) == 9))),
        lambda level: Method.of(make_pipeline(FunctionTransformer(filler(level)), Ridge())),
    ],
)
def test_a_setting_counts_wherever_it_is_held(make):
    one, again, other = (identify(Method.of(make(level))).digest for level in (0.25, 0.25, 0.75))
    assert one == again != other


SOURCE = """
import dataclasses, functools
import numpy as np
from scipy.stats import norm
from sklearn.pipeline import make_pipeline
from sklearn.linear_model import Ridge
LEVEL = 0.5
WORDS = {"some", "words", "in", "any", "order"}
@functools.cache
def level():
    return LEVEL if "a" not in {"b", "c", "d"} | WORDS else 0
@dataclasses.dataclass
class Flat:
    weights: object
    def __call__(self, evidence):
        return np.full(2**evidence.n_factors, level() * 1)
flat = Flat([np.ones(3), norm, make_pipeline(Ridge(alpha=2))])
"""


def loaded(source):
    exec(source, scope := {"__name__": __name__})
    return Method("random", scope["flat"])


@pytest.mark.parametrize(
    "edit", [("= 0.5", "= 0.6"), ("* 1", "* 2"), ("else 0", "else 1"), ("(3)", "(4)"), ("=2", "=3")]
)
def test_a_resume_notices_an_edit_to_anything_that_the_plugin_reaches(tmp_path, edit):
    run_sweep(TABLES, [loaded(SOURCE)], [4], out=tmp_path)
    assert run_sweep(TABLES, [loaded("# A comment.\n" + SOURCE)], [4], out=tmp_path).resumed == 3
    with pytest.raises(ValueError, match=r"the definition of random\+Flat"):
        run_sweep(TABLES, [loaded(SOURCE.replace(*edit))], [4], out=tmp_path)


def test_a_digest_is_the_same_in_another_process_and_folder(tmp_path):
    manifests = []
    for number in ("1", "2"):
        (folder := tmp_path / number).mkdir()
        (folder / "mine.py").write_text("\n" * int(number) + SOURCE)
        command = "sweep --synthetic 1 --factors 3 --method random+mine:flat --out rows"
        subprocess.run(
            [sys.executable, "-m", "wwblab.cli", *command.split()],
            cwd=folder,
            env=os.environ | {"PYTHONHASHSEED": number},
            check=True,
        )
        manifests.append((folder / "rows" / "_manifest.json").read_text())
    assert manifests[0] == manifests[1]
    assert json.loads(manifests[0])["identities"]["random+mine:flat"]["digest"]


OWN_MODULES = {
    "mine.py": """
import abc, enum, typing
import helper
class Kind(enum.Enum):
    FLAT = 1
class Pair(typing.NamedTuple):
    low: float
    high: float
class Base(abc.ABC):
    @property
    def level(self):
        return helper.level(2) * self.scale()
    @staticmethod
    def scale():
        return Pair(0.5, 1.0).low
class Flat(Base):
    kind = Kind.FLAT
    def __init__(self):
        super().__init__()
    def __call__(self, evidence):
        return [self.level for _ in range(2**evidence.n_factors)]
""",
    "helper.py": "def level(depth):\n    return level(depth - 1) if depth else 0.75\n",
}


def test_the_command_resumes_until_a_module_of_the_plugin_is_edited(tmp_path, wwb):
    for name, source in OWN_MODULES.items():
        (tmp_path / name).write_text(source)
    command = [
        "sweep",
        "--synthetic",
        "2",
        "--factors",
        "3",
        "--method",
        "random+mine:Flat",
        "--out",
        "rows",
    ]
    # The second process has other hashes of text, and loads the modules from their bytecode.
    sweep = partial(wwb, *command, cwd=tmp_path)
    assert sweep(env={"PYTHONHASHSEED": "1", "PYTHONDONTWRITEBYTECODE": ""}).returncode == 0
    assert "2 records were already" in sweep(env={"PYTHONHASHSEED": "2"}).stderr
    (tmp_path / "helper.py").write_text(OWN_MODULES["helper.py"].replace("0.75", "0.5"))
    refused = sweep()
    assert refused.returncode != 0
    assert "add --same-methods" in refused.stderr
    assert "2 records were already" in sweep("--same-methods").stderr
