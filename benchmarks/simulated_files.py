"""Simulated results tables, whose roles are known, for `benchmarks.roles` to fit its weights on.

Most columns have names that say nothing, so that the weights rest on the cells.
"""

from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy.linalg import hadamard

Rng = np.random.Generator
SWITCHES = [(0, 1), (0, 1), ("no", "yes"), (False, True), ("off", "on")]
SETTING_NAMES = [""] * 60 + ["_lr"] * 6 + ["_time", "_time", "_sd"]
OUTCOME_NAMES = [""] * 8 + ["_time"] * 3 + ["_sd"] * 2
WORDS = ["oak", "elm", "ash", "fir", "yew", "box", "bay", "fig", "gum", "may", "lime", "pine"]


def _pick(rng: Rng, items: list):
    return items[rng.integers(len(items))]


def levels(rng: Rng, count: int) -> list:
    """Return levels as people type them."""
    steps, unit = np.arange(count), 10.0 ** rng.integers(-3, 3)
    ladder = np.outer(10.0 ** np.arange(5), [1, 2, 5]).ravel()
    kinds = [
        rng.permutation(WORDS)[:count],
        2 ** (rng.integers(8) + steps),
        unit * 10.0**steps if count < 6 else unit * ladder[:count],
        unit * np.sort(rng.choice(ladder[: count + 3], count, replace=False)),
        unit * (rng.integers(1, 9) + steps) * _pick(rng, [1, 2, 2.5, 5]),
        unit * (rng.integers(5, 40) + steps * rng.integers(2, 9)),
        *[rng.integers(3) + steps] * (1 + 4 * (count > 5)),
        *[_pick(rng, SWITCHES)] * (3 * (count == 2)),
    ]
    return [float(f"{x:.6g}") if isinstance(x, float) else x for x in _pick(rng, kinds)]


def _sizes(rng: Rng, least: int, most: int) -> np.ndarray:
    return rng.choice([2, 2, 2, 3, 3, 4, 5], rng.integers(least, most + 1))


def _drawn_sizes(rng: Rng, least: int, most: int) -> np.ndarray:
    """A search also draws from long lists, such as all depths from 1 to 12."""
    sizes = _sizes(rng, least, most)
    return np.where(rng.random(len(sizes)) < 0.2, rng.integers(6, 13, len(sizes)), sizes)


def grid(rng: Rng) -> np.ndarray:
    runs = np.array([*product(*map(range, _sizes(rng, 2, _pick(rng, [2, 3, 3, 5]))))])
    lost = _pick(rng, [0, 0, 0, 0.1, 0.3]) * (len(runs) > 6)
    return runs[rng.random(len(runs)) >= lost]


def count(rng: Rng) -> np.ndarray:
    """A sweep over 1, 2, 3 and so on, which looks like the rows' numbers."""
    return np.arange(rng.integers(5, 31))[:, None]


def sweep(rng: Rng) -> np.ndarray:
    return np.arange(rng.integers(3, 13))[:, None]


def systems(rng: Rng) -> np.ndarray:
    """One named system a row."""
    return sweep(rng)


def fraction(rng: Rng) -> np.ndarray:
    if rng.random() < 0.3:
        size = _pick(rng, [3, 3, 5])
        runs = [(a, *((b + a * np.arange(size)) % size)) for a, b in np.ndindex(size, size)]
        return np.array(runs)[:, : rng.integers(3, size + 2)]
    runs = (hadamard(size := _pick(rng, [4, 8, 8, 16, 16, 32])) > 0).astype(int)
    columns = 1 + rng.permutation(size - 1)[: rng.integers(3, min(size, 12))]
    return runs[_pick(rng, [0, 0, 1, 2]) * (size > 8) :, columns]


def surface(rng: Rng) -> np.ndarray:
    """A central composite or Box-Behnken design."""
    count, reach = rng.integers(2, 5), rng.integers(3)
    corners, axes = np.array([*product((-1, 1), repeat=count)]), np.eye(count, dtype=int)
    edges = [a * i + b * j for i, j in combinations(axes, 2) for a, b in product((-1, 1), repeat=2)]
    runs = np.r_[corners, max(reach, 1) * np.r_[axes, -axes]] if reach or count < 3 else edges
    runs = np.r_[runs, np.zeros((rng.integers(1, 7), count), dtype=int)]
    return runs - runs.min()


def one_at_a_time(rng: Rng) -> np.ndarray:
    """Each run changes one setting: of the first run, of the last, or of any, as by hand."""
    sizes = _sizes(rng, 3, 6) if rng.random() < 0.6 else np.full(rng.integers(2, 7), 2)
    runs, origin = [rng.integers(sizes)], rng.integers(3)
    changes = [(i, x) for i, size in enumerate(sizes) for x in range(size) if x != runs[0][i]]
    again = [_pick(rng, changes) for _ in range(rng.integers(20) * (origin == 2))]
    for factor, level in rng.permutation(changes + again):
        runs.append([runs[0], runs[-1], _pick(rng, runs[-3:])][origin].copy())
        runs[-1][factor] = level
    return np.unique(runs, axis=0)


def random_levels(rng: Rng) -> np.ndarray:
    sizes = _drawn_sizes(rng, 3, _pick(rng, [5, 8, 8, 25]))
    return rng.integers(sizes, size=(rng.integers(max(15, 2 * len(sizes)), 90), len(sizes)))


def options(rng: Rng) -> np.ndarray:
    """Switches of which some exclude or need others, as a program's options do."""
    count, columns = rng.integers(30, 300), []
    for size in rng.choice([1, 1, 1, 2, 3, 4], rng.integers(3, 9)):
        needed = _pick(rng, columns) if columns and rng.random() < 0.3 else 1
        drawn = rng.integers(size + (size == 1), size=count)
        columns += [(drawn == level) * needed for level in range(size)]
    return np.unique(np.transpose(columns), axis=0)


def _described(rng: Rng, count: int) -> np.ndarray:
    """What a table of named systems says of each: its family, its year or its size."""
    sorts = [levels(rng, 2), levels(rng, 3), 2015 + np.arange(8), rng.integers(5, 400, 9)]
    return rng.choice(_pick(rng, sorts), count)


def _typed(rng: Rng, codes: np.ndarray, alike: bool) -> list[np.ndarray]:
    same = _pick(rng, [*SWITCHES, (-1, 1)]) if alike and codes.max() == 1 else None
    return [np.array(same or levels(rng, column.max() + 1))[column] for column in codes.T]


def _drawn(rng: Rng, places: np.ndarray) -> np.ndarray:
    """Spread places between two bounds, which are usually round."""
    low, high = np.sort(rng.choice([0, 1, 2, 3, 5, 8, 10, 20, 50], 2, replace=False)) * 1.0
    low, high = (low, high) if rng.random() < 0.8 else np.cumsum(rng.lognormal(0, 1, 2))
    log = rng.random() < 0.3
    values = 10 ** (rng.integers(1, 5) * places) if log else low + (high - low) * places
    return _written(values * 10.0 ** rng.integers(-4, 3), rng.integers(3, 9))


def _written(values: np.ndarray, digits: int) -> np.ndarray:
    return values.round(digits - 1 - int(np.floor(np.log10(np.median(abs(values)) or 1))))


def _effect(rng: Rng, places: np.ndarray, noise: float) -> np.ndarray:
    """Return a standardised outcome, on which a few settings have most of the effect."""
    slopes, bends = rng.normal(size=(2, places.shape[1])) * rng.exponential(size=places.shape[1])
    total = places @ slopes + (places - 0.5) ** 2 @ bends
    return (total - total.mean()) / (total.std() or 1) + rng.normal(0, noise, len(places))


def _ids(rng: Rng, count: int) -> np.ndarray:
    return np.array([f"{x:x}-{row}" for row, x in enumerate(rng.integers(9e6, size=count))])


def _outcome(rng: Rng, places: np.ndarray, response: np.ndarray) -> np.ndarray:
    effect = _effect(rng, places, _pick(rng, [0, 0.1, 0.3, 1, 5]))
    effect = response + rng.normal(0, 0.2, len(effect)) if rng.random() < 0.25 else effect
    effect, size = effect / (effect.std() or 1), rng.lognormal(2, 3)
    spread = _pick(rng, [0.02, 0.1, 0.3, 1])
    sorts = {
        "share of a setting": (0.06, _written(size * (1 + _pick(rng, [*places.T])) ** 1.2, 4)),
        "reading": (0.59, _written(size * np.exp(spread * effect), rng.integers(3, 8))),
        "coarse reading": (0.08, _written(size * np.exp(0.1 * effect), 2)),
        "count": (0.07, rng.poisson(rng.lognormal(1.5, 1) * np.exp(0.6 * effect))),
        "rare count": (0.02, rng.poisson(20 * effect.clip(0) ** 2)),
        "size": (0.05, (1000 * size * (1 + _pick(rng, [*places.T])) ** 3).round()),
        "flag": (0.03, np.array(_pick(rng, SWITCHES))[1 * (effect > rng.normal(0.7, 0.3))]),
        "row number": (0.03, rng.permutation(len(effect)) + 1),
        "id": (0.07, _ids(rng, len(effect))),
    }
    shares, columns = zip(*sorts.values(), strict=True)
    return columns[rng.choice(len(shares), p=shares)]


DESIGNS = [grid, grid, grid, sweep, sweep, systems, fraction, surface, one_at_a_time, one_at_a_time]
DESIGNS += [random_levels, options, None, None, None]
DESIGNS = [*DESIGNS, *DESIGNS, count, count]


def simulated(seed: int) -> tuple[pd.DataFrame, list[str]]:
    """Return a table with the response ``y``, and the names of its settings."""
    rng = np.random.default_rng(seed)
    if design := _pick(rng, DESIGNS):
        codes, drawn = design(rng), 0
    else:  # A search over ranges.
        drawn, sizes = rng.integers(1, _pick(rng, [4, 4, 11])), _drawn_sizes(rng, 0, 3)
        codes = rng.integers(sizes, size=(rng.integers(20, 101), len(sizes)))
    codes, draws = codes[:, np.ptp(codes, axis=0) > 0], rng.random((len(codes), drawn))
    if design is count:
        settings = [codes[:, 0] + 1]
    else:
        settings = _typed(rng, codes, design is options or rng.random() < 0.5) if codes.size else []
    if len(settings) > 1 and design in (grid, None) and rng.random() < 0.15:
        settings[0] = np.array(WORDS)[codes[:, 0]]  # Its first level turns the second one off.
        settings[1] = np.where(codes[:, 0] > 0, settings[1].astype(str), "")
    settings += [_drawn(rng, places) for places in draws.T]
    if design is systems:
        settings = [rng.permutation(WORDS)[: len(codes)] + _pick(rng, ["", "net", "-2"])]
    repeats = _pick(rng, [1, 1, 1, 2, 3, 5]) if design in (grid, sweep) or rng.random() < 0.3 else 1
    rows = np.arange(len(codes) * repeats)
    rows = rows[rng.random(len(rows)) >= _pick(rng, [0, 0, 0, 0.1]) * (repeats > 2)]
    places = np.c_[codes / codes.max(axis=0, initial=1), draws][rows // repeats]
    frame = pd.DataFrame({"y": _effect(rng, places, _pick(rng, [0.05, 0.2, 0.5])).round(5)})
    if repeats > 1 and rng.random() < 0.5:
        frame["seed"] = rows % repeats

    def add(values: np.ndarray, suffixes: list[str]) -> str:
        name = "".join(rng.choice([*"bcdgjkqvxz"], 5)) + _pick(rng, suffixes)
        frame[name] = values
        return name

    if design is sweep and rng.random() < 0.08:  # Its settings are not in the file.
        settings = []
    names = [add(values[rows // repeats], SETTING_NAMES) for values in settings]
    for _ in range(rng.integers(3) * (design is systems) * (repeats == 1)):
        add(_described(rng, len(rows)), [""])
    for _ in range(_pick(rng, [0, 0, 1, 1, 2, 3, 5])):
        add(_outcome(rng, places, frame["y"].to_numpy()), OUTCOME_NAMES)
    return frame, names
