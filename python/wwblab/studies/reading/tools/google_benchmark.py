"""Google Benchmark's results, as CSV, as JSON or as it prints them."""

import re

from wwblab.studies.reading.cells.names import settings_in
from wwblab.studies.reading.cells.table import Table

_AGGREGATE = re.compile(r"_(mean|median|stddev|cv|min|max|BigO|RMS)$")


def adapt(table: Table) -> bool:
    printed = table.has("Benchmark", "Time", "CPU", "Iterations.*")
    if not (printed or table.has("name", "real_time", "time_unit|cpu_time")):
        return False
    name = "Benchmark" if printed else "name"
    runs = table[name].each(lambda text: not _AGGREGATE.search(text))
    if table.has("run_type"):
        runs = table["run_type"].each(lambda text: text != "aggregate")
    # Where a benchmark reports only its aggregates, its mean stands for its runs.
    whole = set(table[name].at(runs).texts)
    means = table[name].each(lambda text: text.endswith("_mean") and text[:-5] not in whole)
    table.keep(runs | means, "Summaries of other rows, so not counted")
    names = table[name].respelled(text.removesuffix("_mean") for text in table[name].texts)
    table.put(table[name], *(parts := settings_in(names) or [names]))
    settings = "|".join(re.escape(part.name) for part in parts)
    return table.mark("Google Benchmark", settings, "(?!repetition_index).+")
