"""Any input as a stream of shards, read ahead of the work."""

import hashlib
import os
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby, islice, repeat
from typing import Any

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._core.storage import PathLike
from jaxwl._core.threads import map_in_threads
from jaxwl._graphs import GraphSet, concatenate
from jaxwl._graphs.convert import items_of
from jaxwl._graphs.molecules import BATCH_MOLECULES
from jaxwl._inputs import to_graph_set
from jaxwl._inputs.graphs import Graphs
from jaxwl._inputs.items import from_items, holds_molecules, is_frame, is_path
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
    """A graph's id is its position in `data`, unless that is a frame or `Graphs` with ids of its own."""
    if is_frame(data) or isinstance(data, Graphs):
        graphs = to_graph_set(data, options)
        yield replace(graphs, ids=graphs.graph_ids())
        return
    count, signals = 0, None
    for graphs, rows in _runs(iter(items_of(data)), options):
        if len(graphs):
            signals = signals or graphs.signals
            signals.require(graphs.signals, "graph 0", f"graph {count}")
            skipped = len(graphs) < rows
            yield replace(graphs, ids=count + (graphs.graph_ids() if skipped else np.arange(len(graphs))))
        count += rows


def _runs(items: Iterator[Any], options: ReadOptions) -> Iterator[tuple[GraphSet, int]]:
    """A few items at a time, or a chunk of a file, with the number of positions that they take up."""
    count, molecules = 0, False
    while run := list(islice(items, BATCH_MOLECULES if molecules else _ITEMS_AT_ONCE)):
        if molecules := holds_molecules(run):
            yield from_items(run, options, count), len(run)
            count += len(run)
            continue
        for are_paths, group in groupby(run, is_path):
            if are_paths:
                chunks = chain.from_iterable(read_chunks(path, options) for path in group)
            else:
                chunks = chain([from_items(list(group), options, count)])
            for graphs in chunks:
                if options.signals == "auto" and graphs.labels is None and graphs.attributes is not None:
                    # Later rows that happen to be one-hot are attributes as well.
                    options = replace(options, signals="attributes")
                yield graphs, len(graphs)
                count += len(graphs)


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
