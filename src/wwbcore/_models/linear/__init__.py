"""Least squares on runs with levels: for any number of runs, and for exact intervals."""
