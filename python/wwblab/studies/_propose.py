"""Choose the next runs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

import wwbcore
from wwblab.studies import _model
from wwblab.studies._design import Cells, chunks, columns, terms
from wwblab.studies._space import MAX_LISTED_FACTORS, Floats, Masks, Space

_POOL = 4096
_MOST_TERMS = 256


def propose(
    space: Space,
    masks: Masks,
    values: Floats,
    pending: Sequence[int],
    count: int,
    method: str,
    seed: int,
) -> list[int]:
    """Return up to ``count`` valid masks, none equivalent to a measured or pending one."""
    cells, planned = Cells.of(space, masks, values), len(pending) + count
    masks, values = cells.measurements(_model.MAX_FIT_RUNS - planned)
    if method == "structured" and not _model.takes(space, len(cells) + planned):
        return _by_leverage(space, np.append(masks, np.array(pending, np.int64)), count, seed)
    if space.size > MAX_LISTED_FACTORS:
        raise ValueError(f"{method} takes at most {MAX_LISTED_FACTORS} factors; use structured")
    explorer = wwbcore.Explorer(
        space.size,
        _aware_of_rules(method) if space.rules else method,
        rules=space.rules,
        allowed=space.valid(np.arange(2**space.size)),
        rng=seed,
    )
    for mask, value in zip(masks.tolist(), values.tolist(), strict=True):
        explorer.observe(mask, value)
    return explorer.propose(count, sorted(pending))


def _aware_of_rules(method: str) -> wwbcore.Method:
    return replace(wwbcore.Method.of(method), equivalence=True)


def _by_leverage(space: Space, taken: Masks, count: int, seed: int) -> list[int]:
    """Pick the runs that a least-squares fit is least sure of, from a sample of those left."""
    rng = np.random.default_rng(seed)
    if space.size <= MAX_LISTED_FACTORS:
        pool = space.all_valid()
    else:
        pool = rng.integers(2**space.size, size=64 * _POOL)
        pool = pool[space.valid(pool)]
    classes, first = np.unique(space.classes(pool), return_index=True)
    pool = rng.permutation(pool[first[~np.isin(classes, space.classes(taken))]])[:_POOL]
    wanted = terms(space) if len(terms(space)) <= _MOST_TERMS else terms(space)[: space.size]

    def design(masks: Masks) -> Floats:
        return np.column_stack([columns(space.signs(masks), wanted), np.ones(len(masks))])

    # Pairs are expected to be smaller than main effects, so the first runs go to the latter.
    precision = np.diag([*(0.1 if len(term) == 1 else 10.0 for term in wanted), 0.01])
    for part in chunks(len(taken)):
        block = design(taken[part])
        precision += block.T @ block
    candidates = design(pool)
    spread = candidates @ np.linalg.inv(precision)
    leverage, chosen = (spread * candidates).sum(axis=1), []
    for _ in range(min(count, len(pool))):
        best = int(np.argmax(leverage >= leverage.max() * (1 - 1e-9)))
        chosen.append(int(pool[best]))
        shared = spread @ candidates[best]
        spread -= np.outer(shared / (1 + shared[best]), spread[best])
        leverage -= shared**2 / (1 + shared[best])
        leverage[best] = -np.inf
    return chosen
