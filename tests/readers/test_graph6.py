import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxwl import InputError
from tests.files import assert_same, random_graphs, read, write


@given(seed=st.integers(0, 999), largest=st.sampled_from([2, 4, 9, 17, 70]), header=st.booleans())
def test_mixed_lines_match_networkx(tmp_path_factory, seed, largest, header):
    graphs, text = random_graphs(seed, 8, largest), b""
    for position, graph in enumerate(graphs):
        if (seed >> position) % 2:
            text += nx.to_sparse6_bytes(graph, header=header)
        else:
            graph.remove_edges_from(nx.selfloop_edges(graph))
            text += nx.to_graph6_bytes(graph, header=header)
    assert_same(read(write(tmp_path_factory.mktemp("g6") / "graphs.G6.GZ", text)), graphs)


def test_every_small_sparse6_padding(tmp_path):
    graphs = nx.graph_atlas_g()[1:60] + [
        nx.disjoint_union(nx.path_graph(n - 1), nx.empty_graph(1)) for n in (8, 16)
    ]
    assert_same(read(write(tmp_path / "all.s6", b"".join(map(nx.to_sparse6_bytes, graphs)))), graphs)


def test_the_examples_of_the_specification(tmp_path):
    first, second = nx.empty_graph(5), nx.empty_graph(7)
    first.add_edges_from([(0, 2), (0, 4), (1, 3), (3, 4)])
    second.add_edges_from([(0, 1), (0, 2), (1, 2), (5, 6)])
    text = "\ufeff# two graphs\r\n>>graph6<<\r\n DQc \r\n\r\n:Fa@x^"
    assert_same(read(write(tmp_path / "spec.graph6", text)), [first, second])


def test_the_longest_size_prefix(tmp_path):
    graph = nx.empty_graph(260_000)
    graph.add_edge(5, 259_999)
    graphs = read(write(tmp_path / "large.s6", nx.to_sparse6_bytes(graph)))
    assert (graphs.node_count, graphs.neighbors.tolist()) == (260_000, [259_999, 5])


def test_brec(data):
    graphs = read(data / "expressivity" / "brec.g6")
    assert (len(graphs), (graphs.sizes > 62).sum()) == (800, 168)
    assert graphs.arc_counts.mean() / 2 == pytest.approx(143.44, abs=0.005)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("DQ", "cut short"),
        ("DQcc", "cut short"),
        ("~", "cut short"),
        (":", "cut short|has no nodes"),
        ("?", "has no nodes"),
        ("Bx", "padding bits"),
        ("my graphs", "not graph6"),
        ("&DI?AO?", "digraph6"),
        (":D~~~", "missing node"),
        ("~~A?????", "more than the limit"),
        (":~~?E????", "the limit is 10,000,000 nodes"),
    ],
)
def test_errors_name_the_line(tmp_path, line, message):
    with pytest.raises(InputError, match=f"line 3: .*({message})"):
        read(write(tmp_path / "bad.g6", f"Bw\n\n{line}\nBw\n"))


@pytest.mark.parametrize("options", [{"signals": "labels"}, {"weight": "w"}, {"target": "y"}])
def test_asking_for_values_is_refused(tmp_path, options):
    with pytest.raises(InputError, match="has no"):
        read(write(tmp_path / "one.g6", "Bw\n"), **options)
