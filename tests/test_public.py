"""The public names, signatures and flags. Programs rely on them, so a change must be meant.

After changing the interface, run this file as a script to rewrite ``public.txt``.
"""

import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import typer

from wwblab.cli import app

PINNED = Path(__file__).with_name("public.txt")
ROOT = PINNED.parents[1]
MODULES = [
    "wwbcore",
    "wwbcore.optuna",
    "wwbcore.sklearn",
    *(
        f"wwblab.{name}"
        for name in ("agents", "catalog", "episodes", "reports", "studies", "sweeps")
    ),
]


def signature(function):
    def bare(parameter):
        plain = isinstance(parameter.default, int | float | str | tuple | None)
        default = parameter.default if plain or parameter.default is parameter.empty else ...
        return parameter.replace(annotation=parameter.empty, default=default)

    parameters = inspect.signature(function).parameters.values()
    shown = inspect.Signature([bare(p) for p in parameters if p.name != "self"])
    return str(shown).replace("Ellipsis", "...")


def members(cls):
    """Yield what our own classes define, and nothing that a library's base class adds."""
    for base in cls.__mro__:
        if base.__module__.startswith("wwb"):
            for name in {*vars(base), *inspect.get_annotations(base)}:
                if not re.match(r"_|model_|set_\w+_request", name):
                    member = getattr(cls, name, None)
                    yield name + (signature(member) if callable(member) else "")


# Results, which users are handed and never construct.
RESULTS = {
    "Analysis",
    "Comparison",
    "Fit",
    "Posterior",
    "Record",
    "Replayed",
    "Report",
    "Scores",
    "Sweep",
    "SweepResult",
}


def python_names():
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            item, path = getattr(module, name), f"{module.__name__}.{name}"
            is_error = inspect.isclass(item) and issubclass(item, Exception)
            yield path + (
                signature(item) if callable(item) and not is_error and name not in RESULTS else ""
            )
            if inspect.isclass(item):
                yield from (f"{path}.{member}" for member in members(item))


def flags(command, path="wwb"):
    yield path
    for parameter in command.params:
        yield f"{path} {' '.join(parameter.opts + parameter.secondary_opts)}"
    for name, child in getattr(command, "commands", {}).items():
        yield from flags(child, f"{path} {name}")


def interface():
    return sorted({*python_names(), *flags(typer.main.get_command(app))})


def test_the_interface_is_the_pinned_one():
    assert interface() == PINNED.read_text(encoding="utf-8").splitlines()


def test_the_reference_has_every_public_module_and_each_name_a_docstring():
    pages = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/api/*.md"))
    assert sorted(re.findall(r"automodule:: (\S+)", pages)) == sorted(MODULES)
    modules = map(importlib.import_module, MODULES)
    items = [getattr(module, name) for module in modules for name in module.__all__]
    assert [item for item in items if callable(item) and not item.__doc__] == []


def test_help_loads_no_scientific_library():
    command = [sys.executable, "-X", "importtime", "-m", "wwblab.cli", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "scipy", "pandas", "pyarrow", "numba", "matplotlib", "sklearn"}


if __name__ == "__main__":
    PINNED.write_text("\n".join(interface()) + "\n", encoding="utf-8")
