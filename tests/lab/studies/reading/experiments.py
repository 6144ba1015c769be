"""Known experiments, with outcomes of every sort beside them, in many layouts and formats."""

import gzip
import io
import json
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

LEVELS = {
    "cache": ["off", "on"],
    "amp": [False, True],
    "fused": [0, 1],
    "codec": ["lz", "raw", "zstd"],
    "optimizer": ["adam", "sgd"],
    "batch_size": [16, 32, 64, 128],
    "pressure": [75, 150],
    "tile": [8, 16, 32],
    "soak": [10, 20, 30],
    "ratio": [0.1, 0.25, 0.5],
    "k": [1, 3, 5, 7],
}
RANGES = {
    "lr": (1e-5, 1e-1, True),
    "dropout": (0, 0.5, False),
    "weight_decay": (1e-6, 1e-2, True),
    "colsample": (0.3, 1, False),
    "tau": (0.01, 10, True),
    "feed": (20, 80, False),
    "blend": (0, 1, False),
    "purity": (0.8, 1, False),
    "hops": (1, 400, False),
}
SYSTEMS = ["Anchor", "Bigram", "Convnet", "Dual tower", "Ensemble", "Forest", "Greedy", "Hybrid"]


class Experiment(NamedTuple):
    frame: pd.DataFrame
    factors: set[str]
    blocks: set[str]


def _some(rng, items, least, most):
    names = list(items)
    return [names[i] for i in rng.permutation(len(names))[: rng.integers(least, most + 1)]]


def grid(rng):
    names = _some(rng, LEVELS, 2, 3)
    return pd.DataFrame(product(*(LEVELS[name] for name in names)), columns=names)


def search(rng):
    count = rng.integers(20, 61)
    drawn = {name: rng.choice(LEVELS[name], count) for name in _some(rng, LEVELS, 0, 3)}
    for name in _some(rng, RANGES, 2 - bool(drawn), 3):
        low, high, log = RANGES[name]
        places = rng.random(count)
        values = low * (high / low) ** places if log else low + (high - low) * places
        drawn[name] = [round(x) if name == "hops" else float(f"{x:.5g}") for x in values]
    return pd.DataFrame(drawn)


def ablation(rng):
    names = _some(rng, ["bn", "ema", "mixup", "skip", "gate", "warp"], 3, 6)
    shape = (len(names) + 1, len(names))
    has = np.tri(*shape, -1) if rng.random() < 0.5 else 1 - np.eye(*shape, -1)
    off, on = [(0, 1), ("no", "yes"), ("\u2717", "\u2713")][rng.integers(3)]
    return pd.DataFrame(np.where(has, on, off), columns=names)


def systems(rng):
    return pd.DataFrame({rng.choice(["model", "Encoder", "name"]): _some(rng, SYSTEMS, 4, 8)})


def _places(column):
    if column.name not in RANGES:
        return column.rank(method="dense", pct=True)
    scale = np.log(column) if RANGES[column.name][2] else column
    return (scale - scale.min()) / np.ptp(scale)


def experiment(design, rng):
    """Run a design, with or without repeats, and record some further outcomes."""
    frame = design(rng)
    factors, blocks = set(frame), set()
    places = frame.apply(_places).to_numpy()
    if (repeats := rng.choice([1, 1, 2, 3, 4])) > 1:
        frame, places = frame.loc[frame.index.repeat(repeats)], places.repeat(repeats, axis=0)
        if design is not grid or rng.random() < 0.7:
            blocks = {str(rng.choice(["seed", "fold", "replicate"]))}
            frame = frame.assign(**dict.fromkeys(blocks, np.arange(len(frame)) % repeats))
    count = len(frame)
    idle = rng.integers(2 * len(factors)) if design is search else -1  # It may do nothing.

    def effect():
        sizes = rng.uniform(0.5, 1.5, len(factors)) * rng.choice([-1, 1], len(factors))
        total = places @ (sizes * (np.arange(len(factors)) != idle))
        return (total - total.mean()) / total.std()

    def noise():
        return rng.normal(size=count)

    y = 50 + 5 * effect() + noise()
    outcomes = {
        "val_loss": np.round(np.exp(-y / 50 + 0.01 * noise()), 4),
        "kappa": np.round(y / 100 + 0.004 * noise(), 3),
        "wall": np.round(np.exp(3 + 0.5 * effect() + 0.1 * noise()), 2),
        "jitter": np.round(20 + noise(), 3),
        "footprint": np.round(1000 + 200 * effect()).astype(int),
        "elapsed": [f"{value:.1f} ms" for value in 100 + 9 * noise()],
        "best_epoch": rng.integers(3, 9, count),
        "converged": rng.random(count) < 0.7,
        "started": pd.date_range("2024-03-01 10:00:07", periods=count, freq="61s").astype(str),
        "run_id": [f"{rng.integers(16**6):06x}-{row}" for row in range(count)],
        "host": "node7",
    }
    if design is grid and count >= 16:  # Only a plan's balance tells it from a setting.
        outcomes["stalls"] = np.round(3 + 0.7 * effect() + 0.5 * noise()).astype(int)
    extra = {name: outcomes[name] for name in _some(rng, outcomes, 0, 5)}
    frame = frame.assign(score=np.round(y, 4), **extra)
    shuffled = frame.iloc[rng.permutation(count), rng.permutation(frame.shape[1])]
    return Experiment(shuffled.reset_index(drop=True), factors, blocks)


def _workbook(frame):
    frame.to_excel(saved := io.BytesIO(), index=False, startrow=2, startcol=1)
    return saved.getvalue()


def _latex(frame):
    rows = [frame.columns, *frame.astype(str).to_numpy()]
    body = "".join(" & ".join(row).replace("_", r"\_") + " \\\\\n" for row in rows)
    return f"\\begin{{tabular}}{{l}}\n{body}\\end{{tabular}}\n"


WRITERS = {
    "csv": lambda frame: frame.to_csv(index=False),
    "indexed": lambda frame: frame.to_csv(),
    "tabs": lambda frame: "Trial 4\n\n" + frame.to_csv(index=False, sep="\t"),
    "semicolons": lambda frame: frame.to_csv(index=False, sep=";", decimal=","),
    "empty rows": lambda frame: frame.to_csv(index=False, lineterminator="\r\n\r\n"),
    "capitals": lambda frame: frame.rename(columns=str.upper).to_csv(index=False),
    "gzip": lambda frame: gzip.compress(frame.to_csv(index=False).encode()),
    "markdown": lambda frame: "# Runs\n\n" + frame.to_markdown(index=False),
    "latex": _latex,
    "records": lambda frame: frame.to_json(orient="records", lines=True),
    "columns": lambda frame: frame.to_json(),
    "nested": lambda frame: json.dumps({"runs": frame.to_dict("records")}),
    "parquet": lambda frame: frame.to_parquet(),
    "xlsx": _workbook,
}
DESIGNS = [grid, search, ablation, systems]
