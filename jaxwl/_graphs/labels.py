"""Label codes: 64-bit integers that depend on the label alone, so they mean the same in every file."""

import hashlib
from collections.abc import Callable, Hashable
from numbers import Real
from typing import Any

import numpy as np

from jaxwl._core.errors import InputError


def label_codes(labels: Any, place: Callable[[int], str]) -> np.ndarray:
    """One code for each row. A whole number is its own code; other labels and rows of them are hashed."""
    if not isinstance(labels, list | tuple):
        labels = np.asarray(labels)
        if labels.dtype.kind in "biuf":
            return _numeric_codes(labels, place)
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
    return np.array(codes, np.int64)


def set_codes(codes: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """One code for each run of distinct codes, whatever their order. A run of one keeps its code."""
    alone = np.diff(starts, append=len(codes)) == 1
    return np.where(alone, codes[starts], np.add.reduceat(_mix(codes), starts))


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
            return (label + 2**63) % 2**64 - 2**63
        label = f"\0{label}"
    if isinstance(label, Real):
        return int(_numeric_codes(np.array([label], np.float64), place)[0])
    if not isinstance(label, str | bytes):
        raise InputError(f"{place(0)}: a label must be a number, text or a row of them, not {label!r}")
    text = label.encode("utf-8", "surrogatepass") if isinstance(label, str) else label
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest(), "little", signed=True)


def _numeric_codes(labels: np.ndarray, place: Callable[[int], str]) -> np.ndarray:
    table = labels.reshape(len(labels), int(np.prod(labels.shape[1:])))
    if table.dtype.kind != "f":
        return _combine(table.astype(np.int64, copy=False))
    if not (finite := np.isfinite(table).all(axis=1)).all():
        raise InputError(f"{place(int(finite.argmin()))}: the label is NaN or infinite")
    table = table.astype(np.float64)
    whole = (table == np.trunc(table)) & (np.abs(table) < 2.0**63)
    return _combine(np.where(whole, np.where(whole, table, 0).astype(np.int64), _mix(table.view(np.int64))))


def _combine(columns: np.ndarray) -> np.ndarray:
    if columns.shape[1] == 1:
        return columns[:, 0]
    codes = np.full(len(columns), columns.shape[1], np.int64)
    for column in columns.T:
        codes = _mix(_mix(codes) ^ column)
    return codes


def _mix(values: np.ndarray) -> np.ndarray:
    """The SplitMix64 step: a bijection that scatters near values."""
    bits = values.view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (bits ^ (bits >> np.uint64(31))).view(np.int64)
