"""The worksheet of a design that Minitab made."""

from wwblab.studies.reading.cells.table import Table


def adapt(table: Table) -> bool:
    if not table.has("StdOrder", "RunOrder"):
        return False
    return table.mark(
        "Minitab", records=r"StdOrder|RunOrder|CenterPt|PtType|(FITS|S?RESI?|COEF)\d*"
    )
