"""A user's plug-ins, written for release 397bd06. Stored sweeps name them, so leave them be."""

import numpy as np

import wwbcore


def farthest(evidence):
    taken = np.concatenate([evidence.masks, evidence.pending])
    distance = np.bitwise_count(evidence.candidates[:, None] ^ taken)
    return evidence.candidates[distance.min(axis=1).argmax()]


def nearest(evidence):
    masks = np.arange(2**evidence.n_factors)
    return evidence.values[np.bitwise_count(masks[:, None] ^ evidence.masks).argmin(axis=1)]


class MeanFill:
    def __call__(self, evidence):
        return np.full(2**evidence.n_factors, evidence.values.mean())


PAIRED = wwbcore.Method(farthest, nearest, name="paired")
