"""Sweeps of methods over many tables: their summaries, and their folders of Parquet shards."""

from wwblab.sweeps._folder import SweepFolder, is_sweep_folder
from wwblab.sweeps._run import Sweep, run_sweep
from wwblab.sweeps._summary import family_macro
from wwblab.sweeps._synthetic import Synthetic

__all__ = ["Sweep", "SweepFolder", "Synthetic", "family_macro", "is_sweep_folder", "run_sweep"]
