"""hyperfine's ``--export-json`` and ``--export-csv``."""

import re

from wwblab.studies.reading.cells.table import Table


def adapt(table: Table) -> bool:
    if not table.has("command", "mean", "stddev"):
        return False
    parameters, commands = table.matching(r"parameter(_|s\.).+"), table["command"]
    stems = {}
    for row, text in enumerate(commands.each(str, object)):
        stem = text
        for level in sorted((c.texts[c.which[row]] for c in parameters), key=len, reverse=True):
            stem = stem.replace(level, "")
        stems[text] = " ".join(stem.split())
    # A level such as 1 may also have been taken out of the rest, so digits tell no commands apart.
    usual = {re.sub(r"[\W\d_]+", "", stem): stem for stem in sorted(stems.values(), key=len)}
    if parameters and not commands.stated:
        texts = (usual[re.sub(r"[\W\d_]+", "", stems[text])] for text in commands.texts)
        table.put(commands, commands.respelled(texts, place=None, marked=True))
    for column in parameters:
        name = column.name.removeprefix("parameters.")
        column.name, column.marked = column.name if name in table.names else name, True
    table.measure(r"(?!memory).+", "s")
    return table.mark("hyperfine", records="mean|stddev|median|user|system|m(in|ax)|times|memory.*")
