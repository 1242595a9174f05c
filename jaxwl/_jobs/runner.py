"""One loop for every sharded job: in this process, or on a dask.distributed cluster."""

import secrets
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import jaxwl
from jaxwl._core.errors import InputError
from jaxwl._core.threads import map_in_threads

Key = TypeVar("Key")

CONNECT_SECONDS = 10
_MOST_IN_FLIGHT = 256


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """A client for the address `scheduler`. A client that the user made, or None, passes through."""
    if not isinstance(scheduler, str):
        yield scheduler
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a scheduler needs dask.distributed; pip install 'jaxwl[cluster]'") from None
    with ExitStack() as stack:
        try:
            client = stack.enter_context(
                Client(scheduler or "none://", timeout=CONNECT_SECONDS, set_as_default=False)
            )
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(
                f"{scheduler}: no dask scheduler answers there; give its address as tcp://HOST:PORT"
            ) from error
        yield client


def run_tasks(
    function: Callable[..., Any], tasks: Iterable[tuple[Key, tuple[Any, ...]]], client: Any = None
) -> Iterator[tuple[Key, Any]]:
    """`(key, function(*arguments))` for each task, in order. Few are in flight, which bounds memory."""
    if client is None:
        yield from ((key, function(*arguments)) for key, arguments in tasks)
        return
    pending: deque[tuple[Key, Any]] = deque()
    try:
        for key, arguments in tasks:
            # The scheduler keeps a task's arguments, so it can run it again after a worker dies. Scattered data
            # would die with the worker.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                name = f"jaxwl-{secrets.token_hex(16)}"
                pending.append((key, client.submit(_Call(function, arguments), key=name)))
            while pending and (pending[0][1].done() or len(pending) >= _window(client)):
                yield _finished(*pending.popleft())
        while pending:
            yield _finished(*pending.popleft())
    finally:
        for _, future in pending:
            future.release()


class _Call:
    """Hides a task's arguments from dask, which would search and rebuild them. Checks the worker's version."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.function, self.arguments, self.version = function, arguments, jaxwl.__version__

    def __call__(self) -> Any:
        if self.version != jaxwl.__version__:
            raise InputError(f"a worker has jaxwl {jaxwl.__version__}, and this job needs {self.version}")
        return self.function(*self.arguments)


def _window(client: Any) -> int:
    return min(2 * len(client.nthreads()) + 2, _MOST_IN_FLIGHT)


def _finished(key: Key, future: Any) -> tuple[Key, Any]:
    from distributed import KilledWorker

    try:
        return key, future.result()
    except KilledWorker as error:
        raise ConnectionError(
            "one shard killed several workers, perhaps for lack of memory; give them more, or use smaller shards"
        ) from error
    except CancelledError as error:
        raise ConnectionError("the scheduler went away; run the job again to resume it") from error


def write_behind(results: Iterable[tuple[Key, Any]], write: Callable[[Key, Any], None]) -> None:
    """Write each result in a thread, while the next is computed. Nothing is written after a failure."""
    sound = True

    def write_one(result: tuple[Key, Any]) -> None:
        nonlocal sound
        if sound:
            sound = False
            write(*result)
            sound = True

    deque(map_in_threads(write_one, results, 1, ahead=1), maxlen=0)
