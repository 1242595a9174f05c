"""64-bit values in a GraphsTuple, where JAX would cut them to 32.

Beside `KEY` lies `KEY_bits`: the same values, each as two int32, which every trip through JAX leaves alone.
They count only where `KEY` still agrees with them, so a user can replace a value and forget its bits.
"""

from collections.abc import Mapping

import numpy as np

from jaxwl._graphs.labels import Codes, short_codes

SUFFIX = "_bits"
SCALE_KEY = "attribute_scale" + SUFFIX


def to_bits(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values).view(np.int32).reshape(*values.shape, 2)


def from_bits(bits: np.ndarray, dtype: type) -> np.ndarray:
    return np.ascontiguousarray(bits).view(dtype)[..., 0]


def with_bits(values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The `nodes` or `edges` of a GraphsTuple."""
    shown = {key: short_codes(array) if key == "label" else array for key, array in values.items()}
    return shown | {key + SUFFIX: to_bits(array) for key, array in values.items()}


def exact(key: str, values: np.ndarray, bits: np.ndarray) -> np.ndarray:
    """What `values` were before they were cut."""
    if bits.dtype != np.int32 or bits.shape != (*values.shape, 2):
        return values
    if key == "label" and values.dtype == np.int32:
        return _long_codes(values, from_bits(bits, np.int64)).view(Codes)
    if key != "label" and values.dtype == np.float32:
        whole = from_bits(bits, np.float64)
        with np.errstate(over="ignore"):
            return np.where(whole.astype(np.float32) == values, whole, values)
    return values


def _long_codes(labels: np.ndarray, codes: np.ndarray) -> np.ndarray:
    shorts = short_codes(codes)
    if not np.count_nonzero(differ := shorts != labels):
        return codes
    # Labels were moved or replaced. Equal ones must still get one code.
    known, firsts = np.unique(shorts, return_index=True)
    at = np.searchsorted(known, labels).clip(max=len(known) - 1)
    return np.where(differ, np.where(known[at] == labels, codes[firsts[at]], labels), codes)
