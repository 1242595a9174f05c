"""Later graphs are read like the first ones, or refused."""

import json
from types import SimpleNamespace

import jax
import jraph
import networkx as nx
import numpy as np
import pytest

from jaxwl import Graphs, InputError, as_graphs, read
from jaxwl._graphs import Signals
from jaxwl._graphs.stored import arrays_of, graphs_from_arrays
from jaxwl._inputs import to_graph_set
from jaxwl._inputs.recipe import Recipe
from tests.random_graphs import from_matrix

SMILES = ["CCO", "c1ccccc1N", "CC(=O)Cl"] * 10


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "molecules.csv").write_text("\n".join(["smiles", *SMILES]))
    return path


def stored(data, **options):
    recipe, graphs = Recipe.fit(data, **options)
    return Recipe.from_json(json.loads(json.dumps(recipe.to_json())), graphs.signals), graphs


@pytest.mark.parametrize("label", ["element", ["element", "charge"]])
def test_options_reach_later_paths_and_molecules(path, label):
    chosen = read(path, label=label)
    for first in (chosen, Graphs(path, label=label)[:], list(Graphs(chosen)), as_graphs(SMILES, label=label)):
        recipe, graphs = stored(first, signals="all", attribute_scale="auto")
        for later in (path, [path], SMILES, chosen, jax.device_put(chosen)):
            assert np.array_equal(recipe.apply(later, "these").labels, graphs.labels)
        for other in (read(path), read(path, label="degree"), jax.device_put(read(path)), as_graphs(SMILES)):
            with pytest.raises(InputError, match=r"these .*label="):
                recipe.apply(other, "these")


@pytest.mark.parametrize("label", ["element", ["element", "charge"]])
def test_labels_of_unknown_making_are_still_told_apart(path, label):
    recipe, _ = stored(jraph.unbatch_np(read(path, label=label)))
    with pytest.raises(InputError, match="built another way"):
        recipe.apply(path, "these")
    assert len(recipe.apply(as_graphs(["[Xe]"], label=label), "these")) == 1


def test_edge_labels_of_another_making_are_refused(path):
    recipe, graphs = stored(read(path, edge_label=["order", "ring"]))
    assert np.array_equal(recipe.apply(path, "these").edge_labels, graphs.edge_labels)
    with pytest.raises(InputError, match="edge labels that were plainly built another way"):
        recipe.apply(read(path), "these")


def test_a_later_table_may_be_laid_out_otherwise(path, tmp_path):
    (first := tmp_path / "first.csv").write_text("mol,smiles\nCCO,C\n")
    recipe, _ = stored(read(first, smiles_column="mol"))
    assert (recipe.apply(first, "these").node_count, len(recipe.apply(path, "these"))) == (3, len(SMILES))


@pytest.mark.parametrize("scale", ["auto", 0.25])
def test_a_scale_is_applied_once(scale):
    raw = from_matrix(np.eye(3), attributes=np.array([[0.0], [40], [90]]))
    for recipe, graphs in (stored(raw, attribute_scale=scale), stored(as_graphs(raw, attribute_scale=scale))):
        assert graphs.attributes.max() < 25
        built = [graphs.to_tuple(), as_graphs(raw), as_graphs(raw, attribute_scale=3)]
        for later in (
            raw,
            graphs,
            graphs_from_arrays(arrays_of(graphs)),
            *built,
            *map(jax.device_put, built),
        ):
            np.testing.assert_allclose(recipe.apply(later, "these").attributes, graphs.attributes, rtol=1e-15)


def test_weights_are_read_alike():
    graph = nx.Graph([(0, 1, {"w": 4, "weight": 0.3})])
    recipe, _ = stored(as_graphs(graph, weight="w", weight_scale=0.125))
    for later in (graph, as_graphs(graph, weight="w", weight_scale=0.125)):
        assert recipe.apply(later, "these").weights.tolist() == [0.5, 0.5]
    for options in ({}, {"weight": "w"}, {"weight": False}, {"weight": "weight", "weight_scale": 0.125}):
        with pytest.raises(InputError, match="first graphs were read with weight"):
            recipe.apply(as_graphs(graph, **options), "these")
    assert stored(graph, weight=False)[0].apply(as_graphs(graph), "these").weights is None


def test_other_kinds_of_signal_are_refused(path):
    with pytest.raises(InputError, match="different kinds of signal"):
        stored(path)[0].apply(nx.path_graph(2), "these")


def test_version_1_has_the_defaults_of_its_release():
    plain, graph = Recipe.from_json(None, Signals()), nx.Graph([(0, 1, {"weight": 0.5})])
    for later in (graph, as_graphs(graph)):
        assert plain.apply(later, "these").weights is None
    matrix = nx.to_numpy_array(graph)
    for later in (matrix, as_graphs(matrix, symmetrize=True), as_graphs(graph, weight="weight")):
        assert plain.apply(later, "these").weights.tolist() == [0.5, 0.5]
    one_hot = SimpleNamespace(edge_index=np.array([[0], [1]]), x=np.eye(2))
    assert np.array_equal(
        Recipe.from_json(None, Signals(False, 2)).apply(one_hot, "these").attributes, np.eye(2)
    )
    large = to_graph_set(from_matrix(np.eye(1), label=np.array([2**32])))
    assert Recipe.from_json(None, Signals(True)).apply(large, "these").labels.tolist() == [2**32]


@pytest.mark.parametrize("damage", [7, {}, {"options": {"colour": 1}, "common_labels": [], "known": True}])
def test_damaged_options(damage):
    with pytest.raises(InputError, match="damaged"):
        Recipe.from_json(damage, Signals())


def test_a_stream_is_read_like_the_first_file(tmp_path):
    (path := tmp_path / "first.csv").write_text("mol\nCCO\nCN\n")
    recipe, graphs = stored(path, smiles_column="mol", attributes="atomic_mass", attribute_scale="auto")
    [chunk] = recipe.stream(path, "these")
    assert graphs.attribute_scale != 1 and np.array_equal(chunk.attributes, graphs.attributes)
