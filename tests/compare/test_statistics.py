import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxwl
from jaxwl._compare.paths import MAX_DISTANCE, path_statistics
from jaxwl._compare.statistics import Statistics
from jaxwl._inputs import to_graph_set


def by_networkx(graph):
    lengths = [d for _, row in nx.shortest_path_length(graph) for d in row.values() if 0 < d <= MAX_DISTANCE]
    cycles = list(nx.simple_cycles(graph, 4))

    def edges_off_cycles(longest):
        pairs = (nx.utils.pairwise(cycle, cyclic=True) for cycle in cycles if len(cycle) <= longest)
        return len(graph.edges) - len({frozenset(edge) for edges in pairs for edge in edges})

    degrees = np.array([degree for _, degree in graph.degree])
    ends = degrees[np.array(graph.to_directed().edges, int).reshape(-1, 2)]
    return {
        "size: edges": len(graph.edges),
        "degrees: standard deviation": degrees.std(),
        "degrees: assortativity": np.corrcoef(ends.T)[0, 1] if len(np.unique(ends)) > 1 else 0,
        "components: number": nx.number_connected_components(graph),
        "cycles: independent cycles": len(nx.cycle_basis(graph)),
        "cycles: edges on no cycle": len(list(nx.bridges(graph))),
        "cycles: 4-cycles": sum(len(cycle) == 4 for cycle in cycles),
        "cycles: mean clustering": nx.average_clustering(graph),
        "cycles: transitivity": nx.transitivity(graph),
        "cycles: edges on no triangle": edges_off_cycles(3),
        "cycles: edges on no triangle or 4-cycle": edges_off_cycles(4),
        "paths: mean distance": np.mean(lengths or 0),
        "paths: diameter": max(lengths, default=0),
        "paths: nodes at distance 3 from a node": lengths.count(3) / len(graph),
    }


@given(st.lists(st.tuples(st.integers(1, 90), st.floats(0, 3), st.integers(0, 999)), min_size=1, max_size=3))
def test_statistics_agree_with_networkx(recipes):
    graphs = [nx.gnm_random_graph(size, int(size * ratio), seed) for size, ratio, seed in recipes]
    graph_set = to_graph_set(graphs)
    columns = Statistics(graph_set, [])(graph_set, np.random.default_rng(0))
    for at, expected in enumerate(map(by_networkx, graphs)):
        assert {name: columns[name][at] for name in expected} == pytest.approx(expected)


def test_large_graphs_are_searched_from_a_fair_sample():
    barbell = nx.barbell_graph(20, 2000)  # its first nodes are unlike most
    columns = path_statistics(to_graph_set([barbell]), np.random.default_rng(0))
    assert columns["cycles: edges on no triangle"][0] == pytest.approx(2001, rel=0.03)
    assert columns["paths: diameter"][0] == MAX_DISTANCE


def test_the_rounding_of_centred_attributes_is_no_difference():
    graphs = [nx.path_graph(7), nx.path_graph(7)]
    for graph, dtype in zip(graphs, (np.float32, np.float64), strict=True):
        values = np.random.default_rng(0).normal(size=7).astype(dtype)
        nx.set_node_attributes(
            graph, {at: [float(x), 0.1] for at, x in enumerate(values - values.mean())}, "x"
        )
    graph_set = to_graph_set(jaxwl.as_graphs(graphs, attributes="x"))
    columns = Statistics(graph_set, [])(graph_set, np.random.default_rng(0))
    assert not columns["attributes: mean of column 0"].any()
    assert not columns["attributes: standard deviation of column 1"].any()
    assert columns["attributes: standard deviation of column 0"] == pytest.approx(values.std())


def test_the_labels_of_molecules_are_described():
    from rdkit import Chem

    graphs = to_graph_set([Chem.MolFromSmiles(text) for text in ("c1ccccc1C[NH3+]", "OC1CC1")])
    columns = Statistics(graphs, ["first", "second"])(graphs, np.random.default_rng(0))
    for name, shares in {
        "nodes with the label aromatic CH, as at node 0 of first": [5 / 8, 0],
        "nodes with the label NH3+, as at node 7 of first": [1 / 8, 0],
        "nodes with the label ring CH2, as at node 2 of second": [0, 1 / 2],
        "edges with the label aromatic, as at edge 0-1 of first": [3 / 4, 0],
    }.items():
        assert columns[f"labels: share of {name}"].tolist() == shares
