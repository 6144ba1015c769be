"""``wwb suggest`` and ``wwb run``: go on from a results file. Private."""
