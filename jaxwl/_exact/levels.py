"""Colour classes in the form that the solvers read.

Graphs come in blocks, and classes are shared within a block. Each class lists its points in an order that
depends on its computation tree alone. A distance is therefore the same to the last bit whatever the order
of the nodes, the order of the two graphs, and the other graphs in the call.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jaxwl._core.compiled import compiled
from jaxwl._exact.native import UNIT
from jaxwl._graphs import GraphSet
from jaxwl._graphs.refinement import Classes, Weighting, _scatter, group_multisets, refine


class Measures(NamedTuple):
    """One measure for each class, on the classes of the round before. All arrays are int64."""

    offsets: np.ndarray  # (classes + 1,) into the next four
    keys: np.ndarray  # each point's class, counted from the first of its block
    masses: np.ndarray  # in multiples of 1 / UNIT
    labels: np.ndarray  # points ascend by label
    places: np.ndarray  # each point's own total mass
    totals: np.ndarray  # (classes,)
    digests: np.ndarray  # (classes,) a hash of the tree, which only breaks ties of order


class Level(NamedTuple):
    """The classes of one round."""

    measures: Measures
    starts: np.ndarray  # (blocks + 1,) the first class of each block
    parents: np.ndarray  # (classes,) the class one round before, counted from the first of its block
    colors: np.ndarray  # (nodes,)
    labels: np.ndarray  # (classes,)
    attributes: np.ndarray  # (classes, width)
    scores: np.ndarray  # (classes,) near classes have near scores, so this order is a good first plan


def levels(graphs: GraphSet, blocks: np.ndarray, weighting: Weighting) -> Iterator[Level]:
    """Rounds 0, 1, 2, ... without end. Block `b` holds the graphs `blocks[b]` to `blocks[b + 1]`."""
    first_nodes = graphs.node_offsets[blocks]
    own = np.repeat(np.arange(len(blocks) - 1), first_nodes[1:] - first_nodes[:-1])
    labels = np.zeros(graphs.node_count, np.int64) if graphs.labels is None else graphs.labels
    if graphs.labels is not None:
        own = own * graphs.node_count + np.searchsorted(np.unique(labels), labels)
    rounds = refine(replace(graphs, labels=own), weighting)

    classes = next(rounds)
    firsts = classes.first_rows
    labels = labels[firsts]
    attributes = np.empty((classes.size, 0)) if graphs.attributes is None else graphs.attributes[firsts] + 0.0
    digests = labels.copy()
    for column in attributes.view(np.int64).T:
        digests = (digests ^ column ^ column >> 32) * 0x2545F4914F6CDD1D
    none, zeros = labels[:0], np.zeros(classes.size, np.int64)
    measures = Measures(classes.offsets, none, none, none, none, zeros, digests)
    starts = np.searchsorted(firsts, first_nodes)
    level = Level(measures, starts, zeros, classes.colors, labels, attributes, np.zeros(classes.size))
    yield level

    for classes in rounds:
        starts = np.searchsorted(classes.first_rows, first_nodes)
        measures, parents, scores = _arranged(graphs, classes, starts, level, classes.parents)
        labels, attributes = level.labels[classes.parents], level.attributes[classes.parents, :1]
        level = Level(measures, starts, parents, classes.colors, labels, attributes, scores)
        yield level


def graph_measures(graphs: GraphSet, blocks: np.ndarray, level: Level) -> Measures:
    """Each graph's node masses, as a measure on the classes of `level`."""
    divisors = graphs.sizes if graphs.masses is None else None
    classes = group_multisets(
        np.arange(len(graphs)), graphs.node_offsets, level.colors, graphs.masses, divisors
    )
    return _arranged(graphs, classes, blocks, level, classes.parents[:0])[0]


def leading_digits(weights: np.ndarray) -> np.ndarray:
    """Weights rounded to the 44 bits that refinement compares."""
    return ((weights.view(np.uint64) + np.uint64(256)) & ~np.uint64(511)).view(np.float64)


def _arranged(
    graphs: GraphSet, classes: Classes, starts: np.ndarray, below: Level, parents: np.ndarray
) -> tuple[Measures, np.ndarray, np.ndarray]:
    order = below.scores + below.attributes[:, 0] if below.attributes.shape[1] else below.scores
    weights = classes.weights
    if graphs.weights is not None or graphs.masses is not None:
        # Keep only what the nodes of a class agree on, so that it does not matter which came first.
        weights = leading_digits(weights)
    keys = classes.keys.astype(np.int64)
    masses, labels, places = np.empty((3, len(keys)), np.int64)
    totals, digests, local_parents = np.empty((3, classes.size), np.int64)
    measures = Measures(classes.offsets, keys, masses, labels, places, totals, digests)
    scores = np.empty(classes.size)
    _arrange(
        measures, local_parents, scores, weights, parents, starts,
        below.measures, below.starts, below.labels, below.scores, order,
    )  # fmt: skip
    return measures, local_parents, scores


@compiled
def _arrange(
    measures: Measures,
    local_parents: np.ndarray,
    scores: np.ndarray,
    weights: np.ndarray,
    parents: np.ndarray,
    starts: np.ndarray,
    below: Measures,
    below_starts: np.ndarray,
    below_labels: np.ndarray,
    below_scores: np.ndarray,
    order: np.ndarray,
) -> None:
    """Sort each class's points, and fill in the first three arguments."""
    offsets, keys, masses, labels, places, totals, digests = measures
    for at in range(len(keys)):
        masses[at] = max(int(weights[at] * UNIT), 1)
    block = 0
    for row in range(len(totals)):
        while row >= starts[block + 1]:
            block += 1
        start, stop = offsets[row], offsets[row + 1]
        gap = stop - start
        while gap > 1:  # Shell sort: nearly all rows are short, and it compiles fast
            gap = gap * 4 // 9 if gap > 8 else 1
            for at in range(start + gap, stop):
                key, mass, hole = keys[at], masses[at], at
                while hole - gap >= start:
                    other = keys[hole - gap]
                    if below_labels[other] != below_labels[key]:
                        ascending = below_labels[other] < below_labels[key]
                    elif order[other] != order[key]:
                        ascending = order[other] < order[key]
                    else:
                        ascending = below.digests[other] <= below.digests[key]
                    if ascending:
                        break
                    keys[hole], masses[hole] = other, masses[hole - gap]
                    hole -= gap
                keys[hole], masses[hole] = key, mass

        total, score, digest = 0, 0.0, np.uint64(0)
        if len(parents):
            digest = np.uint64(below.digests[parents[row]])
            local_parents[row] = parents[row] - below_starts[block]
        for at in range(start, stop):
            key = keys[at]
            total += masses[at]
            score += masses[at] * below_scores[key]
            digest = _scatter(_scatter(digest + np.uint64(masses[at])) + np.uint64(below.digests[key]))
            keys[at], labels[at], places[at] = key - below_starts[block], below_labels[key], below.totals[key]
        totals[row], scores[row], digests[row] = total, (total + score) / UNIT, np.int64(digest)
