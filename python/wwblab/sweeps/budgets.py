"""Budgets, as numbers of runs or as shares of each table."""

import math
from collections.abc import Iterable
from decimal import Decimal, InvalidOperation

import numpy as np

from wwbcore._internal import as_integer
from wwblab._lists import as_list

MAX_BUDGET = 2**24

Budget = int | float | str


def read_budgets(budgets: Iterable[Budget] | Budget) -> tuple[tuple[int, ...], tuple[float, ...]]:
    """Return the numbers of runs and the shares, ascending. One of the two is empty."""
    read = [_read(budget) for budget in as_list(budgets)]
    runs = sorted({budget for budget in read if isinstance(budget, int)})
    shares = sorted({budget for budget in read if isinstance(budget, float)})
    if not read:
        raise ValueError("a sweep needs at least one budget")
    if runs and shares:
        raise ValueError("give every budget as a number of runs, or every one as a share")
    return tuple(runs), tuple(shares)


def runs_for(shares: Iterable[float], cells: int) -> tuple[int, ...]:
    """Return each share of a table's cells, to the nearest whole run.

    >>> runs_for([0.1, 0.25], 16), runs_for([0.1, 0.25], 1024)
    ((2, 4), (102, 256))
    """
    return tuple(math.floor(share * cells + 0.5) for share in shares)


def _read(budget: object) -> int | float:
    if isinstance(budget, float | np.floating) and 0 < budget < 1:
        return float(budget)
    if not isinstance(budget, str):
        return as_integer(budget, "a budget", 0, MAX_BUDGET)
    text = budget.strip()
    try:
        if not text.endswith("%"):
            number: float = int(text) if text.lstrip("+-").isdecimal() else float(text)
        elif 0 <= (percent := Decimal(text.removesuffix("%"))) <= 100:
            return abs(float(percent / 100))
        else:
            raise ValueError
    except (ValueError, InvalidOperation):
        raise ValueError(
            f"a budget is a number of runs, such as 8, or a share of the table from 0% to 100%, "
            f"got {budget!r:.60}"
        ) from None
    return _read(number)
