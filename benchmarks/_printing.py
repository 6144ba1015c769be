"""How the commands print their figures."""

import os
import platform
from collections.abc import Iterator
from pathlib import Path

TIMES = "\N{MULTIPLICATION SIGN}"


def duration(seconds: float) -> str:
    scale, unit = next(
        (pair for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")) if seconds >= pair[0]),
        (1e-9, "ns"),
    )
    return f"{float(f'{seconds / scale:.3g}'):g} {unit}"


def ratio(ratio: float) -> str:
    return f"{ratio:,.0f}{TIMES}" if ratio >= 20 else f"{ratio:.1f}{TIMES}"


def markdown(header: list[str], rows: list[list[str]]) -> Iterator[str]:
    for cells in (header, ["---", *["---:"] * (len(header) - 1)], *rows):
        yield f"| {' | '.join(cells)} |"


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{names[0] if names else platform.machine()}, {os.cpu_count()} cores"
