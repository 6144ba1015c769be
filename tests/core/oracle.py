"""Slow, obvious statements of what the kernels compute."""

from fractions import Fraction
from itertools import combinations, product
from math import comb

import numpy as np
from scipy.special import bernoulli

LENGTHS = (8.0, 4.0, 2.0, 1.0, 0.5, 0.25)
NUGGETS = (0.3, 0.03, 1e-3, 1e-6)
PENALTIES = (10.0, 1.0, 0.1, 1e-3, 1e-5)


def factors(table):
    return len(table).bit_length() - 1


def bits(d):
    return np.array(list(product((0, 1), repeat=d)))


def edges(d):
    rows = bits(d)
    return np.array(
        [np.c_[np.flatnonzero(rows[:, i] == 0), np.flatnonzero(rows[:, i])] for i in range(d)]
    )


def conditional_effects(table):
    ends = np.asarray(table)[edges(factors(table))]
    return ends[:, :, 1] - ends[:, :, 0]


def pair_interactions(table):
    cube = np.reshape(table, (2,) * factors(table))
    return np.array(
        [
            np.diff(np.diff(cube, axis=i), axis=j).mean()
            for i, j in combinations(range(cube.ndim), 2)
        ]
    )


def walsh(table):
    rows = bits(factors(table))
    return np.array([np.mean(table * np.prod(2 * rows[:, s == 1] - 1, axis=1)) for s in rows])


def mean(values):
    return np.mean(values) if np.size(values) else 0.0


def score(truth, predicted, measured=(), tolerance=0.1):
    measured, predicted = list(measured), np.array(predicted)
    predicted[measured] = truth[measured]
    zero = 1e-12 * np.abs(truth).max()
    sizes = np.abs(conditional_effects(truth))
    errors = np.abs(conditional_effects(predicted) - conditional_effects(truth))
    unmeasured = ~np.isin(edges(factors(truth)), measured).all(axis=-1)

    def relative(error, size):
        return error / size if size > zero else float(error > zero)

    tied = np.flatnonzero(predicted >= predicted.max() - 1e-9 * np.ptp(predicted)).tolist()
    selected = min(tied, key=lambda mask: (mask.bit_count(), mask))
    regret = truth.max() - truth[selected]
    return {
        "recovery": max(0, 1 - relative(errors.mean(), sizes.mean())),
        "effect_mae": errors.mean(),
        "interaction_mae": mean(np.abs(pair_interactions(predicted) - pair_interactions(truth))),
        "grid_mae": np.abs(predicted - truth).mean(),
        "max_effect_error": errors.max(),
        "unmeasured_error": relative(mean(errors[unmeasured]), mean(sizes[unmeasured])),
        "regret": regret,
        "selected": selected,
        "mean_effect": sizes.mean(),
        "range": np.ptp(truth),
        "exact": regret <= zero,
        "near": regret <= 0.02,
        "strict": errors.max() <= max(zero, tolerance * np.ptp(truth)),
    }


def representatives(d, rules):
    rows, lowest = bits(d), np.arange(2**d)
    for _ in range(2**d):
        for rule, mask in product(rules, range(2**d)):
            if all(rows[mask, guard] == level for guard, level in rule.when):
                lowest[mask] = min(lowest[mask], lowest[mask ^ 1 << (d - 1 - rule.factor)])
    return lowest


def first_lowest(losses, values):
    return int(np.argmax(losses <= np.min(losses) * (1 + 1e-7) + 1e-14 * np.ptp(values) ** 2))


def ridge_features(d, degree):
    codes = 2 * bits(d) - 1
    pairs = [codes[:, i] * codes[:, j] for i, j in combinations(range(d), 2) if degree == 2]
    return np.column_stack([np.ones(2**d, int), codes, *pairs])


def ridge(d, masks, values, degree, penalties=PENALTIES):
    """Return the table, the penalty and its loss, refitting for each left-out measurement."""
    features = ridge_features(d, degree)

    def predict(kept, penalty):
        prior = np.sqrt(penalty) * np.eye(features.shape[1])[1:]
        target = np.r_[values[kept], np.zeros(len(prior))]
        return features @ np.linalg.lstsq(np.vstack([features[masks[kept]], prior]), target)[0]

    everything = np.arange(len(masks))
    losses = [
        np.mean(
            [(predict(everything != i, penalty)[masks[i]] - values[i]) ** 2 for i in everything]
        )
        for penalty in penalties
    ]
    best = first_lowest(losses, values)
    return predict(everything, penalties[best]), penalties[best], losses[best]


def leverage_order(d, degree, budget):
    """Buy by leverage in exact rational arithmetic."""
    features = ridge_features(d, degree).astype(object)
    covariance = np.diag([Fraction(10**8)] + [Fraction(100)] * (features.shape[1] - 1))
    order = []
    while len(order) < budget + 2:
        if len(order) < 2:
            order.append(len(order) * (2**d - 1))
        else:
            leverage = (features @ covariance * features).sum(axis=1)
            leverage[order] = 0
            order.append(int(np.argmax(leverage >= max(leverage) * (1 - Fraction(1, 10**10)))))
        along = covariance @ features[order[-1]]
        covariance = covariance - np.outer(along, along) / (1 + along @ features[order[-1]])
    return order[2:]


def gp(d, masks, values, lowest=None, lengths=LENGTHS, nuggets=NUGGETS):
    """Return the mean, the covariance and the chosen (length, nugget), from the bordered system."""
    rows = bits(d) if lowest is None else bits(d)[lowest]
    distance = np.abs(rows[:, None] - rows).sum(axis=-1)
    priors = [np.exp(-distance / length) for length in lengths]
    mean, covariance, point = kriged(priors, nuggets, masks, values)
    return mean, covariance, list(product(lengths, nuggets))[point]


def gp_order(table, budget, target, rules=(), **grid):
    d = factors(table)
    lowest, masks = representatives(d, rules) if rules else np.arange(2**d), [0, 2**d - 1]
    while len(masks) < budget + 2 and len(free := np.setdiff1d(lowest, lowest[masks])):
        _, covariance, (_, nugget) = gp(d, masks, table[masks], lowest, **grid)
        columns = covariance[:, free]
        if target == "effect":
            columns = conditional_effects(columns).reshape(-1, len(free))
        gain = (columns**2).sum(axis=0) / (covariance[free, free] + nugget)
        masks.append(int(free[np.argmax(gain >= gain.max() * (1 - 1e-7))]))
    return masks[2:]


def level_kernels(shape, ordered):
    """Return the distances between all cells, and their inner products along each factor."""
    cells, distance, inner = np.array(list(np.ndindex(*shape))), 0, []
    for factor, count in enumerate(shape):
        steps = np.abs(np.arange(count)[:, None] - np.arange(count))
        own = steps / (count - 1) if factor in ordered else 1.0 * (steps > 0)
        centred = own.mean(axis=0) + own.mean(axis=1)[:, None] - own - own.mean()
        pairs = np.ix_(cells[:, factor], cells[:, factor])
        distance += own[pairs]
        inner.append(centred[pairs] / centred.diagonal().mean())
    return distance, inner


def kriged(priors, nuggets, masks, values):
    """Return the mean, the covariance and the best point, by the bordered system."""
    n, grid = len(masks), list(product(priors, nuggets))

    def system(prior, nugget):
        ones = np.ones((n, 1))
        return np.block([[prior[np.ix_(masks, masks)] + nugget * np.eye(n), ones], [ones.T, 0]])

    inverses = [np.linalg.inv(system(*point))[:n, :n] for point in grid if n > 1]
    losses = [np.mean((p @ (values - values[0]) / np.diag(p)) ** 2) for p in inverses]
    prior, nugget = grid[point := first_lowest(losses, values) if n > 1 else 0]
    cross = np.vstack([prior[masks], np.ones(len(prior))])
    weights = np.linalg.solve(system(prior, nugget), cross)
    return values @ weights[:n], prior - cross.T @ weights, point


def level_order(table, budget, target, priors, nuggets, candidates):
    """Buy the first candidate, and then by a gain. ``table`` has an axis for each factor."""
    masks = [candidates[0]]
    while len(masks) < budget and len(free := np.setdiff1d(candidates, masks)):
        _, covariance, point = kriged(priors, nuggets, masks, table.ravel()[masks])
        nugget = nuggets[point % len(nuggets)]
        columns = covariance[:, free].reshape(*table.shape, -1)
        if target == "effect":
            removed = 0
            for axis, count in enumerate(table.shape):
                pairs = combinations(range(count), 2)
                effects = np.array(
                    [columns.take(a, axis) - columns.take(b, axis) for a, b in pairs]
                )
                removed += (effects**2).reshape(-1, len(free)).mean(axis=0)
        else:
            removed = (covariance[:, free] ** 2).sum(axis=0)
        gain = removed / (covariance[free, free] + nugget)
        masks.append(int(free[np.argmax(gain >= gain.max() * (1 - 1e-7))]))
    return masks


def subsets(items, most=None):
    sizes = range(len(items) + 1 if most is None else most + 1)
    return [chosen for size in sizes for chosen in combinations(items, size)]


def derivative(table, chosen, background=()):
    """The repeated difference along the chosen factors, with those of the background on."""
    d = factors(table)
    return sum(
        (-1) ** (len(chosen) - len(on)) * table[sum(1 << (d - 1 - i) for i in on + background)]
        for on in subsets(chosen)
    )


def moebius(table):
    return np.array([derivative(table, tuple(np.flatnonzero(row))) for row in bits(factors(table))])


def _mean_derivative(table, chosen, weight):
    others = [i for i in range(factors(table)) if i not in chosen]
    return sum(weight(len(on)) * derivative(table, chosen, on) for on in subsets(others))


def shapley_interaction(table, chosen):
    rest = factors(table) - len(chosen)
    return _mean_derivative(table, chosen, lambda t: 1 / ((rest + 1) * comb(rest, t)))


def interaction_indices(table, index, order):
    d = factors(table)
    keys = subsets(range(d), order)[1:]
    if index == "SII":
        return {key: shapley_interaction(table, key) for key in keys}
    if index == "STII":
        return {
            key: _mean_derivative(table, key, lambda t: order / d / comb(d - 1, t))
            if len(key) == order
            else derivative(table, key)
            for key in keys
        }
    if index == "k-SII":
        plain, numbers = interaction_indices(table, "SII", order), bernoulli(order)
        return {
            key: sum(numbers[len(s) - len(key)] * plain[s] for s in keys if set(key) <= set(s))
            for key in keys
        }
    # The polynomial that fits best under the Shapley kernel, and is exact at both anchors.
    rows, change = bits(d)[1:], np.asarray(table[1:]) - table[0]
    terms = np.array([rows[:, key].all(axis=1) for key in keys], float).T
    weights = np.array([1 / (comb(d, k) * k * (d - k)) for k in rows[:-1].sum(axis=1)])
    inner, last = terms[:-1], terms[-1:]
    system = np.block([[inner.T * weights @ inner, last.T], [last, np.zeros((1, 1))]])
    solution = np.linalg.solve(system, np.r_[inner.T * weights @ change[:-1], change[-1]])
    return dict(zip(keys, solution[:-1], strict=True))
