"""Time ``wwb sweep`` into a folder, at growing sizes: ``python -m benchmarks.scaling``.

It needs a Unix, which reports a child's peak memory.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from ._printing import markdown, processor


class Cost(NamedTuple):
    wall: float
    cpu: float
    memory: int  # bytes


def cost_of(*arguments: object) -> Cost:
    """Run ``wwb sweep`` in a process of its own."""
    command = [sys.executable, "-m", "wwblab.cli", "sweep", *map(str, arguments)]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    memory = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, memory)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", nargs="*", type=int, default=[10**6, 3 * 10**6, 10**7])
    parser.add_argument("--folder", help="where the shards go for a while; by default, TMPDIR")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--purchases", action="store_true")
    options = parser.parse_args(arguments)

    rows = []
    for count in options.counts:
        sweep = ["--synthetic", count, "--factors", 4, "--method", "gp-effect", "--budget", 8]
        sweep += ["--threads", options.threads]
        with tempfile.TemporaryDirectory(dir=options.folder) as out:
            kept = cost_of(*sweep, "--out", out, *["--purchases"] * options.purchases)
            size = sum(path.stat().st_size for path in Path(out).iterdir())
        rows.append(
            [
                f"{count:,}",
                *(f"{seconds:.1f} s" for seconds in (kept.wall, kept.cpu)),
                *(f"{amount / 1e6:,.0f} MB" for amount in (kept.memory, size)),
            ]
        )
    header = ["Episodes", "Wall time", "CPU time", "Peak memory", "On disk"]
    print(*markdown(header, rows), "", processor(), sep="\n")


if __name__ == "__main__":
    main()
