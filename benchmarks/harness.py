"""What every suite shares: options, timers and tables."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

_SPIN_SECONDS = 0.02  # PyTorch's idle threads spin for a while, and would take a core from the next function


@dataclass(frozen=True)
class Options:
    data: Path
    quick: bool = False
    sets: tuple[str, ...] = ()

    def tu(self, name: str) -> Path:
        return self.data / "tu" / f"{name}.zip"

    def chosen(self, *default: str) -> tuple[str, ...]:
        """The data sets named on the command line, or else the suite's own."""
        return self.sets or default


def timed(function: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def warm_seconds(function: Callable[[], Any], repeats: int = 5, budget: float = 10.0) -> float:
    """The median wall time after one warm-up call. Repeats stop once `budget` seconds are spent."""
    function()
    times: list[float] = []
    while len(times) < repeats and sum(times) < budget:
        times.append(timed(function)[0])
    return statistics.median(times)


def paired_seconds(
    functions: Sequence[Callable[[], Any]], repeats: int = 9, budget: float = 10.0
) -> list[float]:
    """As `warm_seconds`, for functions that take turns, so that a drift in the machine's speed meets them alike."""
    rounds: list[list[float]] = []
    for function in functions:
        function()
    while len(rounds) < repeats and sum(map(sum, rounds)) < budget:
        rounds.append([])
        for function in functions:
            time.sleep(_SPIN_SECONDS)
            rounds[-1].append(timed(function)[0])
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def with_geometric_means(rows: Iterable[list[Any]], columns: Sequence[int]) -> Iterator[list[Any]]:
    """The rows, and a last one with the geometric means of some columns."""
    seen = []
    for row in rows:
        seen.append(row)
        yield row
    means = {at: statistics.geometric_mean(row[at] for row in seen) for at in columns}
    yield ["Geometric mean", *(means.get(at, "") for at in range(1, len(seen[0])))]


class Usage(NamedTuple):
    seconds: float
    megabytes: float


# A child's peak memory starts at its parent's, so a small process launches the command.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def process_usage(arguments: Sequence[Any], env: Mapping[str, str] | None = None) -> Usage:
    """Wall time and peak resident memory of a whole `python ARGUMENTS` process."""
    command = [sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, peak = map(float, done.stdout.split())
    return Usage(seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024))


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """A Markdown table, printed row by row as the rows arrive."""

    def cell(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        return f"{value:,}" if isinstance(value, int) else str(value)

    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(cell, row))} |", flush=True)
