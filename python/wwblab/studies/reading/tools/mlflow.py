"""MLflow's ``search_runs()``, the runs of its REST API, and the CSV of its web page."""

from wwblab.studies.reading.cells.table import Table


def adapt(table: Table) -> bool:
    if table.has("Run ID", "Source Type"):  # Parameters and metrics have no prefix here.
        records = "Start Time|Duration|Run ID|Name|Source (Type|Name)|User|Description|Models"
        return table.mark("MLflow", records=records)
    if not table.has(r"(data\.)?params\..+", r"(data\.)?metrics\..+"):
        return False
    records = r"(data\.)?(metrics\.|tags\.mlflow\.).+|info\..+|(run|experiment)_id|artifact_uri"
    return table.mark("MLflow", r"(data\.)?params\..+", records)
