"""The tables and figures of `Findings` by name, and as files."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from wwblab._files import write_text
from wwblab._pages import Table, to_csv, to_latex, to_markdown
from wwblab.studies.inference.findings import Findings
from wwblab.studies.views import effect_tables, setting_tables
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
FIGURES = ["importance", "effects", "levels", "interactions", "predictions", "progress"]
FIGURES += ["failures", "tradeoffs"]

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
    kind, names = ("table", [*TABLES]) if suffix in _WRITERS else ("figure", [*FIGURES])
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
    if suffix in _WRITERS:
        if not len(table := TABLES[name](analysis)):
            raise ValueError(f"cannot export {path}: {_why_missing(analysis, name)}")
        write_text(path, _WRITERS[suffix](table))
        return [path]
    from wwblab.studies.views.plots import plots

    if (plot := plots(analysis, every=True).get(name)) is None:
        raise ValueError(f"cannot export {path}: {_why_missing(analysis, name)}")
    plot.save([path])
    return [path]


def _export_all(analysis: Findings, folder: Path) -> list[Path]:
    from wwblab.studies.views.plots import plots

    written = []
    for name, table in tables(analysis).items():
        for suffix, write in _WRITERS.items():
            written.append(folder / (name + suffix))
            write_text(written[-1], write(table))
    for name, plot in plots(analysis, every=True).items():
        paths = [folder / (name + suffix) for suffix in _PICTURES]
        plot.save(paths)
        written += paths
    for place, (name, other) in enumerate(analysis.other_responses.items(), 2):
        # The number keeps names apart that differ only in signs which a folder's name cannot hold.
        plain = re.sub(r"\W+", "_", name)[:40]
        written += _export_all(other, folder / f"{place}-{plain}")
    return written


def _why_missing(analysis: Findings, name: str) -> str:
    reason = analysis.not_estimated.get(name, "the runs give no such effect")
    return _NEEDS.get(name, f"not estimated, since {reason}")
