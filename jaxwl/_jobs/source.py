"""Any input as a stream of shards, read ahead of the work."""

import hashlib
import os
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._core.storage import PathLike
from jaxwl._core.threads import map_in_threads
from jaxwl._graphs import GraphSet, concatenate
from jaxwl._graphs.convert import from_memory, items_of
from jaxwl._inputs import is_path
from jaxwl._readers import ReadOptions, Report, read_chunks, source_files

SHARD_GRAPHS = 1 << 14
SHARD_ELEMENTS = 1 << 22  # nodes plus arcs; a larger graph is a shard of its own
_ITEMS_AT_ONCE = 256


def shards_of(data: Any, options: ReadOptions, report: Report, size: int) -> Generator[GraphSet, None, None]:
    """Runs of up to `size` graphs, with ids. The cuts depend on the graphs alone, so a rerun finds the same."""
    if options.attribute_scale == "auto":
        raise InputError(
            'attribute_scale "auto" needs all graphs at once, as in an index or estimator; give a number here'
        )
    options = replace(options, with_targets=False)
    chunks = read_chunks(data, options, report) if is_path(data) else _memory_chunks(data, options)
    return _read_ahead(_recut(chunks, size))


def _read_ahead(shards: Iterator[GraphSet]) -> Generator[GraphSet, None, None]:
    # The next shard is read while this one is used, and Ctrl-C does not wait for it.
    for shard in map_in_threads(lambda _: next(shards, None), repeat(None), 1, ahead=1, join=False):
        if shard is None:
            return
        yield shard


def _memory_chunks(data: Any, options: ReadOptions) -> Iterator[GraphSet]:
    count, signals = 0, None
    for run in _runs(items_of(data), options):
        if len(graphs := from_memory(run, options, count)):
            signals = signals or graphs.signals
            signals.require(graphs.signals, "graph 0", f"graph {count}")
            yield replace(graphs, ids=np.arange(count, count + len(graphs)))
            count += len(graphs)


def _runs(items: Iterable[Any], options: ReadOptions) -> Iterator[list[Any]]:
    """A few items at a time; of a path, one chunk at a time."""
    run: list[Any] = []
    for item in items:
        if is_path(item) or len(run) == _ITEMS_AT_ONCE:
            yield run
            run = []
        if is_path(item):
            yield from ([replace(chunk, options=options)] for chunk in read_chunks(item, options, Report()))
        else:
            run.append(item)
    yield run


def _recut(chunks: Iterable[GraphSet], size: int) -> Iterator[GraphSet]:
    held: list[GraphSet] = []
    count = elements = 0
    for chunk in chunks:
        before = chunk.node_offsets + chunk.arc_offsets[chunk.node_offsets]
        start = 0
        while start < len(chunk):
            fitting = (
                int(np.searchsorted(before, before[start] + SHARD_ELEMENTS - elements, side="right")) - 1
            )
            stop = max(min(fitting, start + size - count), start + (not held))
            if stop > start:
                held.append(chunk.slice(start, stop))
                count, elements = count + stop - start, elements + int(before[stop] - before[start])
            if stop < len(chunk) or count == size or elements >= SHARD_ELEMENTS:
                yield concatenate(held)
                held, count, elements = [], 0, 0
            start = stop
    if held:
        yield concatenate(held)


def file_digest(path: PathLike) -> str:
    """A digest of the content at `path`, which stays the same if it is moved or copied."""
    paths = list(dict.fromkeys(file.path for file in source_files(path)))
    digest = hashlib.sha256()
    for one in paths:
        if len(paths) > 1:
            digest.update(os.fsencode(os.path.relpath(one, path)))
        with open(one, "rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def graphs_digest(graphs: GraphSet) -> str:
    digest = hashlib.sha256()
    for name, array in graphs.arrays().items():
        if name not in ("targets", "smiles"):
            digest.update(f"{name} {array.dtype} {array.shape}".encode())
            digest.update(np.ascontiguousarray(array).view(np.uint8).data)
    return digest.hexdigest()
