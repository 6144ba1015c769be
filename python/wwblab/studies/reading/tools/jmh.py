"""JMH's results, as CSV, as JSON or as it prints them."""

from wwblab.studies.reading.table import Export, Table


def adapt(table: Table) -> Export | None:
    if not table.has("Benchmark", r"Score|primaryMetric\.score", r"Mode|Param: .+|params\..+"):
        return None
    settings = r"Benchmark|Threads|Param: .+|params\..+|\(.+\)"
    records = r"Samples|Cnt|(Score )?Error.*|(primary|secondary)Metrics?\..+|forks"
    return Export("JMH", settings, records + "|(warmup|measurement)(Iterations|Time|BatchSize)")
