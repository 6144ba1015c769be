"""Optional dependencies, and what to tell a user who lacks one."""

from importlib.util import find_spec


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


def require(extra: str, *modules: str) -> None:
    """Raise, with the install command, unless the top-level ``modules`` can be imported."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise MissingExtraError(
            f'this needs {", ".join(missing)}: in the wwbcore folder, run pip install ".[{extra}]"'
        )
