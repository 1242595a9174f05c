"""Which graphs belong together, and how such groups are shared among folds."""

from dataclasses import replace
from itertools import islice

import numpy as np
from jaxtyping import Int

from jaxwl._core.errors import InputError
from jaxwl._graphs import GraphSet
from jaxwl._graphs.cycles import cycle_counts
from jaxwl._graphs.refinement import graph_classes, refine_until_stable

_ROUNDS = 8  # of colour refinement; long paths would take thousands
_NODES_AT_ONCE = 2**20


def copies(graphs: GraphSet) -> Int[np.ndarray, " graphs"]:
    """For each graph, the position of the first that is identical to it.

    Graphs count as identical when colour refinement cannot tell them apart, given their signals and short
    cycles. That holds for all isomorphic graphs, and takes near-linear time.
    """
    firsts = np.arange(len(graphs))
    # Copies have equal numbers of nodes and arcs, so a large set can be taken a few such kinds at a time.
    kinds = np.unique(graphs.sizes * (graphs.arc_counts.max() + 1) + graphs.arc_counts, return_inverse=True)[
        1
    ]
    parts = (np.bincount(kinds, graphs.sizes).cumsum() // _NODES_AT_ONCE)[kinds]
    shared = np.bincount(kinds)[kinds] > 1
    for part in np.unique(parts[shared]):
        positions = np.flatnonzero(shared & (parts == part))
        colors = _refined_kinds(graphs.take(positions))
        positions = positions[np.bincount(colors)[colors] > 1]
        if len(positions):
            colors = _refined_kinds(_with_cycles(graphs.take(positions)))
            firsts[positions] = positions[np.unique(colors, return_index=True)[1][colors]]
    return firsts


def _refined_kinds(graphs: GraphSet) -> np.ndarray:
    for level in islice(refine_until_stable(graphs, "count", edge_labels=True), _ROUNDS + 1):
        colors = level.colors
    return graph_classes(graphs, colors, "count").colors


def _with_cycles(graphs: GraphSet) -> GraphSet:
    columns = [] if graphs.attributes is None else [graphs.attributes]
    return replace(graphs, attributes=np.hstack([*columns, cycle_counts(graphs)]))


def scaffolds(graphs: GraphSet) -> np.ndarray:
    """The Bemis-Murcko scaffold of each molecule, as SMILES. Molecules without rings share the empty one."""
    if graphs.smiles is None:
        raise InputError(
            "a scaffold split needs molecules; pass SMILES, or name groups with --groups (groups=)"
        )
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    from jaxwl._graphs.molecules import molecule_of

    return np.array([MurckoScaffoldSmiles(mol=molecule_of(text)) for text in graphs.smiles.tolist()])


def dealt(groups: np.ndarray, strata: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """A random fold for each graph. Groups are shuffled and dealt in turn, stratum by stratum and size by size.

    scikit-learn's `StratifiedGroupKFold` has the same aim, but places each group in a Python loop.
    """
    _, firsts, members, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    order = np.lexsort((rng.permutation(len(firsts)), np.log2(sizes).astype(int), strata[firsts]))
    return (np.argsort(order) % folds)[members]
