"""A user's plug-ins, written for release 397bd06. Stored sweeps name them, so leave them be."""

from dataclasses import replace

import numpy as np

import wwbcore


def last_candidate(evidence):
    return int(evidence.candidates[-1])


def any_candidate(evidence):
    return evidence.rng.choice(evidence.candidates)


def farthest(evidence):
    taken = np.concatenate([evidence.masks, evidence.pending])
    distance = np.bitwise_count(evidence.candidates[:, None] ^ taken)
    return evidence.candidates[distance.min(axis=1).argmax()]


def nearest(evidence):
    masks = np.arange(2**evidence.n_factors)
    return evidence.values[np.bitwise_count(masks[:, None] ^ evidence.masks).argmin(axis=1)]


def nearest_of_the_first_four(evidence):
    return nearest(replace(evidence, masks=evidence.masks[:4], values=evidence.values[:4]))


def farthest_but_the_lowest(evidence):
    return farthest(replace(evidence, candidates=evidence.candidates[1:]))


def nearest_on_squares(evidence):
    squares = wwbcore.Evidence(
        evidence.n_factors,
        evidence.masks,
        evidence.values**2,
        evidence.candidates,
        evidence.pending,
        evidence.rng,
    )
    return np.sqrt(nearest(squares))


def scribbler(evidence):
    """The arrays are the plug-in's own, so writing on them harms nothing."""
    choice = int(evidence.candidates[0])
    evidence.masks[:] = 0
    evidence.values[:] = 0
    return choice


class MeanFill:
    def __call__(self, evidence):
        return np.full(2**evidence.n_factors, evidence.values.mean())


class Additive:
    """A regressor that owes nothing to scikit-learn."""

    def fit(self, x, y):
        self.weights = np.linalg.lstsq(np.insert(x, 0, 1, axis=1), y)[0]
        return self

    def predict(self, x):
        return np.insert(x, 0, 1, axis=1) @ self.weights


PAIRED = wwbcore.Method(farthest, nearest, name="paired")
