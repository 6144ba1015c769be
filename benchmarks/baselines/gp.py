"""The ``gp-effect`` episode four ways. Each returns final tables, and none pays for scoring."""

from functools import cache
from itertools import product

import numpy as np

from .tables import bit_rows, factor_count

GRID = tuple(product((8, 4, 2, 1, 0.5, 0.25), (0.3, 0.03, 1e-3, 1e-6)))  # length, nugget
TIE = 1e-7


@cache
def _kernels(d: int) -> np.ndarray:
    masks = np.arange(2**d)
    distance = np.bitwise_count(masks[:, None] ^ masks).astype(float)
    return np.array([np.exp(-distance / length) for length, _ in GRID])


@cache
def _laplacian(d: int) -> np.ndarray:
    """``x @ L @ x`` is the sum of the squared conditional effects of ``x``."""
    masks = np.arange(2**d)
    return d * np.eye(2**d) - (np.bitwise_count(masks[:, None] ^ masks) == 1)


def least_loss(losses: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the first grid point that ties for the least loss."""
    bar = losses.min(-1) * (1 + TIE) + 1e-14 * np.ptp(values, axis=-1) ** 2
    return (losses <= bar[..., None]).argmax(-1)


def _next_mask(covariance: np.ndarray, nugget: np.ndarray, masks: np.ndarray) -> np.ndarray:
    removed = (_laplacian(factor_count(covariance)) @ covariance * covariance).sum(-2)
    gain = removed / np.maximum(np.diagonal(covariance, 0, -2, -1) + nugget, 1e-12)
    np.put_along_axis(gain, masks, -1, -1)
    return (gain >= gain.max(-1, keepdims=True) * (1 - TIE)).argmax(-1)


def _leave_one_out(inverse: np.ndarray, values: np.ndarray) -> float:
    row_sums = inverse.sum(0)
    centred = inverse - np.outer(row_sums, row_sums) / row_sums.sum()
    return np.mean(np.square(centred @ (values - values[0]) / centred.diagonal()))


def finished(mean: np.ndarray, masks: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Clip the estimate, and put the measurements back."""
    table = mean.clip(0, 1)
    np.put_along_axis(table, masks, values, -1)
    return table


def plain(truth: np.ndarray, budget: int) -> np.ndarray:
    """One episode, with one inverse per grid point per step."""
    kernels, masks = _kernels(factor_count(truth)), np.array([0, len(truth) - 1])
    while True:
        values, identity = truth[masks], np.eye(len(masks))
        inverses = [
            np.linalg.inv(kernel[masks[:, None], masks] + nugget * identity)
            for kernel, (_, nugget) in zip(kernels, GRID, strict=True)
        ]
        point = least_loss(np.array([_leave_one_out(m, values) for m in inverses]), values)
        kernel, inverse = kernels[point], inverses[point]
        weights = kernel[:, masks] @ inverse
        unspent, total = 1 - weights.sum(1), inverse.sum()
        if len(masks) == budget + 2:
            level = (inverse @ values).sum() / total
            return finished(weights @ values + unspent * level, masks, values)
        covariance = kernel - weights @ kernel[masks] + np.outer(unspent, unspent) / total
        masks = np.append(masks, _next_mask(covariance, GRID[point][1], masks))


def batched(truths: np.ndarray, budget: int) -> np.ndarray:
    """Many episodes in step, with one stacked inverse over the tables and the grid."""
    kernels, nuggets = _kernels(factor_count(truths)), np.array(GRID)[:, 1]
    each = np.arange(len(truths))
    masks = np.tile([0, truths.shape[1] - 1], (len(truths), 1))
    while True:
        values = np.take_along_axis(truths, masks, 1)
        blocks = kernels[:, masks[:, :, None], masks[:, None]].swapaxes(0, 1)
        inverses = np.linalg.inv(blocks + nuggets[:, None, None] * np.eye(masks.shape[1]))
        row_sums, offsets = inverses.sum(-1), (values - values[:, :1])[:, None, :, None]
        shares = row_sums / row_sums.sum(-1, keepdims=True)
        solved = (inverses @ offsets)[..., 0]
        levels = (shares * values[:, None]).sum(-1)
        centred = solved - shares * solved.sum(-1, keepdims=True)
        residuals = centred / (np.diagonal(inverses, 0, -2, -1) - shares * row_sums)
        point = least_loss(np.square(residuals).mean(-1), values)
        rows = kernels[point[:, None], masks]
        weights = rows.swapaxes(1, 2) @ inverses[each, point]
        unspent = 1 - weights.sum(-1)
        if masks.shape[1] == budget + 2:
            mean = (weights @ values[..., None])[..., 0] + unspent * levels[each, point, None]
            return finished(mean, masks, values)
        total = row_sums[each, point].sum(-1)[:, None, None]
        covariance = kernels[point] - weights @ rows + unspent[..., None] * unspent[:, None] / total
        masks = np.column_stack([masks, _next_mask(covariance, nuggets[point, None], masks)])


def scikit_learn(truth: np.ndarray, budget: int) -> np.ndarray:
    """One episode, with a ``GaussianProcessRegressor`` fitted per grid point per step."""
    from scipy.linalg import cho_solve
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF

    cube, masks = bit_rows(factor_count(truth)).astype(float), np.array([0, len(truth) - 1])
    while True:
        values, identity = truth[masks], np.eye(len(masks))
        # On bits, the squared distance is the Hamming distance. The regressor has no unknown
        # mean, so a second target of ones supplies what that needs.
        targets = np.column_stack([values, np.ones(len(masks))])
        models = [
            GaussianProcessRegressor(RBF(np.sqrt(length / 2)), alpha=nugget, optimizer=None).fit(
                cube[masks], targets
            )
            for length, nugget in GRID
        ]
        losses = [_leave_one_out(cho_solve((m.L_, True), identity), values) for m in models]
        model = models[least_loss(np.array(losses), values)]
        means, covariances = model.predict(cube, return_cov=True)
        unspent, (weighted, total) = 1 - means[:, 1], model.alpha_.sum(0)
        if len(masks) == budget + 2:
            return finished(means[:, 0] + unspent * weighted / total, masks, values)
        covariance = covariances[..., 0] + np.outer(unspent, unspent) / total
        masks = np.append(masks, _next_mask(covariance, model.alpha, masks))


@cache
def with_jax(d: int, budget: int):
    """Return a function of many tables, compiled by ``jit`` and ``vmap``. It needs JAX.

    This one is tuned: a purchase updates each bordered inverse by rank one, and the gains come
    from Q = K L K, so nothing is inverted and no covariance matrix is formed.
    """
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    slots, nuggets = budget + 3, jnp.array(GRID)[:, 1]  # slot 0 is the unknown mean's
    kernels = jnp.array(_kernels(d))
    gains = jnp.array(_kernels(d) @ _laplacian(d) @ _kernels(d))

    def measure(inverses, masks, slot, mask):
        cross = kernels[:, mask, masks].at[:, 0].set(1)
        along = (inverses * cross[:, None]).sum(-1)
        variances = 1 + nuggets - (along * cross).sum(-1)
        along = along.at[:, slot].set(-1)
        update = along[:, :, None] * (along / variances[:, None])[:, None]
        return inverses + update, masks.at[slot].set(mask)

    def tuned(truth, inverses, masks):
        y = (truth[masks] - truth[0]).at[0].set(0)
        solved, diagonal = (inverses * y).sum(-1), jnp.diagonal(inverses, 0, 1, 2)
        misses = jnp.where(diagonal > 0, solved / diagonal, 0)[:, 1:]
        losses = jnp.square(misses).sum(-1)
        point = jnp.argmax(losses <= losses.min() * (1 + TIE) + 1e-14 * jnp.ptp(y) ** 2)
        return point, solved[point], kernels[point, masks].at[0].set(1)

    def episode(truth):
        def buy(slot, state):
            inverses, masks = state
            point, _, cross = tuned(truth, inverses, masks)
            weights, rows = inverses[point] @ cross, gains[point, masks[1:]]
            noisy = 1 + nuggets[point] - (weights * cross).sum(0)
            pulls = rows[:, masks[1:]] @ weights[1:] - 2 * rows
            gain = (gains[point, 0, 0] + (weights[1:] * pulls).sum(0)) / jnp.maximum(noisy, 1e-12)
            gain = gain.at[masks].set(-1)
            return measure(inverses, masks, slot, jnp.argmax(gain >= gain.max() * (1 - TIE)))

        first = jnp.zeros((len(GRID), slots, slots)).at[:, 0, 0].set(-1 - nuggets)
        first = first.at[:, 0, 1].set(1).at[:, 1, 0].set(1)
        anchored = measure(first, jnp.zeros(slots, int), 2, 2**d - 1)
        inverses, masks = jax.lax.fori_loop(3, slots, buy, anchored)
        _, solved, cross = tuned(truth, inverses, masks)
        return (truth[0] + solved @ cross).clip(0, 1).at[masks].set(truth[masks])

    compiled = jax.jit(jax.vmap(episode))
    return lambda truths: np.asarray(compiled(truths))
