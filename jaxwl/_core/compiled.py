"""How host loops are compiled."""

from collections.abc import Callable
from typing import Any


def compiled(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`numba.njit` that releases the GIL and caches its machine code wherever a folder is writable."""
    import numba

    if function is None:
        return lambda function: compiled(function, **options)
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        return numba.njit(**options)(function)
