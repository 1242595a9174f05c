"""Small files in the dialects that other programs write, each with its right result."""

from pathlib import Path, PureWindowsPath

import numpy as np
import pytest
import scipy.io

import jaxwl
from jaxwl._core.errors import InputWarning
from jaxwl._readers import ReadOptions, Report, formats, read_column, read_graphs
from jaxwl._readers.files import File
from tests.files import read, write

SAMPLES = Path(__file__).parent / "samples"
pytestmark = pytest.mark.filterwarnings("ignore::jaxwl._core.errors.InputWarning")


@pytest.mark.parametrize(
    ("name", "options", "counts", "values"),
    [
        ("exponent.gml", {"weight": "weight"}, (1, 3, 2), {"weights": [1e-5, 1e-5, 0.5, 0.5]}),
        ("exponent.gml", {}, (1, 3, 2), {"weights": [1e-5, 1e-5, 0.5, 0.5]}),
        ("hash_inside.csv", {}, (1, 4, 3), {}),
        ("hash_first.csv", {}, (1, 5, 4), {}),
        ("bipartite.edges", {}, (1, 5, 4), {"degrees": [2, 1, 1, 2, 2]}),
        ("with_targets", {}, (1, 4, 3), {}),
        ("one_percent.mtx", {}, (1, 4, 2), {"weights": [0.5, 0.5, 0.25, 0.25]}),
        ("triangle_matrix.csv", {}, (1, 3, 3), {}),
        ("nbsp.csv", {}, (1, 3, 2), {}),
        ("cxsmiles_names.smi", {"id_column": "name"}, (2, 7, 5), {"ids": ["one", "two"]}),
        ("hash_quoted.csv", {}, (1, 3, 2), {}),
        ("two_numbers_id.csv", {}, (1, 4, 2), {}),
        ("timestamps.edges", {"columns": ["source", "target"]}, (1, 3, 2), {}),
        ("whole_weights.ncol", {}, (1, 4, 3), {}),
        ("snap_header.txt", {}, (1, 3, 2), {}),
        ("out.toy", {}, (1, 3, 2), {}),
        (
            "counts.csv",
            {"weight": "Weight", "weight_scale": 0.05},
            (1, 3, 2),
            {"weights": [0.25, 0.25, 1, 1]},
        ),
        ("padded_boolean.graphml", {}, (1, 2, 1), {}),
        ("key_inside.graphml", {}, (1, 2, 1), {}),
        ("infinite.gml", {}, (1, 2, 1), {}),
        ("links_by_position.json", {}, (1, 3, 2), {}),
        ("name_first.smi", {"id_column": "name"}, (2, 6, 4), {"ids": ["Z1", "Z2"]}),
        ("decimal_comma.csv", {"decimal_comma": True}, (2, 6, 4), {"targets": [0.5, 1.25]}),
        ("collection.json", {}, (2, 6, 5), {"ids": [0, 1]}),
        ("edges_features.json", {}, (1, 3, 2), {}),
        ("edge_index.jsonl", {}, (2, 6, 3), {"targets": [1, 0]}),
        ("smiles.parquet", {}, (2, 7, 5), {}),
        ("two.sdf", {}, (2, 7, 5), {"smiles": ["CCO", "CCCN"]}),
        ("one.mol", {}, (1, 3, 2), {}),
        ("named_matrix.csv", {}, (1, 4, 2), {}),
        ("bare_matrix.csv", {}, (1, 4, 3), {"weights": [0.5, 0.5, 1, 1, 0.25, 0.25]}),
        ("stack.npy", {}, (2, 8, 7), {}),
        ("one.mat", {}, (1, 4, 3), {}),
        ("pattern.mtx", {}, (1, 4, 2), {}),
        ("adjacency_lists.txt", {}, (2, 5, 3), {"targets": [1, 0], "labels": [0, 0, 1, 0, 1]}),
        ("path.gexf", {}, (1, 3, 2), {}),
        ("path.net", {}, (1, 4, 2), {}),
    ],
)
def test_samples(name, options, counts, values):
    graphs = read(SAMPLES / name, **options)
    assert (len(graphs), graphs.node_count, len(graphs.neighbors) / 2) == counts
    assert {key: getattr(graphs, key).tolist() for key in values} == values


def test_graph2vec_features_are_labels():
    first, middle, last = read(SAMPLES / "edges_features.json").labels
    assert first == last != middle


@pytest.mark.parametrize(
    ("name", "text", "sizes"),
    [
        ("a.smi", "CCO test_smiles\nCN b\n", [3, 2]),
        ("a.smi", "SMILES Name \nCCO ethyl alcohol\nCN\n", [3, 2]),
        ("a.smi", "#SMILES\tname\nCCO\ta\nCN\tb\n", [3, 2]),
        ("a.smi", "CCO,1\nCN,0\n", [3, 2]),
        ("a.csv", "#,smiles\n1,CCO\n2,CN\n", [3, 2]),
        ("a.csv", "source,target\nsmiles,frowns\n", [2]),
        ("a.txt", "%%MatrixMarket matrix coordinate pattern symmetric\n4 4 1\n2 1\n", [4]),
        ("a.txt", "*Vertices 3\n*Edgeslist\n1 2 3\n", [3]),
        ("a.net", '*Network n\n*Vertices 3\n1 "a"\n2 "a"\n*Arcs\n*Edges\n1 2 0.5 c Blue\n', [3]),
        ("out.b", "% bip posweighted\n1 1 5 1500000000\n1 2 3 1500000001\n", [3]),
        ("a.txt", "ann bo 2\nbo cy 5\n", [3]),
        ("a.edgelist", "node1 node2\nnode3 node4\n", [4]),
        ("a.csv", "0,1,0.5\n1,2,0.5\n2,0,0.25\n", [3]),
        ("a.txt", "a b c\na 0 1 0\nb 1 0 1\nc 0 1 0\n", [3]),
        ("a.csv", "A title\n,c,a,b\na,0,0,1\nb,1,1,0\nc,0,0,1\n", [3]),
        ("a.csv", "0,0.5\n0.5,0\n", [2]),
        ("a.txt", "New York\tOslo\t{}\n", [2]),
        ("a.net", "*Vertices 3\n*Matrix\n0 1 0\n1 0 1\n0 1 0\n", [3]),
        ("a.gml", "graph [ node [ id 0 x inf y nan ] ]", [1]),
        ("a.gml", 'graph [ node [ id 0 x NaN y 1E+20 ] node [ id 1 x -inf label "1e5" ] ]', [2]),
    ],
)
def test_other_dialects(tmp_path, name, text, sizes):
    assert read(write(tmp_path / name, text)).sizes.tolist() == sizes


@pytest.mark.parametrize("corner", ["", "n/a", "#DIV/0!", '"0,5"'])
def test_a_faulty_entry_does_not_turn_a_row_into_names(tmp_path, corner):
    with pytest.raises(jaxwl.InputError, match="line 1: the entry"):
        read(write(tmp_path / "a.csv", f"{corner},0.5,0,0\n0.5,0,1,0\n0,1,0,1\n0,0,1,0\n"))


def test_adjacency_lists_with_attributes(tmp_path):
    path = write(tmp_path / "a.txt", "1\n2 cat\n7 1 1 0.5 2\n8 1 0 1.5 3\n")
    assert (read(path).labels.tolist(), read(path).targets.tolist()) == ([7, 8], ["cat"])
    assert read(path, signals="attributes").attributes.tolist() == [[0.5, 2], [1.5, 3]]
    assert [read(path, signals=x).signals for x in ("all", "none")] == [(True, 2), (False, 0)]


def test_matlab_cells_with_their_targets(tmp_path):
    cells = np.fromiter([np.zeros((1, 1)), 1 - np.eye(3)], object)
    scipy.io.savemat(tmp_path / "a.mat", {"graphs": cells, "y": [4, 5], "count": 2})
    graphs = read(tmp_path / "a.mat", target="y")
    assert (graphs.sizes.tolist(), graphs.targets.tolist()) == ([1, 3], [4, 5])


def test_a_windows_path_has_folders():
    path = PureWindowsPath(r"C:\sets\raw\data.npz")
    assert File(path).folder.name == File(path.with_name("a.zip"), "x/raw/data.npz").folder.name == "raw"


def test_graphml_keys_without_names_and_for_all(tmp_path):
    keys = (
        '<key id="kind" for="all" attr.type="int"><default> 5 </default></key><key id="n" attr.type="int"/>'
    )
    nodes = '<node id="a"><data key="n">NA</data></node><node id="b"><data key="kind">6</data></node>'
    path = write(
        tmp_path / "a.graphml",
        f'<graphml>{keys}<graph>{nodes}<edge source="a" target="b"/></graph></graphml>',
    )
    graphs = read(path, label="kind", edge_label="kind", target="kind")
    assert (graphs.labels.tolist(), graphs.edge_labels.tolist(), graphs.targets.tolist()) == (
        [5, 6],
        [5, 5],
        [5],
    )


def test_the_caller_is_told_what_was_left_out(tmp_path):
    path = write(tmp_path / "a.csv", "smiles,split,y,z\nC,train,1,2\nC1,train,2,\nCC,test,3,4\n")
    with pytest.warns(InputWarning, match=r"left out 1 unreadable molecule \(line 3\)"):
        assert jaxwl.read(path, skip_invalid=True).ids.tolist() == [0, 2]
    with pytest.warns(InputWarning, match=r"skipped 1 other file \(target.csv\)"):
        jaxwl.read(SAMPLES / "with_targets")
    graphs = read_graphs(path, options := ReadOptions(skip_invalid=True, target="all"), report := Report())
    assert (graphs.target_names, graphs.targets.tolist()) == (("y", "z"), [[1, 2], [3, 4]])
    assert read_column(path, "split", options, report).tolist() == ["train", "test"]


def test_the_command_line_lists_every_format():
    from jaxwl._cli.inputs import _FORMATS

    assert set(formats.NAMES) <= set(_FORMATS.replace(",", "").replace(".", "").split())


@pytest.mark.parametrize("save", [np.save, np.savez])
def test_pickles_are_never_loaded(tmp_path, save):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    save(tmp_path / "a", np.array([[Trap()]], object))
    with pytest.raises(jaxwl.InputError, match="without pickles"):
        read(next(tmp_path.iterdir()))
    assert not (tmp_path / "sprung").exists()
