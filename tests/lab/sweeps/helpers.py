import time

import pandas as pd

KEY = ["task", "method", "budget", "seed"]


def rows_in(folder):
    frame = pd.read_parquet(folder)
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("category"), str))
    return frame.sort_values(KEY, ignore_index=True)


def shards_in(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.parquet")}


def wait_until(condition, child):
    deadline = time.monotonic() + 120
    while not condition():
        assert child.poll() is None, "the process ended early"
        assert time.monotonic() < deadline
        time.sleep(0.01)
