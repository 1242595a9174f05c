"""The progress bar of long runs."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_QUIET_SECONDS = 0.5


@contextmanager
def progress_bar(
    description: str, total: int | None, show: bool | None = None
) -> Iterator[Callable[[int], None]]:
    """Yield `advance(count)`. With `show=None` the bar appears on a terminal, once the run proves slow."""
    wanted = sys.stderr.isatty() if show is None else show
    due = time.monotonic() + (0 if show else _QUIET_SECONDS)
    done, bar = 0, None

    def advance(count: int) -> None:
        nonlocal done, bar
        done += count
        if bar is None and wanted and time.monotonic() >= due:
            from rich.console import Console
            from rich.progress import MofNCompleteColumn, Progress

            columns = (*Progress.get_default_columns(), MofNCompleteColumn())
            bar = stack.enter_context(Progress(*columns, console=Console(stderr=True), redirect_stdout=False))
            bar.add_task(description, total=total)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as stack:
        advance(0)
        yield advance
