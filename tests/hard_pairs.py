"""Graphs that the weaker isomorphism tests cannot tell apart."""

import networkx as nx
import numpy as np

HEXAGON, TRIANGLES = nx.cycle_graph(6), nx.circulant_graph(6, [2])
ROOK = nx.cartesian_product(nx.complete_graph(4), nx.complete_graph(4))
SHRIKHANDE = nx.Graph(
    ((x, y), ((x + dx) % 4, (y + dy) % 4)) for x, y in ROOK for dx, dy in ((0, 1), (1, 0), (1, 1))
)
# The BREC pairs that 3-WL separates: basic, simple regular, extension, and 60 of the CFI pairs.
BREC_3WL = [*range(110), *range(160, 320)]


def pair_count(classes):
    """Pairs of items in one class."""
    sizes = np.unique(classes, return_counts=True, axis=0)[1]
    return int(sizes @ (sizes - 1) // 2)
