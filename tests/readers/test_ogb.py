import numpy as np
import pytest

from jaxwl import InputError
from jaxwl._readers import ReadOptions, Report, read_column
from tests.files import assert_same, lines, random_graphs, read, write

GRAPHS = random_graphs(3)
PARTS = {
    "edge": lines(edge for graph in GRAPHS for edge in graph.edges),
    "num-node-list": lines(map(len, GRAPHS)),
    "num-edge-list": lines(len(graph.edges) for graph in GRAPHS),
    "node-feat": lines((label, 7) for graph in GRAPHS for _, label in graph.nodes("label")),
    "edge-feat": lines((1, 0, 0) for graph in GRAPHS for _ in graph.edges),
    "graph-label": '0\n1\n""\n1\n0\n1\n',
}


def write_ogb(folder, changes=()):
    for name, text in (PARTS | dict(changes)).items():
        write(folder / "raw" / f"{name}.csv.gz", text)
    write(folder / "mapping" / "mol.csv.gz", "smiles\nC\n")
    return folder


def test_a_raw_folder(tmp_path):
    graphs = read(write_ogb(tmp_path))
    assert_same(graphs, GRAPHS)
    labels = [label for graph in GRAPHS for _, label in graph.nodes("label")]
    assert len(set(zip(labels, graphs.labels, strict=True))) == len(set(graphs.labels)) == 3
    assert len(set(graphs.edge_labels)) == 1
    np.testing.assert_array_equal(graphs.targets, [0, 1, np.nan, 1, 0, 1])


def test_real_features_are_attributes_and_blank_rows_are_missing_targets(tmp_path):
    changes = {"node-feat": PARTS["node-feat"].replace("7", "0.5"), "graph-label": "1,\n,\n,0\n1,1\n0,0\n,\n"}
    graphs = read(write_ogb(tmp_path, changes))
    assert graphs.signals == (False, 2)
    assert np.isnan(graphs.targets).sum(axis=1).tolist() == [1, 2, 1, 0, 0, 2]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"edge": "0,99\n" + PARTS["edge"].split("\n", 1)[1]}, "edge.csv.gz, line 1: .* missing node"),
        ({"edge": PARTS["edge"] + "0,0\n"}, "edges in num-edge-list"),
        ({"node-feat": "1,1\n"}, "has 1 rows, but there are .* nodes"),
        ({"num-edge-list": "1\n"}, "has 1 rows, but there are 6 graphs"),
        ({"num-node-list": "0\n" * 6}, "line 1: a graph cannot have 0 nodes"),
        ({"num-node-list": "9000000000\n" * 6}, "more than the limit"),
        ({"graph-label": "1\n" * 7}, "7 rows, but there are 6 graphs"),
    ],
)
def test_errors(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        read(write_ogb(tmp_path, changes))


def test_labels_with_spaces_and_the_sets_own_split(tmp_path):
    write_ogb(tmp_path, {"graph-label": "get name\nrun\nset name\n" * 2})
    assert read(tmp_path).targets.tolist() == ["get name", "run", "set name"] * 2
    for role, positions in {"train": [0, 2, 5], "valid": [1], "test": [3, 4]}.items():
        write(tmp_path / "split" / "scaffold" / f"{role}.csv.gz", lines(positions))
    roles = read_column(tmp_path, "split", ReadOptions(), Report())
    assert roles.tolist() == ["train", "valid", "train", "test", "test", "train"]


def test_the_binary_layout_is_named(tmp_path):
    write(tmp_path / "raw" / "data.npz", b"")
    with pytest.raises(InputError, match="OGB's binary layout"):
        read(tmp_path)
