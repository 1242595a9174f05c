"""How host loops are compiled. Importing this module does not import Numba."""

from collections.abc import Callable
from typing import Any

import numpy as np


def compiled(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`numba.njit` that releases the GIL, passes Ctrl-C on, and caches its machine code where it can."""
    from jaxwl._core.dispatch import dispatcher

    if function is None:
        return lambda function: compiled(function, **options)
    return dispatcher(function, {"nogil": True, "error_model": "numpy", **options})


def loop_input(array: np.ndarray, dtype: type) -> np.ndarray:
    """One layout for every caller, since Numba compiles afresh for each."""
    array = np.ascontiguousarray(array, dtype)  # `np.require` takes longer than a small graph's round
    return array if array.flags.writeable else array.copy()
