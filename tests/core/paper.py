"""How the paper runs and averages its controls."""

from collections import defaultdict

import numpy as np

import wwbcore


def run(task, method, budget, seeds=(0,), **options):
    return wwbcore.sweep(
        task.table, [method], [budget], seeds, bounds=(0, 1), rules=task.rules, **options
    )


def track(published, name):
    return [task for task in published.values() if task.track == name]


def family_macro(tasks, value):
    families = defaultdict(list)
    for task in tasks:
        families[task.family].append(np.mean(value(task)))
    return np.mean([np.mean(values) for values in families.values()])
