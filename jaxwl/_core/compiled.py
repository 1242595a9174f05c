"""How host loops are compiled. Importing this module does not import Numba."""

from collections.abc import Callable
from typing import Any


def compiled(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`numba.njit` that releases the GIL, passes Ctrl-C on, and caches its machine code where it can."""
    from jaxwl._core.dispatch import dispatcher

    if function is None:
        return lambda function: compiled(function, **options)
    return dispatcher(function, {"nogil": True, "error_model": "numpy", **options})
