"""The worksheet of a design that Minitab made."""

from wwblab.studies.reading.table import Export, Table


def adapt(table: Table) -> Export | None:
    if not table.has("StdOrder", "RunOrder"):
        return None
    return Export("Minitab", records=r"StdOrder|RunOrder|CenterPt|PtType|(FITS|S?RESI?|COEF)\d*")
