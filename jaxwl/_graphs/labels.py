"""Label codes: 64-bit integers that depend on the label alone, so they mean the same in every file."""

import hashlib
import math
from collections.abc import Callable, Hashable
from numbers import Real
from typing import Any

import numpy as np

from jaxwl._core.errors import InputError

NO_EDGE_LABEL = -(2**31)  # the code of an edge without a label, beside edges that have one

# A whole number is its own code, with two exceptions that move by an arbitrary shift. Past 32 bits, modest
# and round numbers would share their short codes with small ones; and unsigned numbers near 2^63 and 2^64
# would wrap onto negative ones. Other large numbers are digests in practice, and meet only by chance.
_NEAR = 2**41
_ROUND = 2**8  # how far a round number lies from a multiple of 2^32
_LARGE_SHIFT, _UNSIGNED_SHIFT = 0x3C6EF372FE94F82B, 0x510E527FADE682D1
_FOLD = 0x2545F491  # stored rows rest on it


class Codes(np.ndarray):
    """Marks int64 labels that are codes already: `array.view(Codes)`."""


def short_codes(codes: np.ndarray) -> np.ndarray:
    """Label codes in 32 bits, which is all that JAX holds by default. Small integers keep their value."""
    high = codes + 2**31
    high >>= 32
    return (codes + high * _FOLD if np.count_nonzero(high) else codes).astype(np.int32)


def version1_codes(codes: np.ndarray) -> np.ndarray:
    """The codes that the same labels have in files of format version 1, where no number moved."""
    large, unsigned = codes - _LARGE_SHIFT, codes - _UNSIGNED_SHIFT
    return np.where(_is_large(large), large, np.where(_is_near_end(unsigned), unsigned, codes))


def label_codes(labels: Any, place: Callable[[int], str]) -> np.ndarray:
    """One code for each row. A small whole number is its own code; other labels and rows are hashed."""
    if isinstance(labels, Codes):
        return np.asarray(labels)
    if not isinstance(labels, list | tuple):
        labels = np.asarray(labels)
        if labels.ndim == 1 and labels.dtype.kind == "i":
            return _moved(labels.astype(np.int64))
        if labels.dtype.kind in "biuf":
            return _moved(_numeric_codes(labels, place))
        labels = labels.tolist()
    known: dict[Any, int] = {}
    codes = []
    for position, label in enumerate(labels):
        try:
            code = known[label]
        except (KeyError, TypeError):
            label = _hashable(label)
            if label not in known:
                known[label] = _code(label, lambda _, position=position: place(position))  # type: ignore[misc]
            code = known[label]
        codes.append(code)
    return _moved(np.array(codes, np.int64))


def set_codes(codes: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """One code for each run of distinct codes, whatever their order. A run of one keeps its code."""
    alone = np.diff(starts, append=len(codes)) == 1
    return np.where(alone, codes[starts], np.add.reduceat(mixed(codes), starts))


def _is_large(codes: np.ndarray) -> np.ndarray:
    plain = ((codes > -_NEAR) & (codes < _NEAR)) | ((codes + _ROUND) % 2**32 < 2 * _ROUND)
    return plain & ((codes >= 2**32) | (codes <= NO_EDGE_LABEL))


def _is_near_end(wrapped: np.ndarray) -> np.ndarray:
    return ((wrapped < 0) & (wrapped > -_NEAR)) | (wrapped < _NEAR - 2**63)


def _moved(codes: np.ndarray) -> np.ndarray:
    if not np.count_nonzero(codes >> 31):
        return codes
    return np.where(_is_large(codes), codes + _LARGE_SHIFT, codes)


def _signed(unsigned: np.ndarray) -> np.ndarray:
    wrapped = unsigned.astype(np.int64)
    return np.where(_is_near_end(wrapped), wrapped + _UNSIGNED_SHIFT, wrapped)


def _hashable(label: Any) -> Any:
    label = label.tolist() if hasattr(label, "tolist") else label
    if isinstance(label, list | tuple):
        return tuple(map(_hashable, label))
    return label if isinstance(label, Hashable) else type(label)  # `_code` refuses a type


def _code(label: Any, place: Callable[[int], str]) -> int:
    if isinstance(label, tuple) and label:
        return int(_combine(np.array([[_code(part, place) for part in label]], np.int64))[0])
    if isinstance(label, int):
        if -(2**63) <= label < 2**64:
            return label if label < 2**63 else int(_signed(np.array([label], np.uint64))[0])
        label = f"\0{label}"
    if isinstance(label, Real):
        return int(_numeric_codes(np.array([label], np.float64), place)[0])
    if not isinstance(label, str | bytes):
        raise InputError(f"{place(0)}: a label must be a number, text or a row of them, not {label!r}")
    text = label.encode("utf-8", "surrogatepass") if isinstance(label, str) else label
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest(), "little", signed=True)


def _numeric_codes(labels: np.ndarray, place: Callable[[int], str]) -> np.ndarray:
    table = labels.reshape(len(labels), math.prod(labels.shape[1:]))
    if table.dtype.kind != "f":
        return _combine(_signed(table) if table.dtype == np.uint64 else table.astype(np.int64))
    if not (finite := np.isfinite(table).all(axis=1)).all():
        raise InputError(f"{place(int(finite.argmin()))}: the label is NaN or infinite")
    table = table.astype(np.float64)
    whole = (table == np.trunc(table)) & (np.abs(table) < 2.0**63)
    return _combine(np.where(whole, np.where(whole, table, 0).astype(np.int64), mixed(table.view(np.int64))))


def _combine(columns: np.ndarray) -> np.ndarray:
    if columns.shape[1] == 1:
        return columns[:, 0]
    codes = np.full(len(columns), columns.shape[1], np.int64)
    for column in columns.T:
        codes = mixed(mixed(codes) ^ column)
    return codes


def mixed(values: np.ndarray) -> np.ndarray:
    """The SplitMix64 step: a bijection that scatters near values."""
    bits = values.view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (bits ^ (bits >> np.uint64(31))).view(np.int64)
