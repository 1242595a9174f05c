"""The public set of graphs."""

import pickle

import jraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.utils import shuffle

from jaxwl import Graphs, InputError, as_graphs, read

SIZES = np.arange(2, 10)


@pytest.fixture
def graphs():
    return Graphs(map(nx.path_graph, SIZES), targets=SIZES % 2)


@pytest.mark.parametrize("key", [slice(2, 5), slice(None, None, -2), slice(0), [3, -1, 3], [], SIZES > 6])
def test_keys_mean_what_they_do_in_numpy(graphs, key):
    part = pickle.loads(pickle.dumps(graphs))[key]
    assert part.n_node.tolist() == SIZES[key].tolist() == (part.ids + 2).tolist()
    assert np.array_equal(part.targets, SIZES[key] % 2)
    assert np.array_equal(as_graphs(part).senders, as_graphs(map(nx.path_graph, SIZES[key])).senders)


def test_single_graphs_are_tuples_that_join_again(graphs):
    assert isinstance(graphs[-1], jraph.GraphsTuple) and graphs[-1].n_node.tolist() == [9]
    with pytest.raises(IndexError):
        graphs[8]
    for items in (list(graphs), np.asarray(graphs), pd.DataFrame({"graph": graphs})):
        assert Graphs(items[::-1]).ids.tolist() == graphs.ids.tolist()[::-1]


def test_scikit_learn_splits_them(graphs):
    for part in (*train_test_split(graphs, stratify=graphs.targets, random_state=0), shuffle(graphs)):
        assert isinstance(part, Graphs) and np.array_equal(part.n_node, SIZES[part.ids])
    assert cross_val_score(DummyClassifier(), graphs, graphs.targets, cv=2).tolist() == [0.5, 0.5]


def test_ids_come_with_a_file(tmp_path):
    (path := tmp_path / "edges.csv").write_text("graph,source,target\nb,1,2\na,1,2\n")
    assert (
        read(path).ids.tolist() == Graphs(read(path)).ids.tolist() == Graphs(path).ids.tolist() == ["b", "a"]
    )
    with pytest.raises(InputError, match=r"2 graphs, but targets has the shape \(3,\)"):
        Graphs(path, targets=[1, 2, 3])
