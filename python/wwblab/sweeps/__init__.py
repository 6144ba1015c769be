"""Sweeps of methods over many tables: their summaries, and their folders of Parquet shards."""

from wwblab.sweeps._folder import SweepFolder
from wwblab.sweeps._run import Sweep, run_sweep
from wwblab.sweeps._synthetic import Synthetic
from wwblab.sweeps.means import family_macro

__all__ = ["Sweep", "SweepFolder", "Synthetic", "family_macro", "run_sweep"]
