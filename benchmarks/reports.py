"""Time and peak memory of ``wwb report --html`` against the rows of a sweep.

    python benchmarks/reports.py [ROWS ...]

Each size is swept in three shapes, into a temporary folder of about 100 bytes a row. The baseline
loads the same folder into pandas and takes one grouped mean.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

WWB = [sys.executable, "-m", "wwblab.cli"]
PANDAS = (
    "import sys, pandas; "
    "pandas.read_parquet(sys.argv[1]).groupby(['method', 'budget', 'task'])['recovery'].mean()"
)
SIZES = (100_000, 1_000_000, 10_000_000)


def shapes(rows: int) -> dict[str, str]:
    """Return the flags of each sweep that has about ``rows`` rows."""
    many = "--method ridge-main --method ridge-pair --method gp-grid --method gp-effect"
    return {
        "22 tasks, many seeds": f"--track four --method random-pair --seeds {-(-rows // 22)}",
        "a table a row": f"--synthetic {rows} --factors 4 --method gp-effect",
        "4 methods a table": f"--synthetic {rows // 4} --factors 4 {many}",
    }


def measure(command: list[str]) -> tuple[float, float]:
    """Return the CPU seconds and the peak megabytes of a command."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(command)}")
    unit = 1 if sys.platform == "darwin" else 1024
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6


def main() -> None:
    print("| Sweep | Rows | CPU seconds | Peak MB | pandas: seconds | pandas: MB |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for name in shapes(0):
        for rows in map(int, sys.argv[1:] or SIZES):
            with tempfile.TemporaryDirectory() as scratch:
                folder, page = str(Path(scratch, "sweep")), str(Path(scratch, "report.html"))
                measure([*WWB, "sweep", *shapes(rows)[name].split(), "--budget=8", "--out", folder])
                ours = measure([*WWB, "report", folder, "--html", page])
                plain = measure([sys.executable, "-c", PANDAS, folder])
            figures = " | ".join(f"{seconds:.1f} | {peak:,.0f}" for seconds, peak in (ours, plain))
            print(f"| {name} | {rows:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
