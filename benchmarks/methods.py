"""asv: every method and estimator on both backends, beside the NumPy baselines."""

from functools import partial

import numpy as np

import wwbcore

from ._case import BACKENDS, _Case
from .baselines import gp, ridge, tables
from .kernels import RULES

# name -> (factors, budget, tables)
SIZES = {"d=4, B=8": (4, 8, 4096), "d=6, B=20": (6, 20, 512)}
PLAIN_METHODS = [name for name in wwbcore.METHODS if not name.endswith("-equiv")]


def _sweep(method, size, threads=1):
    d, budget, count = SIZES[size]
    truths = wwbcore.synthetic_tables(count // 256 if "structured" in method else count, d)
    # A task's table obeys its rules.
    rules = RULES if method.endswith("-equiv") else ()
    truths = truths[:, wwbcore.representatives(d, rules)] if rules else truths
    options = {"bounds": (0, 1), "rules": rules, "threads": threads}
    return partial(wwbcore.sweep, truths, [method], [budget], **options)


class Sweep(_Case):
    param_names = ("method", "size", "backend")
    params = (PLAIN_METHODS, list(SIZES), BACKENDS)

    def prepare(self, method, size):
        return _sweep(method, size)


class SweepVariants(_Case):
    """The ``-equiv`` forms and shared inference, at d=6."""

    param_names = ("method", "backend")
    params = ([*(name + "-equiv" for name in PLAIN_METHODS), "gp-effect+ridge-pair"], BACKENDS)

    def prepare(self, method):
        return _sweep(method, "d=6, B=20")


class TwoThreads(_Case):
    param_names = ("backend",)
    params = (BACKENDS,)

    def prepare(self):
        return _sweep("gp-effect", "d=6, B=20", threads=2)


class Fit(_Case):
    """Leave-one-out, the mean and the standard deviation, from 40 runs of 8 factors."""

    param_names = ("estimator", "backend")
    params = (["ridge-main", "ridge-pair", "gp", "structured"], BACKENDS)

    def prepare(self, estimator):
        masks = np.random.default_rng(0).permutation(2**8)[:40]
        values = wwbcore.synthetic_tables(1, 8)[0, masks]
        return lambda: wwbcore.fit(masks, values, 8, estimator).std


class Explore(_Case):
    """One episode on a large cube, stepped from Python."""

    param_names = ("method", "backend")
    params = (["ridge-pair", "gp-effect", "structured"], BACKENDS)

    def prepare(self, method):
        truth = wwbcore.synthetic_tables(1, 12)[0]
        return partial(wwbcore.explore, truth.__getitem__, 12, 16, method)


class Baseline(_Case):
    """Plain NumPy: one episode or one table. These move with the machine, not with our code."""

    param_names = ("work", "backend")
    params = (["gp-effect d=4", "gp-effect d=6", "random-pair", "score", "pairs"], ["auto"])

    def prepare(self, work):
        small, large, huge = (np.random.default_rng(0).random(2**d) for d in (4, 6, 18))
        return {
            "gp-effect d=4": partial(gp.plain, small, 8),
            "gp-effect d=6": partial(gp.plain, large, 20),
            "random-pair": partial(ridge.plain, large, 20, 0),
            "score": partial(tables.score, huge, huge**2),
            "pairs": partial(tables.pair_interactions, huge),
        }[work]
