"""The sandbox of ``calculate_python``."""

from wwblab.episodes._sandbox._run import calculate, sandbox_problem

__all__ = ["calculate", "sandbox_problem"]
