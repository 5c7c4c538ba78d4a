"""Stores and compares runs. `lab.Notebook(directory)` reads and maintains a notebook."""

from typing import TYPE_CHECKING, Any

from lab.errors import UserError

if TYPE_CHECKING:
    from lab.api import Notebook

__all__ = ["Notebook", "UserError"]


def __getattr__(name: str) -> Any:
    if name == "Notebook":  # imported lazily, so that code which only writes does not load DuckDB
        from lab.api import Notebook

        return Notebook
    raise AttributeError(f"module 'lab' has no attribute '{name}'")
