"""Graphs of other libraries, which are known by their shape and so are mocked by it."""

from types import SimpleNamespace

import jax.numpy as jnp
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem

import jaxwl
from jaxwl import InputError, InputWarning, as_graphs
from jaxwl._inputs import to_graph_set

pytestmark = pytest.mark.filterwarnings("error::jaxwl.InputWarning")

SMILES = ["CCO", "C/C=C/C", "c1ccccc1.[Na+]"]


def data(size=3, **values):
    """The attributes of a PyTorch Geometric `Data` that is a path."""
    ends = np.array(nx.DiGraph(nx.path_graph(size)).edges, int).reshape(-1, 2).T
    return SimpleNamespace(**{"edge_index": ends, "num_nodes": size, **values})


class Dataset:
    def __getitem__(self, position):
        return self.transform(self.items[self.indices()[position]])


class InMemoryDataset(Dataset):
    def __init__(self, items, chosen, transform=None):
        self.items, self.chosen, self.transform = items, chosen, transform
        axes = {"edge_index": 1, "x": 0, "y": 0, "edge_weight": 0}
        columns = {key: [getattr(item, key) for item in items] for key in axes}
        self._data = SimpleNamespace(**{key: np.concatenate(columns[key], axes[key]) for key in axes})
        self.slices = {key: np.cumsum([0, *(x.shape[axes[key]] for x in columns[key])]) for key in axes}

    def get(self): ...
    def len(self): ...

    def indices(self):
        return self.chosen

    def __len__(self):
        return len(self.chosen)


def assert_same(found, expected):
    sides = map(to_graph_set, (found, expected))
    np.testing.assert_equal(*(side.arrays() | {"weights": side.arc_weights()} for side in sides))


@given(sizes=st.lists(st.integers(1, 5), min_size=2, max_size=6), width=st.integers(1, 3))
def test_lists_and_data_sets_equal_their_graphs_one_by_one(sizes, width):
    rng = np.random.default_rng(0)
    items = [
        data(
            n,
            x=np.eye(3)[rng.integers(3, size=n)],
            y=rng.random(width),
            edge_weight=np.full(2 * n - 2, 1 / n),
        )
        for n in sizes
    ]
    alone = to_graph_set([to_graph_set(item) for item in items])
    assert alone.targets.shape == (len(sizes), width)[: 1 + (width > 1)]
    assert_same(items, alone)
    for chosen in (range(len(sizes)), range(1, len(sizes)), rng.permutation(len(sizes)).tolist()):
        assert_same(InMemoryDataset(items, chosen), alone.take(list(chosen)))
    assert_same(InMemoryDataset(items, [0], lambda item: items[1]), items[1])


def test_a_stray_edge_in_a_list_names_its_graph():
    for end in (3, -1, 2**32 + 1):
        with pytest.raises(InputError, match="graph 1, edge 0: the edge ends at a missing node"):
            as_graphs([data(), data(edge_index=np.array([[0], [end]])), data()])


@pytest.mark.parametrize("form", [np.array, sp.csr_array, lambda x: jnp.asarray(x, jnp.bfloat16)])
def test_one_hot_rows_are_labels(form):
    rows = np.eye(4)[[2, 0, 2]]
    assert as_graphs(data(x=form(rows))).nodes["label"].tolist() == [2, 0, 2]
    for other in (rows / 2, rows * [[1], [0], [1]], rows + np.eye(4)[1]):
        assert np.array_equal(as_graphs(data(x=form(other))).nodes["attributes"], other)


def test_ogb_in_memory_equals_its_files(tmp_path):
    files = {"edge": "0,1\n1,2", "num-node-list": "3", "num-edge-list": "2"}
    for name, text in (files | {"node-feat": "5,0\n7,1\n5,0", "edge-feat": "0,1\n2,0"}).items():
        (tmp_path / f"{name}.csv").write_text(text + "\n")
    item = data(x=np.array([[5, 0], [7, 1], [5, 0]]), edge_attr=np.array([[0, 1], [0, 1], [2, 0], [2, 0]]))
    for signals in ("auto", "both"):
        np.testing.assert_equal(
            tuple(as_graphs(item, signals=signals)), tuple(jaxwl.read(tmp_path, signals=signals))
        )


def test_a_row_of_integers_has_one_code_in_any_company():
    alone, other = data(x=np.eye(3, dtype=int)), data(x=np.full((3, 3), 2))
    for company in (other, data(x=np.eye(3))):
        assert_same(to_graph_set([alone, company]).take([0]), alone)


def test_what_is_left_out_is_told():
    for graphs, name in (
        ([data(y=np.zeros(2)), data(y=np.zeros(3))], "y"),
        (data(edge_attr=np.ones((4, 2))), "edge_attr"),
        (labelled := nx.path_graph(1), "the node value 'label'"),
    ):
        labelled.nodes[0]["label"] = "C"
        with pytest.warns(InputWarning, match=f"left out {name}"):
            assert as_graphs(graphs).globals is None


def test_a_mesh_has_the_edges_of_its_triangles():
    mesh = SimpleNamespace(edge_index=None, face=np.array([[0, 1, 2], [1, 2, 3]]).T, num_nodes=4)
    assert_same(mesh, nx.diamond_graph())


class Sequence(dict):
    """igraph's `vs` and `es`."""

    attributes = dict.keys


class Igraph:
    vs, es = Sequence(kind=["a", "b", "a"]), Sequence(weight=[0.5, None])

    def vcount(self):
        return 3

    def get_edgelist(self):
        return [(0, 1), (1, 2)]

    def is_directed(self):
        return False


class Rustworkx:
    def node_indices(self):
        return [0, 2, 5]

    def nodes(self):
        return [{"kind": kind} for kind in "aba"]

    def weighted_edge_list(self):
        return [(2, 0, 0.5), (2, 5, None)]


@pytest.mark.parametrize("graph", [Igraph(), Rustworkx()])
def test_igraph_and_rustworkx(graph):
    expected = nx.Graph([(0, 1, {"weight": 0.5}), (1, 2)])
    nx.set_node_attributes(expected, dict(enumerate("aba")), "kind")
    assert_same(as_graphs([graph] * 2, label="kind"), as_graphs([expected] * 2, label="kind"))


@pytest.mark.parametrize(
    "molecules",
    [
        SMILES,
        np.array(SMILES),
        np.array(SMILES, object)[:, None],
        pd.Series(SMILES, index=[9, 3, 1]),
        pd.DataFrame({"name": list("abc"), "SMILES": SMILES, "y": 1.0}),
        pd.DataFrame({"mol": SMILES}),
        pd.DataFrame({"name": list("abc"), "mol": list(map(Chem.MolFromSmiles, SMILES))}),
        [SMILES[0], *map(Chem.MolFromSmiles, SMILES[1:])],
    ],
)
def test_molecules_equal_their_file(molecules, tmp_path):
    (tmp_path / "m.smi").write_text("\n".join(SMILES))
    np.testing.assert_equal(tuple(as_graphs(molecules)), tuple(jaxwl.read(tmp_path / "m.smi")))


def test_unreadable_molecules():
    frame = pd.DataFrame({"smiles": ["m.smi", "CC", None, "N"], "y": [1, 2, 3, 4], "name": list("abcd")})
    with pytest.raises(InputError, match=r"molecule 0: 'm\.smi' is not a molecule.*skip_invalid=True"):
        as_graphs(frame)
    with pytest.warns(InputWarning, match="left out 2"):
        assert as_graphs(frame["smiles"], skip_invalid=True).ids.tolist() == [1, 3]
        kept = as_graphs(frame, skip_invalid=True, target="y", id_column="name")
    assert (kept.ids.tolist(), kept.globals.tolist()) == (["b", "d"], [2, 4])


def test_text_that_names_a_file_is_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"BBBP: no such file.*in a list"):
        as_graphs("BBBP")
    assert jaxwl.reference.distance("CCO", "OCC", 1) == 0
    (tmp_path / "BBBP").mkdir()
    (tmp_path / "BBBP" / "one.g6").write_text("Bw\n")
    assert as_graphs(["BBBP"]).n_node.tolist() == [3]


def test_a_frame_of_numbers_is_a_matrix():
    assert_same(nx.to_pandas_adjacency(nx.path_graph(3)), nx.path_graph(3))
