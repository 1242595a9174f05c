"""Worker processes, for libraries that hold the interpreter's lock while they work."""

import multiprocessing
import signal
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from jaxwl._core.threads import Item, Result, core_count, map_in_threads

_IDLE_SECONDS = 60  # after which a worker ends itself, so that none outlives a killed parent


def map_in_processes(function: Callable[[Item], Result], items: Iterable[Item], few: int) -> Iterator[Result]:
    """`map(function, items)` on every core; in this process if there are no more than `few` items.

    Loky starts fresh interpreters and does not import the caller's script. So the script needs no `__main__`
    guard, and the threads of JAX meet no fork.
    """
    items = iter(items)
    first = list(islice(items, few + 1))
    if len(first) <= few or core_count() == 1 or multiprocessing.current_process().daemon:
        yield from map(function, chain(first, items))
        return

    from joblib.externals.loky import ProcessPoolExecutor

    def run(item: Item) -> Result:
        if hasattr(signal, "pthread_sigmask"):  # workers inherit it, so they are deaf while they start too
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        return pool.submit(function, item).result()

    with ProcessPoolExecutor(
        core_count(),
        timeout=_IDLE_SECONDS,
        initializer=signal.signal,
        initargs=(signal.SIGINT, signal.SIG_IGN),  # Ctrl-C is for the parent to handle
        env={"OPENBLAS_NUM_THREADS": "1"},
    ) as pool:
        yield from map_in_threads(
            run, chain(first, items), 2 * core_count()
        )  # so each worker has a next task
