"""MLflow's ``search_runs()``, the runs of its REST API, and the CSV of its web page."""

from wwblab.studies.reading.table import Export, Table


def adapt(table: Table) -> Export | None:
    if table.has("Run ID", "Source Type"):  # Parameters and metrics have no prefix here.
        records = "Start Time|Duration|Run ID|Name|Source (Type|Name)|User|Description|Models"
        return Export("MLflow", records=records)
    if not table.has(r"(data\.)?params\..+", r"(data\.)?metrics\..+"):
        return None
    records = r"(data\.)?(metrics\.|tags\.mlflow\.).+|info\..+|(run|experiment)_id|artifact_uri"
    return Export("MLflow", r"(data\.)?params\..+", records)
