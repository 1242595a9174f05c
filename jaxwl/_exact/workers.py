"""Threads whose compiled loops stop at Ctrl-C, even in the middle of one transport problem."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from threading import Semaphore
from typing import Self, TypeVar

import numpy as np

from jaxwl._compiled import core_count

Item = TypeVar("Item")
Result = TypeVar("Result")

THREAD_NAME = "jaxwl-exact"


class Workers:
    """A pool for the length of a `with` block. Leaving the block raises `stop`, which the loops poll."""

    def __init__(self) -> None:
        self.count = core_count()
        self.stop = np.zeros(1, np.int64)
        self._pool = ThreadPoolExecutor(self.count, THREAD_NAME)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop[0] = 1
        self._pool.shutdown(cancel_futures=True)

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], together: int
    ) -> Iterator[Result]:
        """Results in order, with at most `together` at work. The caller only waits, so it can take a signal."""
        turns = Semaphore(together)

        def in_turn(item: Item) -> Result:
            with turns:
                return function(item)

        return self._pool.map(in_turn, items)
