"""A function of ``Evidence`` as a design."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from wwbcore._checks import Floats, Masks, Runs
from wwbcore._methods.episodes import ANCHORS, Episodes
from wwbcore._methods.evidence import Evidence, late_evidence
from wwbcore._methods.interpreted import Seeded
from wwbcore._methods.plugins.functions import PLUGIN_TRAITS, UserFunction, measurements_of, name_of
from wwbcore._methods.protocols import Goal, Traits
from wwbcore._space.cube import cube_of, is_cube
from wwbcore._space.masks import as_masks
from wwbcore._space.space import Space

_PLAIN = int, np.int64
_BATCH_CELLS = 2**22  # a batched design sees about this many candidates at a time


class FunctionDesign(UserFunction):
    """Calls a function for each purchase. It is not told the goal."""

    @property
    def traits(self) -> Traits:
        return replace(PLUGIN_TRAITS, reads_budget=self._declared.reads_budget)

    def start(self, space: Space, seed: int) -> Seeded:
        return Seeded(seed)

    def propose(self, state: Seeded, evidence: Evidence, count: int, goal: Goal) -> Runs:
        space, candidates, pending = evidence.space, evidence.candidates, evidence.pending
        for done in range(min(count, len(candidates))):
            left = None
            if self._declared.reads_budget and evidence.budget is not None:
                left = evidence.budget - done
            arrays = {**measurements_of(evidence), "candidates": candidates, "pending": pending}
            mask = self._checked(self._ask(space, state.seed, left, **arrays), space, candidates)
            candidates, pending = candidates[candidates != mask], np.append(pending, mask)
        chosen = pending[len(evidence.pending) :]
        if is_cube(space):
            return cube_of(space).allowed_runs(chosen.tolist())
        members = space.sample(space.size)
        return members[np.searchsorted(space.index(space.canonical(members)), chosen)]

    def buy(self, episodes: Episodes) -> Masks:
        orders = episodes.blank_orders()
        play = self._play_together if self._declared.batched else self._play_in_turn
        for rows, part in episodes.in_parts(_BATCH_CELLS):
            for s, seed in enumerate(part.seeds.tolist()):
                orders[s, rows] = play(part, seed)[:, ANCHORS:]
        return orders

    def _anchored(self, episodes: Episodes) -> tuple[Masks, Floats, Any]:
        """Return room for every table's masks and values, and what is open after the anchors."""
        cube = episodes.cube
        masks = np.zeros((len(episodes.tables), ANCHORS + episodes.budgets[-1]), np.int64)
        masks[:, 1] = cube.canonical(cube.size - 1)
        values = np.zeros(masks.shape)
        values[:, :ANCHORS] = episodes.tables[:, [0, -1]]
        return masks, values, cube.open_masks(masks[0, :ANCHORS]).astype(bool)

    def _play_in_turn(self, episodes: Episodes, seed: int) -> Masks:
        space, reads_budget = episodes.cube.space, self._declared.reads_budget
        all_masks, all_values, first_open = self._anchored(episodes)
        total, nothing = all_masks.shape[1], np.empty(0, np.int64)
        for t, (masks, values) in enumerate(zip(all_masks, all_values, strict=True)):
            still_open = first_open.copy()
            try:
                for n in range(ANCHORS, total):
                    evidence = late_evidence(
                        space,
                        seed,
                        masks=masks[:n].copy(),
                        values=values[:n].copy(),
                        candidates=still_open.nonzero()[0],
                        pending=nothing,
                        budget=total - n if reads_budget else None,
                    )
                    mask = self.function(evidence)
                    # The full check takes longer than most designs do.
                    if not (type(mask) in _PLAIN and 0 <= mask < space.size and still_open[mask]):
                        mask = self._checked(mask, space, still_open.nonzero()[0])
                    masks[n], values[n], still_open[mask] = mask, episodes.tables[t, mask], False
            except Exception as error:
                error.add_note(episodes.describe(t, total - ANCHORS, seed))
                raise
        return all_masks

    def _play_together(self, episodes: Episodes, seed: int) -> Masks:
        space, reads_budget = episodes.cube.space, self._declared.reads_budget
        masks, values, first_open = self._anchored(episodes)
        (count, total), rows = masks.shape, np.arange(len(masks))
        still_open = np.tile(first_open, (count, 1))
        every_mask = np.broadcast_to(np.arange(space.size), still_open.shape)
        try:
            for n in range(ANCHORS, total):
                evidence = late_evidence(
                    space,
                    seed,
                    masks=masks[:, :n].copy(),
                    values=values[:, :n].copy(),
                    candidates=every_mask[still_open].reshape(count, -1),
                    pending=np.empty((count, 0), np.int64),
                    budget=total - n if reads_budget else None,
                )
                chosen = self._per_episode(self.function(evidence), count)
                plain = chosen.ndim == 1 and chosen.dtype.kind in "iu"
                if not (plain and (every_mask == chosen[:, None])[still_open].sum() == count):
                    chosen = [
                        self._checked(mask, space, np.flatnonzero(flags))
                        for mask, flags in zip(chosen, still_open, strict=True)
                    ]
                masks[:, n], values[:, n] = chosen, episodes.tables[rows, chosen]
                still_open[rows, chosen] = False
        except Exception as error:
            error.add_note(episodes.describe(None, total - ANCHORS, seed))
            raise
        return masks

    def _checked(self, choice: Any, space: Space, candidates: Masks) -> int:
        if type(choice) is not int:
            try:
                choice = as_masks(choice, (space.size - 1).bit_length())
            except ValueError as error:
                raise ValueError(
                    f"the design {name_of(self.function)} must return a mask: {error}"
                ) from None
        if np.ndim(choice) or choice not in candidates:
            raise ValueError(
                f"the design {name_of(self.function)} must return one of evidence.candidates, "
                f"got {choice}"
            )
        return int(choice)
