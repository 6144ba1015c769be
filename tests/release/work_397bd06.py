"""One user's calls. They were made with release 397bd06, and the tests make them again.

The stored files depend on this text, so change no call.
"""

from dataclasses import replace

from sklearn.linear_model import Ridge as SklearnRidge
from tests.release import plugins

from wwbcore import HammingGP, Method, Ridge, Structured
from wwblab.agents import run_agent
from wwblab.catalog import build_task, generate, load_catalog
from wwblab.episodes import Conditions, Settings
from wwblab.sweeps import Synthetic, run_sweep

PLUGINS = "tests.release.plugins"
MCP_SETTINGS = Settings(model="client", cohort="first", budget=6)


def sweep_of_tasks(out, **options):
    short = HammingGP(lengths=[1, 2])
    methods = [
        "gp-effect",
        "random-pair",
        "ridge-pair-equiv",
        "gp-grid+ridge-main",
        "structured",
        short,
        Method(short, short, name="gp-short"),
        Method("random", Ridge(1, penalties=[0.5]), equivalence=True),
        Method(Structured(), "ridge-pair"),
        Method("gp-effect", Structured(), name="gp-then-structured"),
        Method([1, 2, 4, 8], "gp"),
        Method(plugins.farthest, plugins.MeanFill()),
        SklearnRidge(alpha=0.5),
        f"{PLUGINS}:PAIRED",
    ]
    tasks = load_catalog().select(["wine", "co2", "wine__d6"])
    return run_sweep(tasks, methods, [2, 4], out=out, purchases=True, **options)


def sweep_of_generated_tables(out, **options):
    return run_sweep(Synthetic(8, 4), ["gp-effect", "random-pair"], [4, 8], 2, out=out, **options)


SWEEPS = {"tasks": sweep_of_tasks, "generated": sweep_of_generated_tables}


def sweep_of_percentages(out):
    """The release clipped these estimates to [0, 1]."""
    wine = load_catalog()["wine"]
    task = replace(wine, name="percent", table=100 * wine.table)
    return run_sweep([task], ["random-pair"], [4, 8], 32, out=out)


def sweep_of_namesakes(out):
    """The release played only one of the two."""
    methods = [Method("random", lambda evidence, fill=fill: [fill] * 16) for fill in (0.2, 0.8)]
    return run_sweep(Synthetic(32, 4), methods, [4, 8], out=out)


WRONG_SWEEPS = {"percentages": sweep_of_percentages, "namesakes": sweep_of_namesakes}


class Oven:
    """A function to build a task from. It fails with the heat on, if it is ``broken``."""

    def __init__(self, broken=False):
        self.broken, self.calls = broken, 0

    def __call__(self, heat, fan, lid):
        self.calls += 1
        if heat and self.broken:
            raise OSError("no power")
        score = 2 + (4 + 2 * int(fan) if heat else 0) + int(lid)
        return score, [score]


def build(oven, folder, name):
    return build_task(oven, folder, name=name, score_range=(0, 10), rules={"fan": {"heat": False}})


def generate_two(folder):
    return generate(folder, seed=5, count=2)


def agent(tools):
    d = len(tools.card["factor_order"])
    tools.observe_many([format(1 << factor, f"0{d}b") for factor in range(d)])
    tools.observe_many([format(2**d - 1 - (1 << factor), f"0{d}b") for factor in range(d)])
    tools.call("observe_many", {"masks": ["not a mask"]})
    tools.submit_draft({format(mask, f"0{d}b"): 0.5 for mask in range(2**d)})
    tools.submit_diagnosis(estimator="ridge_pair")


def run_attempts(player, folder):
    tasks = load_catalog().select(["wine", "co2"])
    conditions = Conditions(drafts=True, mutation=1)
    return run_agent(player, folder, tasks, [8], name="mine", conditions=conditions)


# With opt=O3 and lto it cannot be built; with cache alone it fails until the file `mended` exists.
PROGRAM = """
opt=$0 lto=$1 cache=$2
if [ $opt$lto = O31 ]; then echo impossible; exit; fi
if [ $opt$lto$cache = O101 ] && [ ! -e mended ]; then exit 1; fi
echo "score: $((60 - 5 * $(echo $opt | tr -d O) - 4 * lto - 2 * cache))"
"""
RUN = [
    *("run", "--factor", "opt=O1,O3", "lto", "cache", "--budget", "8", "--minimize", "--json"),
    *("--", "sh", "-c", PROGRAM),
    *("{opt}", "{lto}", "{cache}"),
]
SUGGEST = ["suggest", "plan.csv", "--response", "yield", "--count", "4"]
SUGGEST_FACTORS = ["--factor", "heat=20,60", "--factor", "stirred=no,yes", "--factor", "salt=0,1"]
