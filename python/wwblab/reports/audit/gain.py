"""The paper's figures for its typed interface, and its own results beside an agent's."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from wwblab.catalog import Task, load_catalog
from wwblab.catalog.task import ROUNDING
from wwblab.reports.inputs.attempts import Attempt
from wwblab.reports.ranking.statistics import estimate

# The typed cohort of arXiv:2609.27490v2: one attempt at each task, at this budget.
BUDGET = 8
FLASH = {
    **{"banknote": 0.829, "airfoil": 0.801, "dry_bean": 0.852, "elnino": 0.987},
    **{"coffee": 0.881, "arguana": 0.861, "spambase": 0.562, "concrete": 0.922},
    **{"wine": 0.895, "co2": 0.499, "astronaut": 0.894, "scifact": 0.811},
}
# These are known only over all twelve tasks.
FLASH_GP, PRO = 0.669, {"delivered": 11, "recovery": 0.691}


def gain(rows: pd.DataFrame, rng: int) -> Iterator[dict[str, Any]]:
    """Set an agent's recovery against the GP's on the same purchases. Sources count equally."""
    columns = {
        "recovery": rows["recovery"],
        "delivered_recovery": rows["recovery"].where(rows["valid"]),
        "gp_recovery": rows["gp recovery"],
        "gain": rows["recovery"] - rows["gp recovery"],
    }
    tasks = pd.DataFrame(columns).groupby([rows["source"], rows["task"]]).mean()
    sources = tasks.groupby("source").mean()
    _, low, high = estimate(sources.assign(score=sources["gain"], family=0).reset_index(), rng)
    counts = {"tasks": len(tasks), "attempts": len(rows), "delivered": int(rows["valid"].sum())}
    yield {**counts, **sources.mean(), "gain_low": low, "gain_high": high}


def beside_paper(attempts: list[Attempt], rows: pd.DataFrame, rng: int) -> Iterator[dict[str, Any]]:
    """Yield the agents' figures on the paper's tasks, and after them the paper's on the same."""
    origins = {
        a.origin
        for a in attempts
        if a.budget == BUDGET and "fixed_evidence" not in a.conditions and _is_papers(a.truth)
    }
    by_tasks = defaultdict(list)
    for name, own in rows[rows["origin"].isin(origins)].groupby("contestant"):
        by_tasks[frozenset(own["task"])].append({"contestant": name, **next(gain(own, rng))})
    for tasks, agents in by_tasks.items():
        yield from ({**row, "budget": BUDGET, "reference": False} for row in agents)
        count, mean = len(tasks), float(np.mean([FLASH[task] for task in sorted(tasks)]))
        both = {"budget": BUDGET, "reference": True, "tasks": count, "attempts": count}
        flash = {"delivered": count, "recovery": mean, "delivered_recovery": mean}
        if count == len(FLASH):
            flash |= {"gp_recovery": FLASH_GP, "gain": mean - FLASH_GP}
        yield {"contestant": "DeepSeek Flash, in the paper", **both, **flash}
        if count == len(FLASH):
            yield {"contestant": "DeepSeek Pro, in the paper", **both, **PRO}


def _is_papers(task: Task | None) -> bool:
    if task is None or task.name not in FLASH or task.n_factors != 4:
        return False
    # Our arguana is a stand-in, so only another, from the release's folder, can be the paper's.
    is_ours = np.allclose(task.table, load_catalog()[task.name].table, 0, ROUNDING)
    return is_ours != (task.name == "arguana")
