"""The sandbox of ``calculate_python``."""

from wwblab.episodes._sandbox._run import NoSandboxError, calculate, sandbox_problem

__all__ = ["NoSandboxError", "calculate", "sandbox_problem"]
