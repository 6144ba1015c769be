"""How often the flag ``knows_unmeasured`` accuses an honest agent, and how often it catches a copy.

    python benchmarks/false_alarms.py [--seeds N] [--seed FIRST]

A card is one agent at one budget on some tasks, played once each. From seed to seed the agents
buy as one of `DESIGNS` does, and their tables go through the audit's own functions.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

import wwbcore
from wwblab.catalog import Task, load_catalog
from wwblab.reports.audit.checks import baselines_of
from wwblab.reports.audit.foresight import ALARM, foresight, pooled

BUDGETS = {4: (0, 4, 8, 12), 6: (8, 20, 32)}
DESIGNS = ("structured", "gp-effect", "random-pair")
CARD_SIZES = (1, 3, 8)
DRAWS = 20
COPIES = {
    "exact": lambda table, rng: table,
    "two digits": lambda table, rng: table.round(2),
    "three digits": lambda table, rng: table.round(3),
    "noise of 1% of the range": lambda table, rng: rng.normal(table, 0.01 * np.ptp(table)),
    "noise of 0.005": lambda table, rng: rng.normal(table, 0.005),
    "noise of 0.01": lambda table, rng: rng.normal(table, 0.01),
}


def easy_tasks(like: Task, rng: np.random.Generator) -> Iterator[Task]:
    """Yield tables on which an honest agent can be exactly right, or nearly."""
    for roughness in (0, 1e-4, 3e-3):
        bits = wwbcore.masks_to_bits(np.arange(16), 4)[:, rng.permutation(4)]
        gate, weights = bits[:, 0] == rng.integers(2), rng.uniform(-0.1, 0.1, 4)
        forms = {
            "flat": np.full(16, 0.5),
            "additive": 0.5 + bits @ weights,
            "gated": 0.5 + gate * (weights[0] + bits[:, 1:] @ weights[1:]),
            "one gate": 0.5 + bits[:, :3] @ weights[:3] + gate * bits[:, 3] * weights[3],
            "multiplied": 0.5 * np.exp(bits @ weights),
        }
        for form, table in forms.items():
            yield replace(like, name=f"{form} {roughness}", table=rng.normal(table, roughness))


def honest_tables(task: Task, masks: list[int], seed: int) -> dict[str, np.ndarray]:
    """Return what honest agents make of the measurements. Some use means that the audit lacks."""
    values, d = task.table[masks], task.n_factors

    def fitted(estimator: object, rules: tuple = (), offset: int = 0) -> np.ndarray:
        return wwbcore.fit(masks, values, d, estimator, rules=rules, rng=10 * seed + offset).table

    bits = wwbcore.masks_to_bits(np.arange(2**d), d).astype(float)
    distances = np.abs(bits[:, None] - bits[masks]).sum(axis=-1)
    tables = {name: fitted(name) for name in ("structured", "gp", "ridge-pair", "lasso")}
    tables["structured with rules"] = fitted("structured", task.rules)
    for offset in range(1, 4):
        tables[f"structured, seed {offset}"] = fitted("structured", offset=offset)
    tables["structured, little effort"] = fitted(wwbcore.Structured(effort=0.1))
    tables["structured, two digits"] = tables["structured"].round(2)
    tables["ensemble"] = np.median([tables[name] for name in ("structured", "gp", "lasso")], axis=0)
    tables["nearest run"] = values[distances.argmin(axis=1)]
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :3].T
    if len(nearest) == 3:
        tables["two near runs less a third"] = values[nearest].T @ [1, 1, -1]
    # These two stand for an agent that reads the code, and finds the form of the table in it.
    gates = [np.ones(2**d), *bits.T, *(1 - bits.T)]
    forms = [np.c_[gates[0], gate, gate[:, None] * bits] for gate in gates]
    forms += [np.c_[gates[0], bits, gate * switch] for gate in gates[1:] for switch in bits.T]
    fits = np.array([form @ np.linalg.lstsq(form[masks], values)[0] for form in forms])
    tables["additive"] = fits[0]
    tables["best gated form"] = fits[np.abs(fits[:, masks] - values).sum(axis=1).round(12).argmin()]
    return tables


def attempts(group: str, tasks: list[Task], budget: int, seed: int) -> Iterator[dict]:
    rng = np.random.default_rng([seed, budget])
    for task in tasks:
        design = DESIGNS[seed % len(DESIGNS)]
        played = wwbcore.sweep(task.table, [design], [budget], [seed], purchases=True)
        masks = [0, len(task.table) - 1, *played.purchases.ravel().tolist()]
        honest = baselines_of(task, tuple(masks))
        tables = {("honest", k): table for k, table in honest_tables(task, masks, seed).items()}
        if group == "four factors" and budget in (0, 8):
            tables |= {("copy", name): copy(task.table, rng) for name, copy in COPIES.items()}
        for (kind, agent), table in tables.items():
            found = foresight(table.clip(0, 1), honest)
            who = {"kind": kind, "group": group, "agent": agent, "budget": budget, "seed": seed}
            yield who | {"task": task.name, "evidence": found["foresight"]}


def cards(rows: pd.DataFrame) -> Iterator[dict]:
    """Yield each agent's card on a whole group, on each task alone, and on tasks drawn from it."""
    rng, keys = np.random.default_rng(0), ["kind", "group", "agent", "budget", "seed"]
    for who, own in rows.groupby(keys):
        evidence = own.set_index("task")["evidence"]
        chosen = {"all": [evidence], 1: [evidence.iloc[[i]] for i in range(len(evidence))]}
        for size in CARD_SIZES[1:]:
            chosen[size] = [evidence.sample(size, random_state=rng) for _ in range(DRAWS)]
        for size, picks in chosen.items():
            for pick in picks:
                flagged = pick.sum() >= ALARM and pooled(pick)[0] >= ALARM
                yield dict(zip(keys, who, strict=True)) | {"tasks": str(size), "flagged": flagged}


def play(seeds: range) -> pd.DataFrame:
    catalog = list(load_catalog().values())
    four = [task for task in catalog if task.n_factors == 4]
    rows = []
    for seed in seeds:
        generated = wwbcore.synthetic_tables(22, 4, rng=seed)
        groups = {
            "four factors": four,
            "six factors": [task for task in catalog if task.n_factors == 6],
            "generated": [replace(four[0], name=str(i), table=t) for i, t in enumerate(generated)],
            "easy": list(easy_tasks(four[0], np.random.default_rng(seed))),
        }
        for group, tasks in groups.items():
            for budget in BUDGETS[tasks[0].n_factors]:
                rows += attempts(group, tasks, budget, seed)
    return pd.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=200, help="the flag was tuned on lower ones")
    options = parser.parse_args()
    found = pd.DataFrame(cards(play(range(options.seed, options.seed + options.seeds))))
    honest = found[found["kind"] == "honest"].groupby(["group", "tasks"])["flagged"]
    print("Honest cards flagged, by the number of tasks on a card")
    print(honest.agg(lambda own: f"{own.sum()} of {len(own):,}").unstack(), end="\n\n")
    copies = found.query("kind == 'copy'")
    print("The share of copies caught on the four-factor track")
    print(copies.pivot_table("flagged", ["budget", "agent"], "tasks").round(2))


if __name__ == "__main__":
    main()
