"""JMH's results, as CSV, as JSON or as it prints them."""

from wwblab.studies.reading.cells.table import Table


def adapt(table: Table) -> bool:
    if not table.has("Benchmark", r"Score|primaryMetric\.score", r"Mode|Param: .+|params\..+"):
        return False
    # Percentiles and profilers' figures follow their benchmark, as in Sum.plain:p0.50.
    names = table["Benchmark"]
    secondary = names.each(lambda text: ":" in text and text.partition(":")[0] in names.texts)
    table.keep(~secondary, "Secondary results, so not counted")
    settings = r"Benchmark|Threads|Param: .+|params\..+|\(.+\)"
    records = r"Samples|Cnt|(Score )?Error.*|(primary|secondary)Metrics?\..+|forks"
    return table.mark("JMH", settings, records + "|(warmup|measurement)(Iterations|Time|BatchSize)")
