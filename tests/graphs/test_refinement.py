from itertools import islice

import networkx as nx
import numpy as np
from hypothesis import given

from jaxwl._graphs.refinement import graph_classes, refine
from jaxwl._inputs import to_graph_set
from tests.random_graphs import blown_up, graph_lists, relabelled


def colors_after(graphs, rounds, weighting, **options):
    return next(islice(refine(graphs, weighting, **options), rounds, None)).colors


def test_classes_match_networkx_hashes():
    graphs = [nx.gnp_random_graph(9, 0.25, seed=seed) for seed in range(30)]
    for graph in graphs:
        nx.set_node_attributes(graph, "x", "same")
    hashes = [
        by_round[-1]
        for graph in graphs
        for by_round in nx.weisfeiler_lehman_subgraph_hashes(graph, node_attr="same", iterations=3).values()
    ]
    colors = colors_after(to_graph_set(graphs), 3, "count").tolist()
    assert len(set(colors)) == len(set(hashes)) == len(set(zip(colors, hashes, strict=True)))


@given(graph_lists(1, max_size=8))
def test_copies_and_blow_ups_share_a_class_by_mass(graphs):
    copies = to_graph_set([graphs[0], relabelled(graphs[0]), blown_up(graphs[0], 2)])
    assert graph_classes(copies, colors_after(copies, 3, "mass")).colors.tolist() == [0, 0, 0]
    assert graph_classes(copies, colors_after(copies, 3, "count"), "count").colors.tolist() == [0, 0, 1]


def test_edge_labels_split_only_on_request():
    path = to_graph_set(nx.path_graph(3)).to_tuple()._replace(edges={"label": np.array([7, 7, 9, 9])})
    graphs = to_graph_set(path)
    assert colors_after(graphs, 1, "count").tolist() == [0, 1, 0]
    assert colors_after(graphs, 1, "count", edge_labels=True).tolist() == [0, 1, 2]
