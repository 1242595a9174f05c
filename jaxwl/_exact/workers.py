"""Threads whose compiled loops stop at Ctrl-C, even in the middle of one transport problem."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

import numpy as np

from jaxwl._compiled import core_count

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers:
    """A pool for the length of a `with` block. Leaving the block raises `stop`, which the loops poll."""

    def __init__(self) -> None:
        self.count = core_count()
        self.stop = np.zeros(1, np.int64)
        self._pool = ThreadPoolExecutor(self.count)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop[0] = 1
        self._pool.shutdown(cancel_futures=True)

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Results in order. The calling thread only waits, so it is free to take a signal."""
        return self._pool.map(function, items)
