"""BenchmarkDotNet's summary, and its -measurements.csv. Parameters have no prefix in the first."""

from wwblab.studies.reading.cells.names import settings_in
from wwblab.studies.reading.cells.table import Table

_STATISTICS = (
    r"Mean|Error|StdDev|StdErr|Median|Min|Max|Q[13]|P\d+|Op/s|Ratio(SD)?|Scaled(SD)?|Rank|Baseline"
    r"|Gen ?\d.*|Allocated.*|Alloc Ratio|Code Size|Completed Work Items|Lock Contentions"
)


def adapt(table: Table) -> bool:
    if table.has("Measurement_IterationStage", "Target_Method"):
        # The stage Result holds the stage Actual again, less the overhead and the outliers.
        results = table["Measurement_IterationStage"].each(lambda text: text == "Result")
        table.keep(results, "Not of the stage Result, so not counted")
        for column in table.matching("Params"):
            table.put(column, *(settings_in(column) or [column]))
        table.measure(".+_Value", "ns")
        records = "Measurement_.+|Target(_Namespace)?|Gen.*|Allocated.*"
        return table.mark("BenchmarkDotNet", "Target_Method", records)
    summary = table.has("Method", "Mean", "Error|StdDev")
    return summary and table.mark("BenchmarkDotNet", records=_STATISTICS)
