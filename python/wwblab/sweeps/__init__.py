"""Sweeps of methods over many tables: their summaries, and their folders of Parquet shards."""

from wwblab.sweeps._folder import SweepFolder
from wwblab.sweeps._run import Sweep, run_sweep
from wwblab.sweeps._summary import family_macro
from wwblab.sweeps._synthetic import Synthetic

__all__ = ["Sweep", "SweepFolder", "Synthetic", "family_macro", "run_sweep"]
