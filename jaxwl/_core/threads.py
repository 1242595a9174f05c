"""The one way in which work is shared among threads."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, wait
from queue import SimpleQueue
from threading import Thread
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

THREAD_NAME = "jaxwl"
_POLL_SECONDS = 0.1  # a Ctrl-C that lands just before a wait is only seen when the wait ends


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def stop_flag() -> np.ndarray:
    """A flag for `map_in_threads` to raise, in a form that compiled loops can poll."""
    return np.zeros(1, np.int64)


def _awaited(future: Future[Result]) -> Result:
    while not future.done():
        wait([future], _POLL_SECONDS)
    return future.result()


def map_in_threads(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int | None = None,
    *,
    ahead: int | None = None,
    stop: np.ndarray | None = None,
    join: bool = True,
) -> Generator[Result, None, None]:
    """`map(function, items)` on `threads` threads, by default one for each core.

    Args:
        items: drawn in the calling thread. A sequence of one item runs there too, unless it has a `stop` flag.
        ahead: how many items may be under way beyond the one awaited, which bounds memory. By default two
            for each thread.
        stop: a `stop_flag`, raised if the caller leaves early, as it does at Ctrl-C.
        join: whether a caller that leaves early waits for the calls that have begun.
    """
    if stop is None and isinstance(items, Sequence) and len(items) < 2:
        yield from map(function, items)
        return
    threads = threads or core_count()
    tasks: SimpleQueue[tuple[Future[Result], Item] | None] = SimpleQueue()
    pending: deque[Future[Result]] = deque()
    workers: list[Thread] = []

    def serve() -> None:
        while task := tasks.get():
            if task[0].set_running_or_notify_cancel():
                try:
                    task[0].set_result(function(task[1]))
                except BaseException as error:
                    task[0].set_exception(error)
            del task  # an idle thread must not keep a large item alive

    def submitted() -> Generator[Future[Result], None, None]:
        future: Future[Result]
        try:
            for item in items:
                if len(workers) < threads:
                    workers.append(Thread(target=serve, name=THREAD_NAME, daemon=True))
                    workers[-1].start()
                tasks.put((future := Future(), item))
                yield future
        except Exception as error:  # as with `map`, the results before it still arrive
            (future := Future()).set_exception(error)
            yield future

    try:
        for future in submitted():
            pending.append(future)
            if len(pending) > (2 * threads if ahead is None else ahead):
                yield _awaited(pending.popleft())
        while pending:
            yield _awaited(pending.popleft())
    except BaseException:
        if stop is not None:
            stop[0] = 1
        raise
    finally:
        for future in pending:
            future.cancel()
        for _ in workers:
            tasks.put(None)
        for worker in workers if join else ():
            worker.join()
