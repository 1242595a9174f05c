"""Small sets that the tests share, so that they also share compilations."""

import networkx as nx
import numpy as np

SMALL = {"members": 8, "width": 16, "depth": 2}
TREES = [nx.random_labeled_tree(8 + seed % 7, seed=seed) for seed in range(30)]
RINGS = [nx.watts_strogatz_graph(8 + seed % 7, 4, 0.2, seed=seed) for seed in range(30)]
GRAPHS, KINDS = TREES + RINGS, np.repeat(["tree", "ring"], 30)
SIZES = np.array([[graph.number_of_edges(), len(graph)] for graph in GRAPHS], float)

_CORES = ("c1ccccc1", "C1CCCCC1", "c1ccncc1", "C1CCOC1", "c1ccsc1", "C1CCNCC1")
_CHAINS = ("C", "CC", "CCC", "C(C)C", "CCCC")
# SMILES, whether it is an alcohol, and its core
MOLECULES = [
    (end + chain + core, end == "O", core) for core in _CORES for chain in _CHAINS for end in ("O", "Cl")
]


def write_molecules(path, rows=MOLECULES):
    lines = [
        f"{smiles},{'yes' if alcohol else 'no'},{len(smiles)},{core},m{at}"
        for at, (smiles, alcohol, core) in enumerate(rows)
    ]
    path.write_text("\n".join(["smiles,alcohol,length,core,name", *lines, ""]))
    return path
