"""The ``cv_results_`` of scikit-learn's searches."""

from wwblab.studies.reading.cells.table import Table

_SCORES = r"(mean|std|rank|split\d+)_(test|train)_.+|(mean|std)_(fit|score)_time"


def adapt(table: Table) -> bool:
    if not table.has("param_.+", _SCORES):
        return False
    # A halving search scores a candidate again each time that it gets more resources.
    return table.mark("scikit-learn", "param_.+", _SCORES + "|params|iter", "n_resources")
