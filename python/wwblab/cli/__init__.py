"""The ``wwb`` command. Each module parses, calls and prints, and imports its work lazily."""

import io
import sys

import typer

from wwblab.cli import agent, analyze, catalog, episode, report, study, sweep

app = typer.Typer(
    help="Pick a few runs of an on/off experiment, reconstruct the rest, and benchmark that skill.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (sweep, analyze, study, catalog, episode, agent, report):
    app.add_typer(module.app)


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
