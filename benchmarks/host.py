"""The host's time per tool call, beside starting Python: asv, or ``python -m benchmarks.host``."""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

TOOLS = ("view_evidence", "observe_many", "submit_diagnosis")
# `wwb agent run` and Inspect keep the episode in memory, `wwb mcp` on disk. Both sync the record.
PLACES = ("memory", "disk")
BUDGET = 20


def cpu_clock():
    """CPU seconds of this process and its children. Unlike wall time, it leaves out disk waits."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _timed(clock, call, *arguments):
    start = clock()
    call(*arguments)
    return clock() - start


def measure(place, episodes, clock=time.perf_counter):
    """Return the median seconds of each tool, and of an empty Python run between episodes."""
    from wwblab.catalog import load_catalog
    from wwblab.episodes import Episode, Settings, Tools

    task = load_catalog()["wine__d6"]
    settings = Settings(model="benchmark", cohort="benchmark", budget=BUDGET)
    table = {format(mask, "06b"): mask / 64 for mask in range(64)}
    seconds = partial(_timed, clock)
    times = {name: [] for name in (*TOOLS, "python")}
    for _ in range(episodes):
        with tempfile.TemporaryDirectory() as folder:
            episode = Episode.start(folder if place == "disk" else None, task, BUDGET)
            tools = Tools(episode, settings, Path(folder, "record.jsonl"))
            for mask in list(table)[1 : BUDGET + 1]:
                times["observe_many"].append(seconds(tools.observe_many, [mask]))
                times["view_evidence"].append(seconds(tools.view_evidence))
            times["submit_diagnosis"].append(seconds(tools.submit_diagnosis, table))
        times["python"].append(seconds(subprocess.check_call, [sys.executable, "-c", "pass"]))
    return {name: statistics.median(values) for name, values in times.items()}


class HostOverhead:
    """Each call's time over that of starting Python. The aim is under 0.1."""

    param_names = ("tool", "episode")
    params = (TOOLS, PLACES)
    unit = "Python starts"

    def setup_cache(self):
        episodes = 2 if os.environ.get("WWB_BENCH_QUICK") else 15
        return {place: measure(place, episodes) for place in PLACES}

    def track_call(self, medians, tool, place):
        return medians[place][tool] / medians[place]["python"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="use CPU time, for a busy machine")
    clock = cpu_clock if parser.parse_args().cpu else time.perf_counter
    for place in PLACES:
        medians = measure(place, 40, clock)
        for name, seconds in medians.items():
            print(f"{place:7}{name:18}{seconds * 1e3:7.2f} ms{seconds / medians['python']:8.3f}")


if __name__ == "__main__":
    main()
