"""pytest-benchmark's ``--benchmark-json``, and the CSV of ``pytest-benchmark compare``."""

import re

from wwblab.studies.reading.cells.table import Table

_STATISTICS = "min|max|mean|stddev|median|iqr|outliers|ops|rounds|iterations"


def adapt(table: Table) -> bool:
    if not table.has("name", r"(stats\.)?rounds", r"(stats\.)?(outliers|iqr)"):
        return False
    parameters = r"param(s\.|:).+"
    if table.has(parameters) and not table["name"].stated:  # Leave the name of the function.
        names = table["name"]
        table.put(names, names.respelled(re.sub(r"\[.*\]$", "", text) for text in names.texts))
    records = rf"{_STATISTICS}|(stats|options|extra_info)\..+|fullname|param|group"
    table.measure(r"(stats\.)?(min|max|mean|median|data)", "s")
    return table.mark("pytest-benchmark", parameters, records)
