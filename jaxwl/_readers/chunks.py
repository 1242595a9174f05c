"""Cutting a data set into chunks that fit in memory, whatever the order of its rows."""

import tempfile
from collections import defaultdict
from itertools import pairwise
from typing import Any

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs import offsets_of
from jaxwl._graphs.build import Place, check_size

CHUNK_NODES = 1 << 17
MAX_ISOLATED = 10_000_000
_SPOOL_BYTES = 1 << 26


def chunk_bounds(costs: np.ndarray, budget: int) -> np.ndarray:
    """Where to cut a row of items, so that each run passes `budget` by less than its last item."""
    starts = np.flatnonzero(np.diff(offsets_of(costs)[:-1] // budget, prepend=-1))
    return np.append(starts, len(costs))


def through(place: Place, positions: np.ndarray) -> Place:
    """`place` for a chunk whose items lie at `positions`."""
    return lambda position: place(int(positions[position]))


def check_isolated(place: str, nodes: int, edges: int) -> None:
    """Where a format only states its node counts, a few bytes could otherwise claim all memory."""
    if nodes > MAX_ISOLATED + 16 * edges:
        raise InputError(
            f"{place}: claims {nodes:,} nodes for at most {edges:,} edges; "
            f"the limit is {MAX_ISOLATED:,} nodes plus 16 for each edge"
        )


class Buckets:
    """Rows of arrays, filed by chunk. Past 64 MB they wait in a nameless temporary file."""

    def __init__(self, place: str) -> None:
        self._place = place
        self._spool = tempfile.SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115
        self._pieces: dict[int, list[tuple[int, list[tuple[Any, ...]]]]] = defaultdict(list)
        self._counts: dict[int, int] = defaultdict(int)

    def __enter__(self) -> "Buckets":
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    def add(self, chunks: np.ndarray, columns: dict[str, np.ndarray]) -> None:
        if (chunks[1:] < chunks[:-1]).any():
            order = np.argsort(chunks, kind="stable")
            chunks, columns = chunks[order], {name: array[order] for name, array in columns.items()}
        cuts = [0, *(np.flatnonzero(chunks[1:] != chunks[:-1]) + 1).tolist(), len(chunks)]
        for start, stop in pairwise(cuts if len(chunks) else []):
            chunk = int(chunks[start])
            self._counts[chunk] += stop - start
            check_size(self._place, 0, self._counts[chunk])
            piece = {name: np.ascontiguousarray(array[start:stop]) for name, array in columns.items()}
            layout = [(name, array.dtype, array.shape) for name, array in piece.items()]
            self._pieces[chunk].append((self._spool.tell(), layout))
            try:
                self._spool.writelines(array.data for array in piece.values())
            except OSError as error:
                cause = f"{error.strerror}; set TMPDIR to a folder with more room"
                raise OSError(error.errno, cause, tempfile.gettempdir()) from error

    def pop(self, chunk: int) -> dict[str, np.ndarray]:
        """The rows of a chunk, in the order they came; no columns if it has none. Add no more after this."""
        parts = defaultdict(list)
        for position, layout in self._pieces.pop(chunk, []):
            self._spool.seek(position)
            for name, dtype, shape in layout:
                parts[name].append(array := np.empty(shape, dtype))
                self._spool.readinto(array.data)
        return {name: np.concatenate(arrays) for name, arrays in parts.items()}
