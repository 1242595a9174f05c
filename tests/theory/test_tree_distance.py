from itertools import product

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from scipy.optimize import linprog

import jaxwl
from jaxwl._theory import cut
from tests.random_graphs import blown_up, graph_lists, relabelled, to_matrix

NORMS = ("cut", "spectral")


def cut_form_by_one_program(g, h):
    """The definition, with a constraint for every pair of sets."""
    a, b = to_matrix(g), to_matrix(h)
    p, q = (x.nodes.get("mass", np.full(x.n_node[0], 1 / x.n_node[0])) for x in (g, h))
    n, m = len(p), len(q)
    residual = np.kron(np.diag(p) @ a, np.eye(m)) - np.kron(np.eye(n), np.diag(q) @ b)
    cuts = np.array([np.kron(s, t) for s in product((0, 1), repeat=n) for t in product((0, 1), repeat=m)])
    planes = np.vstack([cuts @ residual, -cuts @ residual])
    sums = np.vstack([np.kron(np.eye(n), np.ones(m)), np.kron(np.ones(n), np.eye(m))])
    return linprog(
        np.eye(n * m + 1)[-1],
        np.c_[planes, -np.ones(len(planes))],
        np.zeros(len(planes)),
        np.c_[sums, np.zeros(n + m)],
        np.r_[p, q],
    ).fun


@pytest.mark.parametrize(
    ("names", "cut_form", "spectral_form"),
    [
        ("A_ Bw", 1 / 6, 1 / 6),
        ("Bg Ch", 11 / 144, 0.1818956),
        ("Ch Cs", 1 / 16, 0.1949755),
        ("Cs Dhc", 9 / 80, 0.2179449),
        ("DhC Ds_", 2 / 25, 0.2085853),
        ("EhEG EwCW", 0, 0),
    ],
)
def test_known_values(names, cut_form, spectral_form):
    g, h = (nx.from_graph6_bytes(name.encode()) for name in names.split())
    lower, upper = jaxwl.tree_distance(g, h)
    assert lower <= cut_form <= upper <= lower + 1e-10
    assert jaxwl.tree_distance(h, g, norm="spectral") == pytest.approx((spectral_form,) * 2, abs=6e-8)


@given(graph_lists(2, max_size=4, kinds=("mass", "weight")))
def test_the_cut_form_is_the_definition_and_lies_below_the_spectral_form(graphs):
    expected = cut_form_by_one_program(*graphs)
    assert jaxwl.tree_distance(*graphs) == pytest.approx((expected,) * 2, abs=1e-7)
    lower, upper = jaxwl.tree_distance(*graphs, norm="spectral", tolerance=1e-4)
    assert expected - 1e-7 <= upper
    assert 0 <= upper - lower <= 1e-4 * upper + 1e-11


@given(graph_lists(1, max_size=8))
def test_copies_and_blow_ups_are_at_zero(graphs):
    for other, norm in product((relabelled(graphs[0]), blown_up(graphs[0], 3)), NORMS):
        assert jaxwl.tree_distance(graphs[0], other, norm=norm) == pytest.approx((0, 0), abs=1e-11)


@pytest.mark.parametrize("seed", range(3))
def test_the_method_for_large_graphs_holds_the_exact_value(seed, monkeypatch):
    g, h = nx.gnm_random_graph(8, 14, seed), nx.gnm_random_graph(8, 14, seed + 10)
    exact = jaxwl.tree_distance(g, h)
    assert exact.upper - exact.lower < 1e-9
    monkeypatch.setattr(cut, "_PROGRAM_ROWS", 0)
    monkeypatch.setattr(cut, "_ENUMERATED_ROWS", 0)
    lower, upper = jaxwl.tree_distance(g, h, max_rounds=1)
    assert lower <= exact.upper and exact.lower <= upper <= 1.4 * lower


def test_large_graphs_of_unequal_size_are_bracketed():
    g, h = nx.gnp_random_graph(100, 0.3, 1), nx.gnp_random_graph(90, 0.3, 2)
    cut_form, spectral_form = (
        jaxwl.tree_distance(g, h, norm=norm, max_rounds=n) for norm, n in zip(NORMS, (1, 99), strict=True)
    )
    assert spectral_form.lower <= spectral_form.upper <= 1.01 * spectral_form.lower
    assert cut_form.lower <= cut_form.upper <= min(1.4 * cut_form.lower, spectral_form.upper)


def test_size_is_counted_in_colour_classes():
    lower, upper = jaxwl.tree_distance(nx.cycle_graph(5000), nx.cycle_graph(4000))
    assert lower <= 2 / 4000 - 2 / 5000 <= upper <= lower + 1e-12
    with pytest.raises(jaxwl.InputError, match="up to 1,000 nodes"):
        jaxwl.tree_distance(nx.gnm_random_graph(1500, 6000, 0), nx.path_graph(3))


@pytest.mark.parametrize("option", [{"norm": "frobenius"}, {"tolerance": -1}, {"max_rounds": 1.5}])
def test_bad_options_are_named(option):
    with pytest.raises(jaxwl.InputError, match=next(iter(option))):
        jaxwl.tree_distance(nx.path_graph(3), nx.path_graph(4), **option)
