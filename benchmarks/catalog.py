"""A replay with shared stages, beside running each configuration from scratch.

``python -m benchmarks.catalog [SOURCE...]`` prints both on one core, source by source, and checks
that their tables are equal. Set ``WWB_DATA`` to use source files that are already on disk.
"""

import argparse
import os
import sys
import time
import warnings
from collections import Counter

import numpy as np
from threadpoolctl import threadpool_limits

from wwblab.catalog import load_catalog, replay
from wwblab.catalog._workflows import workflow
from wwblab.catalog.building.recipe import builtin_recipe


def tasks_of(source):
    return [task for task in load_catalog().values() if task.source == source]


def shared(tasks):
    """A whole replay: reading the data, the workflows, and every check."""
    return [result.table for result in replay(tasks).values()]


def unshared(tasks, predict=None):
    """The same workflows with nothing shared. The data is read once, and nothing is checked."""
    recipes = [builtin_recipe(task.name) for task in tasks]
    flow, (inputs, answers, _) = workflow(recipes[0].family), recipes[0].prepare(None)

    def utility(recipe, mask):
        bits = dict(zip(recipe.factors, f"{mask:0{len(recipe.factors)}b}", strict=True))
        switches = {name: bits.get(name) == "1" for name in flow.factors}
        return flow.score((predict or flow.predict)(inputs, flow.settings, **switches), answers)[1]

    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        return [
            np.array([utility(recipe, mask) for mask in range(2 ** len(recipe.factors))])
            for recipe in recipes
        ]


def from_scratch(tasks):
    """Plain library calls for each configuration, which only retrieval's workflow departs from."""
    return unshared(tasks, plain_retrieval if tasks[0].family == "retrieval" else None)


def plain_retrieval(data, settings, **on):
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectors = TfidfVectorizer(
        ngram_range=(1, 2 if on["add_bigrams"] else 1),
        stop_words="english" if on["drop_stop_words"] else None,
        sublinear_tf=on["log_counts"],
        use_idf=on["weight_by_idf"],
        binary=on["binary_counts"],
        norm=None if on["skip_normalising"] else "l2",
    )
    documents = vectors.fit_transform(data.documents)
    similarity = (documents @ vectors.transform(data.queries).T).toarray().T
    similarity[data.copies] = -np.inf
    return np.argsort(-similarity, axis=1, kind="stable")[:, : settings.depth]


WAYS = {"shared": shared, "from scratch": from_scratch}


def warm_up(tasks):
    """Load the libraries, so that the way that runs first does not pay for both."""
    import wwblab.catalog.building.independent_metrics  # noqa: F401

    builtin_recipe(tasks[0].name).prepare(None)


# One for each family that needs no download.
SOURCES = ("breast_diagnostic", "wine", "co2", "astronaut")


class Replay:
    params = (("nile",) if os.environ.get("WWB_BENCH_QUICK") else SOURCES, tuple(WAYS))
    param_names = ("source", "way")
    number = 1
    timeout = 300

    def setup(self, source, way):
        self.tasks = tasks_of(source)
        warm_up(self.tasks)

    def time_replay(self, source, way):
        WAYS[way](self.tasks)

    def peakmem_replay(self, source, way):
        WAYS[way](self.tasks)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", help="the default is all")
    parser.add_argument("--unshared", action="store_true", help="compare with our own code instead")
    options = parser.parse_args()
    ways = {"shared": shared, "unshared": unshared} if options.unshared else WAYS

    def show(name, seconds):
        fast, slow = seconds.values()
        print(f"{name:20}{fast:14.2f}{slow:14.2f}{slow / fast:8.1f}", flush=True)

    print(f"{'CPU seconds':20}{''.join(f'{way:>14}' for way in ways)}{'ratio':>8}")
    total = Counter()
    for source in options.sources or sorted({task.source for task in load_catalog().values()}):
        tasks = tasks_of(source)
        warm_up(tasks)
        seconds, tables = {}, {}
        for way, run in ways.items():
            start = time.process_time()
            tables[way] = run(tasks)
            seconds[way] = time.process_time() - start
        if not all(map(np.array_equal, *tables.values())):
            sys.exit(f"the tables of {source} differ")
        show(source, seconds)
        total.update(seconds)
    show("total", total)


if __name__ == "__main__":
    main()
