"""Sweeps of methods over many tables: their summaries, and their folders of Parquet shards."""

from wwblab.sweeps._folder import SweepFolder, is_sweep_folder
from wwblab.sweeps._summary import family_macro

__all__ = ["SweepFolder", "family_macro", "is_sweep_folder"]
