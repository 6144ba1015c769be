"""What ``wwb analyze``, ``wwb suggest`` and ``wwb run`` have in common."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from wwblab._text import printable

FileArgument = Annotated[Path, typer.Argument(help="Results: text, xlsx, JSON or Parquet.")]
ResponsesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--response",
        metavar="NAME[:min|:max]",
        help="What is measured. Repeatable: the first one steers.",
    ),
]
FactorsOption = Annotated[
    str | None,
    typer.Option("--factors", metavar="A,B,...", help="Default: every column of settings."),
]
LevelsOption = Annotated[
    list[str] | None,
    typer.Option("--factor", metavar="NAME=A,B,...", help="Levels in order, or LOW..HIGH[:log]."),
]
OrderedOption = Annotated[
    list[str] | None,
    typer.Option("--ordered", metavar="NAME", help="Its levels are in order, as S,M,L are."),
]
CategoricalOption = Annotated[
    list[str] | None,
    typer.Option("--categorical", metavar="NAME", help="Its levels are numbers with no order."),
]
BaselineOption = Annotated[
    str | None,
    typer.Option("--baseline", metavar="A=1,B=0", help="A setting to give results against."),
]
MinimizeOption = Annotated[
    bool | None,
    typer.Option(
        "--minimize/--maximize", help="For the first response. Default: by its name or unit."
    ),
]
InvalidOption = Annotated[
    list[str] | None,
    typer.Option("--invalid", metavar="A=1,B=1", help="Levels that cannot be run. Repeatable."),
]
RulesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--inactive-unless", metavar="A:B=1", help="A does nothing unless B is 1. Repeatable."
    ),
]
RequireOption = Annotated[
    list[str] | None,
    typer.Option("--require", metavar="'NAME<2'", help="A limit on a response. Repeatable."),
]
SeedOption = Annotated[int, typer.Option("--seed", min=0, help="The same seed, the same answer.")]
EncodingOption = Annotated[
    str | None, typer.Option("--encoding", help="Such as cp1252 or utf-16. Default: UTF-8.")
]
DecimalOption = Annotated[
    str | None, typer.Option("--decimal", help="The decimal mark, where 1,250 could be either.")
]
SheetOption = Annotated[str | None, typer.Option("--sheet", help="One of a file's tables, or all.")]


class SeveralFactors(TyperCommand):
    """Read ``--factor a b`` as ``--factor a --factor b``, where b cannot be the file or program."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if self.name == "run":
            end = args.index("--") if "--" in args else 0
        else:
            end = len(args) if args and not args[0].startswith("-") else 0
        spread: list[str] = []
        for word in args[:end]:
            if spread[-2:-1] == ["--factor"] and not word.startswith("-"):
                spread.append("--factor")
            spread.append(word)
        return super().parse_args(ctx, spread + args[end:])


def report(line: str) -> None:
    print(printable(line), file=sys.stderr)
