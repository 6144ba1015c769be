"""The design layout of Design-Expert, whose factors are named as A:pH."""

from wwblab.studies.reading.cells.table import Table


def adapt(table: Table) -> bool:
    if not table.has("Std", "Run", "A:.+"):
        return False
    return table.mark("Design-Expert", records=r"Std|Run|ID|((Space|Build|Point) )?Type")
