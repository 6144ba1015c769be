"""One user's calls. They were made with release a8027cd, and the tests make them again.

The stored files depend on this text, so change no call.
"""

from functools import partial

import numpy as np
from sklearn.linear_model import Ridge as SklearnRidge
from tests.release import plugins

from wwbcore import HammingGP, KernelGP, Method, Ridge, Structured
from wwblab.catalog import load_catalog
from wwblab.studies import Categorical, Ordered, Study
from wwblab.sweeps import Synthetic, run_sweep


def sweep_of_built_ins(out, **options):
    methods = [
        *("gp-effect", "random-pair", "ridge-pair-equiv", "gp-grid+ridge-main", "gp"),
        *("structured", "structured-fast", "least-squares", "gp-effect+lasso"),
        Method("random", "ridge-main", name="renamed"),
    ]
    tasks = load_catalog().select(["wine", "wine__d6"])
    return run_sweep(tasks, methods, [2, 4], out=out, purchases=True, **options)


def sweep_of_other_settings(out, **options):
    short = HammingGP(lengths=[1, 2])
    methods = [
        short,
        Method(short, "ridge-pair", name="gp-short"),
        Method("random", Ridge(1, penalties=[0.5]), equivalence=True),
        Method("gp-effect", Structured(effort=0.2)),
        Method([1, 2, 4, 8], "gp"),
        Method([3, 5, 6, 9], "gp"),
    ]
    return run_sweep(Synthetic(4, 4), methods, [2, 4], out=out, **options)


def flat(evidence, level):
    return np.full(2**evidence.n_factors, level)


def shrunk(weight):
    def nearest(evidence):
        return weight * plugins.nearest(evidence)

    return nearest


def agreement(first, second):
    return (first[:, None] == second).mean(axis=2)


def sweep_of_plugins(out, **options):
    methods = [
        "gp-effect",
        "tests.release.plugins:PAIRED",
        Method(plugins.farthest, plugins.MeanFill()),
        KernelGP(agreement),
        *(SklearnRidge(alpha=alpha) for alpha in (0.5, 2)),
        *(Method("random", shrunk(weight)) for weight in (0.5, 0.9)),
        *(Method("random", partial(flat, level=level)) for level in (0.25, 0.75)),
        Method("random", lambda evidence: plugins.nearest(evidence) / 2),
        Method("random", lambda evidence: plugins.nearest(evidence) / 3),
    ]
    return run_sweep(Synthetic(2, 4), methods, [2, 4], out=out, **options)


def sweep_of_noise_and_shares(out, **options):
    # The release swept np.arange(16) ** 1.5, whose last digits depend on the processor.
    ramp = np.sqrt(np.arange(16) ** 3)
    ramp[7] = 18.520259177452132
    tables = {"latency": [212, 180, 205, 131, 240, 199, 236, 150], "ramp": ramp}
    methods = ["gp-effect", "random-pair"]
    return run_sweep(tables, methods, ["25%", "50%"], 3, out=out, noise=0.2, **options)


SWEEPS = {
    "built-ins": sweep_of_built_ins,
    "other-settings": sweep_of_other_settings,
    "plugins": sweep_of_plugins,
    "noise-and-shares": sweep_of_noise_and_shares,
}

SPEED = """cache,batch,fuse,throughput
off,16,no,61.0
off,16,yes,64.5
off,64,no,70.0
off,64,yes,78.5
on,16,no,60.0
on,16,yes,66.0
on,64,no,75.0
on,64,yes,91.0
"""


def study_of_levels():
    factors = {
        "scaler": ["none", "standard", "robust"],
        "k": [1, 5, 15, 50],
        "size": Ordered(["S", "M", "L"]),
        "kernel": Categorical([3, None, 2.5]),
        "pca": [False, True],
    }
    return Study(
        factors,
        goal="best",
        seed=3,
        invalid=[{"scaler": "none", "k": 50}],
        inactive_unless={"pca": {"scaler": "standard"}},
    )


def study_of_repeats():
    factors = {"scaler": ["none", "standard", "robust"], "k": [1, 5, 15], "pca": [False, True]}
    return Study(factors, repeats=2, response=["accuracy", "seconds"], minimize=["seconds"])


def accuracy(run):
    return (run["scaler"] != "none") - run["k"] / 64 - run["pca"] / 4


def accuracy_and_seconds(run):
    seconds = None if (run["k"], run["seed"]) == (1, 1) else run["k"] / 8
    return {"accuracy": accuracy(run) + run["seed"] / 16, "seconds": seconds}


STUDIES = {
    "levels": (study_of_levels, accuracy),
    "repeats": (study_of_repeats, accuracy_and_seconds),
}

# O3 with lto cannot be built, and O2 without it fails until the file `mended` exists.
PROGRAM = """
if [ $0$1 = O31 ]; then echo impossible; exit; fi
if [ $0$1 = O20 ] && [ ! -e mended ]; then exit 1; fi
echo "time: $((60 - 5 * ${0#O} - 4 * $1 + $2)) ms"; echo "size: $((100 + 10 * ${0#O}))"
"""
COMMAND = ["--", "sh", "-c", PROGRAM, "{opt}", "{lto}", "{seed}"]
RUN = [
    *("run", "--factor", "opt=O1,O2,O3", "lto", "--budget", "6", "--repeats", "2"),
    *("--response", "time:min", "--response", "size:min", "--baseline", "opt=O1,lto=0"),
]
SUGGEST = [
    *("suggest", "plan.csv", "--response", "yield", "--count", "4"),
    *("--factor", "heat=20,40,60", "--factor", "stirred=no,yes"),
]
