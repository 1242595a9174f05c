"""McKay's graph6 and sparse6, one graph a line. A block of lines is decoded at once, with NumPy."""

import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs import GraphSet, Places, build_graphs, offsets_of, ranges
from jaxwl._graphs.build import Place, check_size, shifted
from jaxwl._readers import chunks
from jaxwl._readers.cells import shown
from jaxwl._readers.files import File
from jaxwl._readers.options import ReadOptions, Report

_LINE = re.compile(r"(?i:>>(?:graph|sparse)6<<)?\s*(:?[?-~]*)")
_ZERO = 63  # a character holds six bits, above this code

Edges = tuple[np.ndarray, np.ndarray, np.ndarray]  # the graph of each edge, and its two ends there


def read_graph6(file: File, options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    options.refuse(file, "graph6")
    nodes = characters = 0
    for first, block in file.blocks():
        numbers, codes = _codes(file, first, block)
        if not codes:
            continue
        place = chunks.through(lambda line: f"{file}, line {line}", np.array(numbers))
        # Padding lets every read of a size or a unit run past the end.
        digits = np.frombuffer(("".join(codes) + "?" * 8).encode(), np.uint8) - np.uint8(_ZERO)
        offsets = offsets_of(list(map(len, codes)))
        sparse = np.array([code[0] == ":" for code in codes])
        sizes, starts = _sizes(digits, offsets[:-1] + sparse)
        lengths = offsets[1:] - starts
        check_size(place(int(sizes.argmax())), sizes.max())
        expected = np.where(sparse, np.maximum(lengths, 0), (sizes * (sizes - 1) // 2 + 5) // 6)
        if (wrong := lengths != expected).any():
            at = int(wrong.argmax())
            raise InputError(
                f"{place(at)}: {shown(codes[at])} is not graph6 or is cut short; "
                f"{sizes[at]:,} nodes take {expected[at]:,} more characters, not {max(lengths[at], 0):,}"
            )
        nodes, characters = nodes + int(sizes.sum()), characters + len(block)
        chunks.check_isolated(place(int(sizes.argmax())), nodes, 6 * characters)
        for start, stop in pairwise(chunks.chunk_bounds(sizes, chunks.CHUNK_NODES).tolist()):
            part = slice(start, stop)
            yield _decode(
                digits, sparse[part], sizes[part], starts[part], lengths[part], shifted(place, start)
            )


def _codes(file: File, first: int, block: str) -> tuple[list[int], list[str]]:
    numbers, codes = [], []
    for number, line in enumerate(block.split("\n"), first):
        if match := _LINE.fullmatch(line := line.strip()):
            if match[1]:
                numbers.append(number)
                codes.append(match[1])
        elif not line.startswith(("#", "%")):
            kind = (
                "digraph6, whose graphs are directed"
                if line.startswith(("&", ">>di"))
                else "not graph6 or sparse6"
            )
            raise InputError(f"{file}, line {number}: {shown(line)} is {kind}")
    return numbers, codes


def _number(digits: np.ndarray, starts: np.ndarray, count: int) -> np.ndarray:
    """The big-endian number in the `count` digits at each start."""
    values = np.zeros(len(starts), np.int64)
    for step in range(count):
        values <<= 6
        values |= digits[step:].take(starts) & 63
    return values


def _sizes(digits: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each graph's node count, and where its edges start."""
    short, medium = digits[starts] != 63, digits[starts + 1] != 63
    forms = [_number(digits, starts, 1), _number(digits, starts + 1, 3)]
    sizes = np.select([short, medium], forms, _number(digits, starts + 2, 6))
    return sizes, starts + np.select([short, medium], [1, 4], 8)


def _decode(
    digits: np.ndarray,
    sparse: np.ndarray,
    sizes: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    place: Place,
) -> GraphSet:
    parts = [
        decode(digits, sizes, starts, lengths * chosen, place)
        for decode, chosen in ((_dense_edges, ~sparse), (_sparse_edges, sparse))
        if chosen.any()
    ]
    graphs, lows, highs = map(np.concatenate, zip(*parts, strict=True))
    firsts = offsets_of(sizes)[graphs]
    return build_graphs(sizes, lows + firsts, highs + firsts, places=Places(graph=place))


def _dense_edges(
    digits: np.ndarray, sizes: np.ndarray, starts: np.ndarray, lengths: np.ndarray, place: Place
) -> Edges:
    """Bit high·(high − 1)/2 + low is set for an edge."""
    filled = np.flatnonzero(digits[starts[0] : starts[-1] + lengths[-1]]) + starts[0]
    graphs = np.searchsorted(starts, filled, side="right") - 1
    within = filled - starts[graphs]
    kept = within < lengths[graphs]  # the rest are sizes, or lines of sparse6
    filled, graphs, within = digits[filled[kept]], graphs[kept], within[kept]
    ones = np.flatnonzero(np.unpackbits(filled).view(bool))
    graphs, bits = graphs[ones >> 3], 6 * within[ones >> 3] + (ones & 7) - 2
    highs = ((1 + np.sqrt(1 + 8 * bits)) / 2).astype(np.int64)
    if (beyond := highs >= sizes[graphs]).any():
        raise InputError(f"{place(int(graphs[beyond.argmax()]))}: is not graph6, as its padding bits are set")
    return graphs, bits - highs * (highs - 1) // 2, highs


def _sparse_edges(
    digits: np.ndarray, sizes: np.ndarray, starts: np.ndarray, lengths: np.ndarray, place: Place
) -> Edges:
    """A unit (b, x) adds b to the current node v; then x above v replaces v, and otherwise x–v is an edge."""
    widths = np.frexp(np.maximum(sizes - 1, 1))[1].astype(np.int64) + 1
    counts = 6 * lengths // widths
    graphs = np.repeat(np.arange(len(sizes)), counts)
    width = widths[graphs]
    bits = 6 * starts[graphs] + width * ranges(np.zeros_like(counts), counts)
    window = (int(widths.max()) + 10) // 6
    units = _number(digits, bits // 6, window) >> (6 * window - bits % 6 - width)
    others = units & ((1 << (width - 1)) - 1)
    steps = offsets_of((units >> (width - 1)) & 1)
    steps = steps[1:] - steps[offsets_of(counts)[graphs]]
    # v minus the steps so far is a running maximum, which the high bits restart in each graph.
    lift = graphs << 32
    current = np.maximum.accumulate(np.maximum(others - steps, 0) + lift) - lift + steps
    before = np.concatenate([[0], (current - steps)[:-1] * (graphs[1:] == graphs[:-1])])[: len(steps)] + steps
    padding = current >= sizes[graphs]
    if (wrong := padding & (bits // 6 < (starts + lengths - 1)[graphs])).any():
        raise InputError(
            f"{place(int(graphs[wrong.argmax()]))}: is not sparse6, as an edge ends at a missing node"
        )
    edges = (others <= before) & ~padding
    return graphs[edges], others[edges], current[edges]
