"""The ``wwb`` command. Each module parses, calls and prints, and imports its work lazily."""

import io
import sys
from typing import Annotated

import typer

from wwblab.cli import agent, analyze, catalog, episode, report, study, sweep

app = typer.Typer(
    help="Tune or ablate a workflow in a few runs and learn what each choice does, "
    "or benchmark estimators and agents at that skill.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (sweep, analyze, study, catalog, episode, agent, report):
    app.add_typer(module.app)


def _show_version(wanted: bool) -> None:
    if wanted:
        import wwbcore

        print(f"wwbcore {wwbcore.__version__}, on the {wwbcore.backend_name()} backend")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, help="Name the version and the backend."),
    ] = False,
) -> None:
    """Typer takes the options that come before a command from a callback."""


def main() -> None:
    """Run ``wwb``, turning bad input and system faults into one line on standard error.

    A fault in a plug-in also gets the traceback of the user's own code.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal's encoding lacks is no reason to lose the result.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="wwb")
    except Exception as error:
        from wwblab.cli._errors import explain

        if (explanation := explain(error)) is None:
            raise
        print(explanation, file=sys.stderr)
        sys.exit(1)
