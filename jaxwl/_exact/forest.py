"""The computation trees of a set of graphs, kept so that many solves need no further refinement."""

from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from jaxwl._exact.levels import Measures, graph_measures, levels
from jaxwl._exact.settings import Settings
from jaxwl._graphs import GraphSet, offsets_of


class Forest(NamedTuple):
    """The classes of rounds 0 to depth, one level after another, and then the graphs as a last level."""

    measures: Measures
    starts: np.ndarray  # (depth + 2, blocks + 1) the first class of each block in each level
    parents: np.ndarray  # as in `Level`, for all levels but the last
    labels: np.ndarray  # of the classes of round 0
    attributes: np.ndarray


def is_weighted(graphs: GraphSet) -> bool:
    return graphs.weights is not None or graphs.masses is not None


def grow_forest(graphs: GraphSet, settings: Settings, *, shared: bool, weighted: bool) -> Forest:
    """With `shared`, all graphs are one block and share their classes. Otherwise each is a block.

    `weighted` says whether these graphs or those that they will meet are. Masses are then rounded alike.
    """
    assert settings.rounds is not None
    if weighted and not is_weighted(graphs):
        graphs = replace(graphs, weights=graphs.arc_weights())
    blocks = np.array([0, len(graphs)]) if shared else np.arange(len(graphs) + 1)
    rounds = list(islice(levels(graphs, blocks, settings.weighting), settings.rounds + 1))
    parts = [level.measures for level in rounds] + [graph_measures(graphs, blocks, rounds[-1])]
    sizes = np.concatenate([part.offsets[1:] - part.offsets[:-1] for part in parts])
    measures = Measures(offsets_of(sizes), *map(np.concatenate, list(zip(*parts, strict=True))[1:]))
    starts = np.array([level.starts for level in rounds] + [blocks])
    starts[1:] += starts[:-1, -1:].cumsum(axis=0)
    parents = np.concatenate([level.parents for level in rounds])
    return Forest(measures, starts, parents, rounds[0].labels, np.ascontiguousarray(rounds[0].attributes))
