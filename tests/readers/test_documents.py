import json

import networkx as nx
import pytest

from jaxwl import InputError
from tests.files import assert_same, random_graphs, read, write

WRITERS = {
    "graphml": lambda graph: "\n".join(nx.generate_graphml(graph)),
    "json": lambda graph: json.dumps(nx.node_link_data(graph, edges="edges")),
    "JSON.gz": lambda graph: "\ufeff" + json.dumps(nx.node_link_data(graph, edges="links")),
    "gml": lambda graph: "\n".join(nx.generate_gml(graph)),
}
GRAPHML = '<graphml>{}<graph edgedefault="undirected"><node id="a"/>{}</graph></graphml>'


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_folder_in_natural_order_with_named_values(tmp_path, suffix):
    graphs = random_graphs(1, 12)
    for position, graph in enumerate(graphs):
        copy = nx.Graph(y=position / 2)
        copy.add_nodes_from((node, {"kind": label}) for node, label in graph.nodes("label"))
        copy.add_edges_from(graph.edges, strength=0.5)
        write(tmp_path / f"g{position}.{suffix}", WRITERS[suffix](copy))
    for name in ("README.txt", "notes.txt", ".DS_Store", "plot.png"):
        write(tmp_path / name, "no graph")
    found = read(tmp_path, label="kind", target="y")
    assert_same(found, graphs, labels=True)
    assert found.ids.tolist() == [f"g{position}.{suffix}" for position in range(12)]
    assert found.targets.tolist() == [position / 2 for position in range(12)]
    assert read(tmp_path).labels is read(tmp_path).weights is None
    assert set(read(tmp_path, weight="strength").weights) == {0.5}
    with pytest.raises(InputError, match=r"g0.*node '?0'?: has no value named 'colour'"):
        read(tmp_path, label="colour")


@pytest.mark.parametrize("suffix", WRITERS)
def test_directed_graphs_and_repeated_arcs(tmp_path, suffix):
    path = write(tmp_path / f"g.{suffix}", WRITERS[suffix](nx.MultiDiGraph([(0, 1), (0, 1), (1, 0), (1, 2)])))
    assert_same(read(path, symmetrize=True), [nx.path_graph(3)])
    with pytest.raises(InputError, match="--symmetrize"):
        read(path)


@pytest.mark.parametrize("declaration", ["", "multigraph 0", "multigraph 1"])
def test_gml_without_labels_and_with_repeats(tmp_path, declaration):
    edge = "edge [ source 4 target 9 ]"
    text = f'Creator "graph [ é"\ngraph\n[ {declaration} node [ id 4 ] node [ id 9 ] {edge} {edge} ]'
    assert_same(read(write(tmp_path / "g.gml", text)), [nx.path_graph(2)])


def test_graphml_defaults_and_several_graphs(tmp_path):
    key = '<key id="k" for="node" attr.name="kind" attr.type="int"><default>5</default></key>'
    text = GRAPHML.format(key, '</graph><graph><node id="b"><data key="k">6</data></node>')
    assert read(write(tmp_path / "g.graphml", text), label="kind").labels.tolist() == [5, 6]


def test_json_lists_and_lines(tmp_path):
    graphs = random_graphs(2)
    records = list(map(WRITERS["json"], graphs))
    assert_same(
        read(write(tmp_path / "a.json", f"[{','.join(records)}]"), signals="labels"), graphs, labels=True
    )
    assert_same(read(write(tmp_path / "a.jsonl", "\n\n".join(records))), graphs)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.graphml", GRAPHML.format("", '<edge source="a" target="z"/>'), "missing node 'z'"),
        ("g.graphml", GRAPHML.format("", '<node id="a"/>'), "same id"),
        ("g.graphml", GRAPHML.format("", '<node id="b"><graph><node id="c"/></graph></node>'), "nested"),
        ("g.graphml", "<graphml><graph>", "not valid GraphML .*line 1"),
        ("g.graphml", "<html/>", "holds no graphs"),
        ("g.gml", "graph [ node [ id 1 ] edge [ source 1 target 2 ] ]", "undefined target 2"),
        ("g.gml", "graph [ ]", "has no nodes"),
        ("g.json", '{"nodes": [{"id": 1}], "links": [{"source": 1, "target": 2}]}', "missing node 2"),
        ("g.json", '{"nodes": [{"id": 1}, {"id": 1}], "links": [{"source": 1, "target": 2}]}', "same id"),
        ("g.json", '{"nodes": []}', "'edges' is missing"),
        ("g.json", "[" * 100_000, "not valid JSON"),
        ("g.jsonl", '{"nodes": [{"id": 1}], "links": []}\n{', "line 2: is not valid"),
    ],
    ids=range(12),
)
def test_errors(tmp_path, name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(write(tmp_path / name, text))
