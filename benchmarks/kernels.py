"""asv: every kernel on masks and tables, on both backends."""

from functools import partial

import numpy as np

import wwbcore

from ._case import BACKENDS, _Case

SHAPES = {"65,536 at d=4": (2**16, 2**4), "one at d=18": (1, 2**18)}
RULES = (wwbcore.Rule(0, when={1: 0}), wwbcore.Rule(2, when={3: 1}))


class Tables(_Case):
    param_names = ("kernel", "tables", "backend")
    params = (
        [
            *("conditional_effects", "main_effects", "pair_interactions", "walsh_transform"),
            *("variance_by_order", "sign_reversals", "table_from_effects", "score", "project"),
            *("shapley_values", "sobol_indices", "moebius_transform", "interaction_indices"),
        ],
        list(SHAPES),
        BACKENDS,
    )

    def prepare(self, kernel, shape):
        tables = np.random.default_rng(0).random(SHAPES[shape])
        if kernel == "table_from_effects":
            return partial(wwbcore.table_from_effects, wwbcore.conditional_effects(tables))
        if kernel == "score":
            return partial(wwbcore.score, tables, tables**2, measured=[0, 3, 5])
        if kernel == "project":
            return partial(wwbcore.project, tables, RULES)
        return partial(getattr(wwbcore, kernel), tables)


class Masks(_Case):
    param_names = ("kernel", "backend")
    params = (["edges", "subcube", "masks_to_bits", "bits_to_masks", "representatives"], BACKENDS)

    def prepare(self, kernel):
        masks = np.arange(2**16)
        if kernel == "bits_to_masks":
            return partial(wwbcore.bits_to_masks, wwbcore.masks_to_bits(masks, 16))
        arguments = {
            "edges": (16,),
            "subcube": ("1?0" + "?" * 17,),
            "masks_to_bits": (masks, 16),
            "representatives": (18, RULES),
        }
        return partial(getattr(wwbcore, kernel), *arguments[kernel])


class MaskTexts:
    def setup(self):
        self.masks = np.arange(2**14)
        self.texts = wwbcore.format_masks(self.masks, 14)

    def time_format_masks(self):
        wwbcore.format_masks(self.masks, 14)

    def time_parse_masks(self):
        wwbcore.parse_masks(self.texts)
