import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxwl import InputError
from tests.files import assert_isomorphic, lines, random_graphs, read, write

PAW = nx.Graph([(0, 1), (1, 2), (2, 0), (2, 3), (3, 4)])
TEXT = lines(PAW.edges)


def renamed(*names):
    return lines((names[u], names[v]) for u, v in PAW.edges)


@pytest.mark.parametrize(
    "text",
    [
        *(
            TEXT.replace(",", separator)
            for separator in (",", ", ", " ", "   ", "\t", "\t\t", " \t", ";", "|")
        ),
        "0 1\n1\t2\n2 0\n2\t3\n3 4\n",
        "source,target\n" + TEXT,
        "\ufeffSRC;DST\r\n" + TEXT.replace(",", ";").replace("\n", "\r\n"),
        '"From Node","To Node"\n' + TEXT,
        "protein,partner\n" + TEXT,
        "A small graph\n\nsource,target\n" + TEXT,
        "A small graph,\nsource,target\n" + TEXT,
        "sep=,\nsource,target\n" + TEXT,
        "# one, two; three\n% four\n" + TEXT.replace("\n", "\n\n# more\n") + ",\n",
        TEXT.replace(",", " ").replace("\n", " # an edge\n"),
        "#source,target\n" + TEXT,
        "#0 4\n" + TEXT.replace(",", " ") + "%1 4\n",
        "protein1 protein2 combined_score\n" + TEXT.replace(",", " ").replace("\n", " 900\n"),
        "from,to\n" + renamed("#a", "% b", "c # d", "#", "1999 12"),
        "from to\n" + renamed("#a", "%b", "c#d", "e", "f").replace(",", " "),
        TEXT.replace("\n", ",\n"),
        TEXT.rstrip(),
        TEXT + TEXT + lines((v, u) for u, v in PAW.edges),
        ",source,target\n" + lines((row, *edge) for row, edge in enumerate(PAW.edges)),
        "id,source,target\n" + lines((row, *edge) for row, edge in enumerate(PAW.edges)),
        "source,target,weight\n" + TEXT.replace("\n", ",7\n"),
        TEXT.replace("\n", ",0.5\n"),
        TEXT.replace("\n", ".0\n"),
        TEXT.replace("2\n", "2.000e+00\n"),
        "u,v\n" + renamed(*"abécd").replace("é", "e\u0301", 1),
        "\n".join(nx.generate_edgelist(PAW)),
        renamed(-5, 10**17, 3, 70, 2**40),
        renamed(*(str(10**30 + node) for node in range(5))),
        renamed("1", "01", "001", "1.1", "1.10"),
        renamed(*"abcde"),
        renamed(*"uvwxy"),
        renamed("ann", "bob", "cy", "dee", "é"),
        "from,to\n" + renamed("New York", "Los Angeles", '"Paris, TX"', '"two\nlines"', "Rome"),
        renamed("New York", "Los Angeles", "San Jose", "Oslo", "Rome").replace(",", "\t"),
    ],
)
def test_spellings_of_one_graph(tmp_path, text):
    assert_isomorphic(read(write(tmp_path / "graph.CSV", text)), [PAW])


@given(seed=st.integers(0, 999), shuffled=st.booleans(), prefix=st.sampled_from(["", "g"]))
def test_a_table_of_graphs_in_any_order(tmp_path_factory, seed, shuffled, prefix):
    graphs = {f"{prefix}{90 - 7 * at}": nx.Graph(x.edges) for at, x in enumerate(random_graphs(seed)[:-1])}
    rows = [(name, u, v, len(graph)) for name, graph in graphs.items() for u, v in graph.edges]
    rows = np.random.default_rng(seed).permutation(rows) if shuffled else rows
    path = write(
        tmp_path_factory.mktemp("edges") / "all.tsv.gz", "Graph ID\tu\tv\tsize\n" + lines(rows, "\t")
    )
    found = read(path, target="size")
    names = list(dict.fromkeys(row[0] for row in rows))
    assert list(map(str, found.ids)) == names
    assert_isomorphic(found, [graphs[name] for name in names])
    assert np.array_equal(found.targets, found.sizes)


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("", {"columns": ["graph", "source", "target"]}),
        ("", {"id_column": "1"}),
        ("", {"id_column": "graph"}),
        ("film,source,target\n", {"id_column": "Film"}),
        ("film,actor,partner\n", {"id_column": "film"}),
        ("film,actor,partner\n", {"columns": ["graph", "source", "target"]}),
    ],
)
def test_options_settle_what_the_file_leaves_open(tmp_path, header, options):
    path = write(tmp_path / "all.csv", header + "7,0,1\n7,1,2\n8,0,1\n")
    assert read(path, **options).sizes.tolist() == [3, 2]
    with pytest.raises(InputError, match="--columns"):
        read(path)


@pytest.mark.parametrize(
    "text",
    [
        "0 1 0.25\n1 2 1\n",
        "source;Weight;target\n0;.25;1\n1;1;2\n",
        "0 1 {'weight': np.float64(0.25), 'day': date(2020, 1, 1)}\n1 2 {'weight': 1}\n",
    ],
)
def test_weights_are_used_unless_ignored(tmp_path, text):
    path = write(tmp_path / "graph.edges", text)
    assert read(path, weight=False).weights is None
    assert read(path, weight_scale=2).weights.max() == 2
    assert read(path).weights.tolist() == [0.25, 0.25, 1, 1]
    assert read(path, weight="weight").weights.tolist() == [0.25, 0.25, 1, 1]


def test_numbered_nodes_ascend_and_named_ones_keep_the_files_order(tmp_path):
    assert read(write(tmp_path / "g.csv", "9,4\n9,-1\n4,6\n9,6\n")).degrees.tolist() == [1, 2, 2, 3]
    assert read(write(tmp_path / "g.csv", "z,m\nz,a\nm,q\nz,q\n")).degrees.tolist() == [3, 2, 1, 2]


def test_edge_labels(tmp_path):
    graphs = read(write(tmp_path / "g.csv", "u,v,bond\n0,1,2\n1,2,single\n2,3,2.0\n"), edge_label="bond")
    assert (graphs.edge_labels == 2).tolist() == [True, True, False, False, True, True]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "holds no graphs"),
        ("\u00a0\n", {}, "holds no graphs"),
        ("source,target\n", {}, "holds no graphs"),
        (TEXT + "7\n", {}, "line 6: expected 2 values"),
        (TEXT + "7,\n", {}, "line 6: '' is not one node id"),
        (TEXT + "7,8,9\n", {}, "line 6: expected 2 values"),
        (TEXT + '"7,8\n', {}, "line 6: a quote is misplaced"),
        (TEXT + "#N/A,5\n", {}, "line 6: '#N/A' is not one node id"),
        ("ann bo\n#tag ann\nann cy\n", {}, "line 2: may be no comment"),
        (TEXT + "4,5 # an edge\n", {}, "line 6: '5 # an edge' is not one node id"),
        ("graph,u,v\n1,0,1\nNaN,1,2\n", {}, "line 3: the graph id is blank"),
        (TEXT + "Total,5\n", {}, "line 6: 'Total' is text"),
        ("u,v\n" + TEXT + "u,v\n" + TEXT, {}, "line 7: repeats the header"),
        ("from,to\na,b\nfrom,to\nb,c\n", {}, "line 3: .*header"),
        ("Graph 1\n" + TEXT.replace(",", " "), {}, "line 1: 'Graph' is text"),
        ("The paw graph\n" + TEXT.replace(",", " "), {}, "line 1: .* start a title with #"),
        ("5,5\n" + TEXT, {}, "line 1: .* counts of nodes and edges"),
        ("person,friend\nann,bob\nbob,cyd\n", {}, "line 1: .* an edge or a header"),
        ("compound,y\nCCO,1\nc1ccccc1,0\n", {}, "column 1 looks like SMILES"),
        ("a,0.5\nb,0.7\n", {}, "column 2 holds fractions"),
        ("0 1 0,5\n1 2 0,5\n", {}, "separated in two ways"),
        ("0,1,1\n1,2,1\n1,3,0\n", {}, "3 columns and no header"),
        ("%%MatrixMarket matrix\n3 3 1\n1 2 0.5\n", {"format": "edges"}, "--input-format mtx"),
        ("u;v;w\n0;1;0,5\n", {"weight": "w"}, "line 2: the weight '0,5' is not a plain number"),
        ("u,v,weight\n0,1,3.5\n", {}, r"line 2: .* outside \[0, 1\]"),
        ("u,v,w\n0,1,1\n0,1,.5\n", {"weight": "w"}, "line 3: .* conflicting weights"),
        ("u,v,w\n0,1,1\n", {"weight": "cost"}, "has no column 'cost'"),
        ("graph,u,v,y\n1,0,1,a\n1,1,2,b\n", {"target": "y"}, "line 3: .* another target on line 2"),
        ("graph,u,v\n1,0,1\n,1,2\n", {}, "line 3: the graph id is blank"),
    ],
)
def test_doubtful_files_get_a_message(tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path / "graph.txt", text), **options)
