"""The host's time per tool call, beside starting Python: asv, or ``python -m benchmarks.host``."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TOOLS = ("view_evidence", "observe_many", "submit_diagnosis")
# `wwb agent run` and Inspect keep the episode in memory, `wwb mcp` on disk. Both sync the record.
PLACES = ("memory", "disk")
BUDGET = 20


def _seconds(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def measure(place, episodes=15):
    """Return the median wall seconds of each tool, and of an empty Python run between episodes."""
    from wwblab.catalog import load_catalog
    from wwblab.episodes import Episode, Settings, Tools

    task = load_catalog()["wine__d6"]
    settings = Settings(model="benchmark", cohort="benchmark", budget=BUDGET)
    table = {format(mask, "06b"): mask / 64 for mask in range(64)}
    times = {name: [] for name in (*TOOLS, "python")}
    for _ in range(episodes):
        with tempfile.TemporaryDirectory() as folder:
            episode = Episode.start(folder if place == "disk" else None, task, BUDGET)
            tools = Tools(episode, settings, Path(folder, "record.jsonl"))
            for mask in list(table)[1 : BUDGET + 1]:
                times["observe_many"].append(_seconds(tools.observe_many, [mask]))
                times["view_evidence"].append(_seconds(tools.view_evidence))
            times["submit_diagnosis"].append(_seconds(tools.submit_diagnosis, table))
        times["python"].append(_seconds(subprocess.check_call, [sys.executable, "-c", "pass"]))
    return {name: statistics.median(values) for name, values in times.items()}


class HostOverhead:
    """Each call's time over that of starting Python. The aim is under 0.1."""

    param_names = ("tool", "episode")
    params = (TOOLS, PLACES)
    unit = "Python starts"

    def setup_cache(self):
        return {place: measure(place) for place in PLACES}

    def track_call(self, medians, tool, place):
        return medians[place][tool] / medians[place]["python"]


def sandbox_seconds(repeats=15):
    """Return the median wall seconds of an empty calculation."""
    from wwblab.episodes import Limits
    from wwblab.episodes._sandbox import calculate

    return statistics.median(_seconds(calculate, "", [], Limits()) for _ in range(repeats))


if __name__ == "__main__":
    for place in PLACES:
        medians = measure(place, episodes=40)
        for name, seconds in medians.items():
            print(f"{place:7}{name:18}{seconds * 1e3:7.2f} ms{seconds / medians['python']:8.3f}")
    print(f"{'an empty calculation':25}{sandbox_seconds() * 1e3:7.2f} ms")
