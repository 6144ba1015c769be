"""Shapley values from a budget of evaluations, against shapiq's approximators."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from math import comb

import numpy as np

import wwbcore


@dataclass(frozen=True)
class Game:
    values: Callable[[np.ndarray], np.ndarray]
    """Takes one row of booleans for each coalition."""
    exact: np.ndarray


def enumerated(values: Callable[[np.ndarray], np.ndarray], players: int) -> Game:
    """Take the exact values from their definition, so that they rest on neither library."""
    masks = np.arange(1 << players)
    bits = (masks[:, None] >> np.arange(players) & 1).astype(bool)
    table, sizes = values(bits), bits.sum(axis=1)
    weights = np.array([1 / (players * comb(players - 1, size)) for size in range(players)])
    exact = []
    for player in range(players):
        without = masks[~bits[:, player]]
        exact.append(weights[sizes[without]] @ (table[without | 1 << player] - table[without]))
    return Game(values, np.array(exact))


def network(players: int, seed: int) -> Game:
    """Return a random ReLU network's output, where an absent input is 0. Inputs differ in size."""
    rng = np.random.default_rng(seed)
    first = rng.lognormal(size=(players, 1)) * rng.normal(size=(players, 16)) / np.sqrt(players)
    bias, last = rng.normal(size=16), rng.normal(size=16)
    return enumerated(lambda bits: np.maximum(bits @ first + bias, 0) @ last, players)


def voting(players: int, seed: int) -> Game:
    """Return a weighted majority vote, which a coalition either wins or loses."""
    votes = np.random.default_rng(seed).integers(1, 20, players)
    return enumerated(lambda bits: (bits @ votes > votes.sum() / 2).astype(float), players)


def teams(players: int, seed: int) -> Game:
    """Return a sum of unanimity games: each team of one to four earns only when it is whole."""
    rng = np.random.default_rng(seed)
    sizes, prizes = rng.integers(1, 5, players), rng.normal(size=players)
    members = rng.permuted(np.arange(players) < sizes[:, None], axis=1).astype(float)
    return Game(lambda bits: (bits @ members.T == sizes) @ prizes, (prizes / sizes) @ members)


def ours(game: Game, budget: int, seed: int) -> np.ndarray:
    players = len(game.exact)

    def measure(mask: int) -> float:
        return game.values(np.array([[bit == "1" for bit in f"{mask:0{players}b}"]]))[0]

    return wwbcore.estimate_shapley(measure, players, budget, rng=seed).estimate


def approximated(name: str, game: Game, budget: int, seed: int) -> np.ndarray:
    import shapiq.approximator

    players = len(game.exact)
    options = {
        "RegressionMSR": {"index": "SV"},
        "ShaplEIG": {"warmstart": True, "show_progress": False},
    }.get(name, {})
    approximator = getattr(shapiq.approximator, name)(players, random_state=seed, **options)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = approximator.approximate(budget, lambda bits: game.values(np.atleast_2d(bits)))
    return np.array([found[(player,)] for player in range(players)])


METHODS = {"wwbcore": ours} | {
    name: partial(approximated, name)
    for name in ("ShaplEIG", "LeverageSHAP", "RegressionMSR", "OddSHAP")
}
# A name, what makes the game, the players, the budget, the seeds, and the methods that sit it out.
PROBLEMS = [
    ("Network", network, 12, 32, 8, []),
    ("Network", network, 12, 512, 5, ["ShaplEIG"]),
    ("Vote", voting, 12, 512, 5, ["ShaplEIG"]),
    ("Teams", teams, 40, 256, 5, ["ShaplEIG"]),
    ("Teams", teams, 40, 8192, 5, ["ShaplEIG", "wwbcore"]),
]


def play(method: str, make: Callable[[int], Game], budget: int, seed: int) -> dict[str, float]:
    game = make(seed)
    miss = METHODS[method](game, budget, seed) - game.exact
    return {"Relative error": np.linalg.norm(miss) / np.linalg.norm(game.exact)}


def entries() -> Iterator[tuple[str, str, int, Callable]]:
    for name, make, players, budget, seeds, absent in PROBLEMS:
        problem = f"{name}, {players} players, {budget:,} calls"
        for method in METHODS:
            if method not in absent:
                yield problem, method, seeds, partial(play, method, partial(make, players), budget)
