"""The ``wwb`` command. Each module parses, calls and prints, and imports its work lazily."""

import io
import sys

import typer

from wwblab._extras import MissingExtraError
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
    """Run ``wwb``, turning bad input and system faults into one line on standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal's encoding lacks is no reason to lose the result.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="wwb")
    except (ValueError, OSError, MemoryError, MissingExtraError) as error:
        print(f"error: {str(error) or type(error).__name__}", file=sys.stderr)
        sys.exit(1)
