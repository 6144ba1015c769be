"""The tables and figures of `Findings` by name, and as files."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from wwblab._files import write_text
from wwblab._pages import Chart, Table, to_csv, to_latex, to_markdown
from wwblab.studies.inference.findings import Findings
from wwblab.studies.views import effect_tables, setting_tables
from wwblab.studies.views.plots import PLOTS, plots
from wwblab.studies.views.roles import schema_table

TABLES: dict[str, Callable[..., Table]] = {
    "schema": lambda analysis: schema_table(analysis.schema),
    "importance": effect_tables.importance,
    "effects": effect_tables.main_effects,
    "levels": effect_tables.levels,
    "interactions": effect_tables.interactions,
    "conditional": effect_tables.conditional,
    "ranges": effect_tables.ranges,
    "top": setting_tables.top,
    "among_best": effect_tables.among_best,
    "failures": effect_tables.failures,
    "tradeoffs": setting_tables.tradeoffs,
}

_WRITERS = {".csv": to_csv, ".md": to_markdown, ".tex": to_latex}
_NEEDS = {"failures": "no run failed", "tradeoffs": "it takes two responses or more"}
_PICTURES = (".svg", ".pdf", ".png")


def tables(analysis: Findings) -> dict[str, Table]:
    """Return the tables that have rows."""
    made = {name: make(analysis) for name, make in TABLES.items()}
    return {name: table for name, table in made.items() if len(table)}


def asked_for(path: Path) -> str | None:
    """Return the table or figure that a file's name asks for, or None for a folder."""
    suffix = path.suffix.lower()
    if path.is_dir() or not re.fullmatch(r"\.[a-z]+", suffix):
        if path.is_file():
            raise ValueError(f"{path} is a file, so it cannot be the folder of an export")
        return None
    if suffix not in (*_WRITERS, *_PICTURES):
        raise ValueError(
            f"cannot export {path}: give a name that ends in {', '.join([*_WRITERS, *_PICTURES])}"
            ", or a folder. A folder with a dot in its name must exist already"
        )
    kind, names = ("table", [*TABLES]) if suffix in _WRITERS else ("figure", [*PLOTS])
    stem = "_" + re.sub(r"\W", "_", path.stem.lower())
    for name in names:
        if stem.endswith("_" + name):
            return name
    raise ValueError(
        f"cannot export {path}: its name must end in that of a {kind}, as in "
        f"{path.stem}-effects{suffix}. The {kind}s are {', '.join(names)}"
    )


def would_replace(path: Path, other: Path) -> bool:
    """Tell whether an export to ``path`` could write over the file ``other``."""
    if asked_for(path) is not None:
        return _same(path, other)
    other = other.resolve()
    folders = other.parents[: 2 if re.match(r"\d+-", other.parent.name) else 1]
    named = other.stem.lower() in TABLES and other.suffix.lower() in _WRITERS
    return named and any(_same(path, folder) for folder in folders)


def _same(path: Path, other: Path) -> bool:
    if path.exists() and other.exists():
        return path.samefile(other)
    return path.resolve() == other.resolve()


def export(analysis: Findings, path: Path) -> list[Path]:
    """Write what ``path`` asks for, and return the files."""
    name, suffix = asked_for(path), path.suffix.lower()
    if os.path.isfile(source := analysis.schema.source) and would_replace(path, Path(source)):
        raise ValueError(f"an export to {path} would overwrite the results")
    if name is None:
        return _export_all(analysis, path)
    found = TABLES[name](analysis) if suffix in _WRITERS else plots(analysis, every=True).get(name)
    if not found:
        reason = analysis.not_estimated.get(name, "the runs give no such effect")
        reason = _NEEDS.get(name, f"not estimated, since {reason}")
        raise ValueError(f"cannot export {path}: {reason}")
    return _write(found, [path])


def _export_all(analysis: Findings, folder: Path) -> list[Path]:
    written = []
    for name, table in tables(analysis).items():
        written += _write(table, [folder / (name + suffix) for suffix in _WRITERS])
    for name, plot in plots(analysis, every=True).items():
        written += _write(plot, [folder / (name + suffix) for suffix in _PICTURES])
    for place, (name, other) in enumerate(analysis.other_responses.items(), 2):
        # The number keeps names apart that differ only in signs which a folder's name cannot hold.
        plain = re.sub(r"\W+", "_", name)[:40]
        written += _export_all(other, folder / f"{place}-{plain}")
    return written


def _write(output: Table | Chart, paths: list[Path]) -> list[Path]:
    if isinstance(output, Chart):
        output.save(paths)
    else:
        for path in paths:
            write_text(path, _WRITERS[path.suffix.lower()](output))
    return paths
