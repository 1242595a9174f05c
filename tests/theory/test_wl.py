from collections import Counter
from itertools import product

import networkx as nx
import numpy as np
import pytest
from hypothesis import given

import jaxwl
from jaxwl._theory import wl
from tests.hard_pairs import BREC_3WL, HEXAGON, ROOK, SHRIKHANDE, TRIANGLES, pair_count
from tests.random_graphs import from_matrix, graph_lists, relabelled


def oblivious_wl(g, h, k):
    """k-WL as Maron defines it, on k-tuples, in plain Python."""
    colors = {
        (side, t): tuple((a == b, graph.has_edge(a, b)) for a in t for b in t)
        for side, graph in enumerate((g, h))
        for t in product(graph, repeat=k)
    }
    while True:
        names = {}
        finer = {}
        for (side, t), color in colors.items():
            around = (sorted(colors[side, (*t[:i], w, *t[i + 1 :])] for w in (g, h)[side]) for i in range(k))
            finer[side, t] = names.setdefault((color, *map(tuple, around)), len(names))
        if len(names) == len(set(colors.values())):
            first, second = (Counter(c for (s, _), c in colors.items() if s == side) for side in (0, 1))
            return first != second
        colors = finer


@pytest.mark.parametrize("k", [2, 3])
def test_agrees_with_the_definition(k):
    graphs = [nx.random_regular_graph(2 + seed % 2, 8, seed) for seed in range(12)]
    pairs = [*zip(graphs, graphs[2:], strict=False), (nx.path_graph(5), nx.star_graph(4))]
    expected = [oblivious_wl(g, h, k) for g, h in pairs]
    assert [jaxwl.wl_distinguishes(g, h, k) for g, h in pairs] == expected
    assert set(expected) == {False, True}


def test_known_pairs():
    assert [jaxwl.wl_distinguishes(SHRIKHANDE, ROOK, k) for k in (1, 2, 3, 4, 5)] == [False] * 3 + [True] * 2
    assert jaxwl.wl_distinguishes(HEXAGON, TRIANGLES, 100)
    assert jaxwl.wl_distinguishes(nx.complete_bipartite_graph(2, 2), nx.complete_bipartite_graph(3, 3))


@given(graph_lists(1, max_size=7))
def test_relabelled_copies_are_never_separated(graphs):
    assert not any(jaxwl.wl_distinguishes(graphs[0], relabelled(graphs[0]), k) for k in (1, 3, 4, 5))


def test_rounded_masses_do_not_depend_on_node_order():
    rng = np.random.default_rng(0)
    for _ in range(20):
        masses, order = (rng.dirichlet(np.ones(12)) * 1.00005).round(9), rng.permutation(12)
        copies = [from_matrix(np.ones((12, 12)), mass=values) for values in (masses, masses[order])]
        assert not jaxwl.wl_distinguishes(*copies, 3)


def test_values_count():
    ring = nx.to_numpy_array(HEXAGON)
    marked = [from_matrix(ring, label=np.array(x)) for x in ([0, 0, 1, 0, 0, 1], [0, 0, 0, 1, 0, 1])]
    assert jaxwl.wl_distinguishes(*marked)
    # Equal weighted degrees: only pairs of nodes see the weights themselves.
    uneven = ring * np.where(np.add.outer(range(6), range(6)) % 4 == 1, 0.25, 0.75)
    uneven[0, 5] = uneven[5, 0] = 0.75
    weighted = from_matrix(ring / 2, True), from_matrix(uneven, True)
    assert [jaxwl.wl_distinguishes(*weighted, k) for k in (1, 3)] == [False, True]
    edge = jaxwl.as_graphs(nx.path_graph(2))
    bonds = [edge._replace(edges={"label": np.array([kind, kind])}) for kind in (1, 2)]
    assert not jaxwl.wl_distinguishes(*bonds, 3)
    assert jaxwl.wl_distinguishes(*bonds, 3, edge_labels=True)


def test_colliding_hashes_change_no_answer(monkeypatch):
    honest, calls = wl._hash_multisets, iter(range(10**6))
    monkeypatch.setattr(wl, "_hash_multisets", lambda codes: honest(codes) * (next(calls) % 3 == 2))
    assert jaxwl.wl_distinguishes(nx.cycle_graph(20), nx.circulant_graph(20, [2]), 3)
    assert jaxwl.wl_distinguishes(SHRIKHANDE, ROOK, 4)


def test_colors_are_the_orbits_of_a_tree():
    colors = jaxwl.wl_colors(nx.balanced_tree(2, 3))
    assert colors.tolist() == [0] + [1] * 2 + [2] * 4 + [3] * 8
    assert not jaxwl.wl_colors(nx.balanced_tree(2, 3), depth=0).any()


def test_refusals():
    with pytest.raises(jaxwl.InputError, match="up to 158 nodes"):
        jaxwl.wl_distinguishes(nx.cycle_graph(200), nx.cycle_graph(200), 4)
    with pytest.raises(jaxwl.InputError, match="k must be"):
        jaxwl.wl_distinguishes(HEXAGON, HEXAGON, 0)


def test_public_sets(data):
    graph8c, brec, sr25 = (
        nx.read_graph6(data / "expressivity" / f"{name}.g6") for name in ("graph8c", "brec", "sr251256")
    )
    graph8c = jaxwl.as_graphs(graph8c)
    assert [pair_count(jaxwl.wl_classes(graph8c, k)) for k in (1, 3)] == [312, 0]
    assert [pair_count(jaxwl.wl_classes(sr25, k)) for k in (3, 4)] == [105, 0]
    classes = jaxwl.wl_classes(brec, 3)
    assert np.flatnonzero(classes[::2] != classes[1::2]).tolist() == BREC_3WL
