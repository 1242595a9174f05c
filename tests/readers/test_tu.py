import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxwl
from jaxwl import InputError
from jaxwl._graphs.labels import label_codes
from jaxwl._readers import ReadOptions, Report, read_graphs
from tests.files import assert_isomorphic, assert_same, lines, random_graphs, read, tu_parts, write, write_tu

GRAPHS = random_graphs(0)
PARTS = tu_parts(GRAPHS)
TARGETS = [-1, 1] * 3
SMALL = {"A": "1, 2\n3, 4\n", "graph_indicator": "1\n1\n2\n2\n", "graph_labels": "0\n1\n"}


@pytest.mark.parametrize(
    ("name", "count", "nodes", "edges"),
    [("MUTAG", 188, 17.93, 19.79), ("IMDB-BINARY", 1000, 19.77, 96.53), ("NCI1", 4110, 29.87, 32.30)],
)
def test_published_statistics(data, name, count, nodes, edges):
    graphs = jaxwl.read(data / "tu" / f"{name}.zip")
    assert len(graphs.n_node) == len(graphs.globals) == count
    assert (graphs.n_node.mean(), graphs.n_edge.mean() / 2) == pytest.approx((nodes, edges), abs=0.005)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: text.replace(", ", ","),
        lambda text: text.replace(", ", ";"),
        lambda text: text.replace(", ", "\t"),
        lambda text: text.replace(", ", "   "),
        lambda text: "  " + text.replace(", ", " ,   ").replace("\n", " \n  "),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text + "\n\n",
        lambda text: text.replace("\n", "\n\n"),
        lambda text: text + "\u00a0\n",
        lambda text: text.rstrip(),
        lambda text: "\ufeff" + text,
        lambda text: "# a title\n" + text,
        lambda text: text.replace("\n", ".0\n"),
    ],
)
def test_spellings(tmp_path, change):
    graphs = read(write_tu(tmp_path, {part: change(text) for part, text in PARTS.items()}))
    assert_same(graphs, GRAPHS, labels=True)
    assert graphs.targets.tolist() == TARGETS
    assert graphs.ids.tolist() == [1, 2, 3, 4, 5, 6]


@given(seed=st.integers(0, 999))
def test_rows_in_any_order_keep_their_edge_labels(tmp_path_factory, seed):
    expected = random_graphs(seed)
    parts = tu_parts(expected)
    ends = np.random.default_rng(seed).permutation(np.loadtxt(parts["A"].splitlines(), int, delimiter=","))
    parts |= {"A": lines(ends), "edge_labels": lines(ends.prod(axis=1))}
    graphs = read(write_tu(tmp_path_factory.mktemp("tu"), parts))
    assert_same(graphs, expected, labels=True)
    assert np.array_equal(graphs.edge_labels, (graphs.neighbors + 1) * (graphs.arc_owners() + 1))


def test_large_labels_have_the_codes_that_they_have_in_memory(tmp_path):
    labels = [2**32, -(2**40), 7, 2**33]
    graphs = read(write_tu(tmp_path, SMALL | {"node_labels": lines(labels)}))
    assert np.array_equal(graphs.labels, label_codes(np.array(labels), str))


def test_interleaved_graphs(tmp_path):
    parts = {
        "A": "1, 3\n2, 5\n5, 4\n",
        "graph_indicator": "2\n1\n2\n1\n1\n",
        "node_labels": "1\n2\n3\n4\n5\n",
    }
    graphs = read(write_tu(tmp_path, parts))
    assert graphs.labels.tolist() == [2, 4, 5, 1, 3]
    assert graphs.degrees.tolist() == [1, 1, 2, 1, 1]
    assert graphs.targets is None


def test_zip_and_folder_layouts(tmp_path):
    with zipfile.ZipFile(archive := tmp_path / "Renamed.ZIP", "w") as file:
        for part, text in PARTS.items():
            file.writestr(f"SET//SET_{part}.txt", text)
            file.writestr(f"__MACOSX/SET/._SET_{part}.txt", b"\0\5\x16")
    write_tu(tmp_path / "pyg" / "raw", PARTS)
    write(tmp_path / "pyg" / "processed" / "data.pt", b"\x80")
    for path in (archive, tmp_path / "pyg", tmp_path / "pyg" / "raw"):
        assert_isomorphic(read(path), GRAPHS)
    with pytest.raises(InputError, match="one part of a TU data set"):
        read(tmp_path / "pyg" / "raw" / "SET_A.txt")
    write_tu(tmp_path / "pyg", PARTS, "OTHER")
    with pytest.raises(InputError, match="two TU data sets"):
        read(tmp_path / "pyg")


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ({"graph_labels": "+1\n-1\n"}, np.array([1, -1])),
        ({"graph_labels": "cat\ndog\n"}, np.array(["cat", "dog"])),
        ({"graph_labels": None, "graph_attributes": "3\n4\n"}, np.array([3.0, 4.0])),
        ({"graph_labels": None, "graph_attributes": "\n-0.5\n\n"}, np.array([np.nan, -0.5])),
        ({"graph_labels": None, "graph_attributes": "1.5, 2\n, 4\n"}, np.array([[1.5, 2], [np.nan, 4]])),
    ],
)
def test_targets(tmp_path, parts, expected):
    np.testing.assert_array_equal(read(write_tu(tmp_path, SMALL | parts)).targets, expected, strict=True)


def test_graph_ids_without_nodes_are_left_out_and_counted(tmp_path):
    write_tu(tmp_path, SMALL | {"graph_indicator": "1\n1\n3\n3\n", "graph_labels": "10\n20\n30\n40\n"})
    graphs = read_graphs(tmp_path, ReadOptions(), report := Report())
    assert (graphs.ids.tolist(), graphs.targets.tolist()) == ([1, 3], [10, 30])
    assert report.left_out == ["left out 2 graph ids without nodes"]


def test_signals(tmp_path):
    extra = {
        "node_attributes": " 0.5, 1\n2, 3\n4, 5\n6, 7\n",
        "edge_labels": "4\n5\n",
        "edge_attributes": ".5\n1\n",
    }
    assert read(write_tu(tmp_path, SMALL | extra)).signals == (False, 2)
    with pytest.raises(InputError, match="has no node labels"):
        read(tmp_path, signals="labels")
    write_tu(tmp_path, {"node_labels": "C, 1\nN, 1\nC, 1.0\n7, 8\n"})
    chosen = {name: read(tmp_path, signals=name) for name in ("auto", "attributes", "both", "none")}
    assert [graphs.signals for graphs in chosen.values()] == [(True, 0), (False, 2), (True, 2), (False, 0)]
    assert np.unique(chosen["auto"].labels, return_counts=True)[1].max() == 2
    assert chosen["auto"].edge_labels.tolist() == [4, 4, 5, 5]
    assert chosen["none"].edge_labels is chosen["auto"].weights is None
    assert read(tmp_path, weight="edge_attributes").weights.tolist() == [0.5, 0.5, 1, 1]
    assert read(tmp_path, signals="attributes", attribute_scale=2).attributes[0].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"A": "1, 2\n\n3, 9\n"}, r"SET_A.txt, line 3: .* missing node 9"),
        ({"A": "0, 1\n"}, r"line 1: .* missing node 0"),
        ({"A": "1, 2\n2, 3\n"}, r"line 2: .* another graph"),
        ({"A": "1, 2\n3, 99999999999999999999999\n"}, r"line 2: .* not a whole number"),
        ({"A": "1, 2\n3\n"}, r"line 2: expected 2 values"),
        ({"A": "1, 2\n3, \n"}, r"line 2: '' is not a whole number"),
        ({"A": "source, target\n1, 2\n"}, r"line 1: 'source' is not"),
        ({"A": "1, 2\n".encode("utf-16")}, "not UTF-8"),
        ({"A": None}, "has no part named 'A'"),
        ({"graph_indicator": "0\n0\n1\n1\n"}, "line 1: graph ids start at 1"),
        ({"graph_indicator": ""}, "holds no graphs"),
        ({"graph_indicator": None}, "one part of a TU data set"),
        ({"graph_labels": "1\n"}, "has 1 rows, but there are 2 graphs"),
        ({"graph_labels": "class\n0\n1\n"}, "line 1: 'class' looks like a title"),
        ({"node_labels": "1\n2\n3\n"}, "has 3 rows, but there are 4 nodes"),
        ({"node_labels": "1\n2\n3\n4\n5\n"}, "has 5 rows, but there are 4 nodes"),
        ({"node_labels": "1\n2\nnan\n4\n"}, r"node_labels.txt, line 3: .* NaN"),
        ({"node_attributes": "1\n2\ninf\n4\n"}, r"node_attributes.txt, line 3: .* infinite"),
        ({"edge_labels": "1\n"}, "has 1 rows, but there are .* edge rows"),
        ({"edge_labels": "1\n1\n1\n"}, "has 3 rows, but there are 2 edge rows"),
    ],
)
def test_errors_name_the_place(tmp_path, parts, message):
    with pytest.raises(InputError, match=message):
        read(write_tu(tmp_path, SMALL | parts))


def test_a_spreadsheet_error_is_no_comment(tmp_path):
    (tmp_path / "T_graph_indicator.txt").write_text("1\n1\n1\n")
    (tmp_path / "T_A.txt").write_text("1, 2\n#N/A, 3\n")
    with pytest.raises(jaxwl.InputError, match=r"T_A\.txt, line 2: '#N/A'"):
        jaxwl.read(tmp_path)
