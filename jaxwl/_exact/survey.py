"""A first look at a set: which graphs are at distance 0, and how large each is in colour classes."""

from typing import NamedTuple

import numpy as np

from jaxwl._exact.settings import Settings
from jaxwl._graphs import GraphSet
from jaxwl._graphs.refinement import graph_classes, refine_until_stable

# A long path refines for as many rounds as it has nodes, though its distances settle in a few.
_PATIENCE = 64


class Survey(NamedTuple):
    kinds: np.ndarray  # (graphs,) graphs of one kind are at distance 0
    firsts: np.ndarray  # (kinds,) the first graph of each, ascending
    class_counts: np.ndarray  # (kinds,) the colour classes in one such graph
    class_limits: np.ndarray  # (kinds,) the most that there can be, if the survey was cut short


def survey(graphs: GraphSet, settings: Settings, *, patience: int | None = _PATIENCE) -> Survey:
    """Refine to the depth, or until nothing splits. If `patience` ends first, no graphs merge."""
    rounds = settings.rounds
    for done, classes in enumerate(refine_until_stable(graphs, settings.weighting)):  # noqa: B007
        if done in (rounds, patience):
            break
    finished = done == rounds or done != patience
    merged = graph_classes(graphs, classes.colors)
    counts = np.diff(merged.offsets)
    if finished:
        return Survey(merged.colors, merged.first_rows, counts, counts)
    return Survey(np.arange(len(graphs)), np.arange(len(graphs)), counts[merged.colors], graphs.sizes)
