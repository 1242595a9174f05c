"""Graph files written without jaxwl, and the comparison of what it reads with NetworkX."""

import gzip

import networkx as nx
import numpy as np

from jaxwl._readers import ReadOptions, read_graphs


def read(path, **options):
    return read_graphs(path, ReadOptions(**options))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = text if isinstance(text, bytes) else text.encode()
    path.write_bytes(gzip.compress(content) if path.suffix.lower() == ".gz" else content)
    return path


def lines(rows, separator=","):
    return "".join(separator.join(map(str, np.atleast_1d(row))) + "\n" for row in rows)


def random_graphs(seed, count=6, largest=9):
    """Graphs with node labels, isolated nodes and self-loops. The last has no edges."""
    rng = np.random.default_rng(seed)
    graphs = []
    for position in range(count):
        size = int(rng.integers(1, largest + 1))
        graph = nx.empty_graph(size)
        graph.add_edges_from(rng.integers(size, size=(2 * size * (position < count - 1), 2)).tolist())
        nx.set_node_attributes(graph, dict(enumerate(rng.integers(3, size=size).tolist())), "label")
        graphs.append(graph)
    return graphs


def to_networkx(graphs):
    found = []
    for position in range(len(graphs)):
        one = graphs.slice(position, position + 1)
        found.append(nx.from_numpy_array(one.adjacency()))
        if one.labels is not None:
            nx.set_node_attributes(found[-1], dict(enumerate(one.labels.tolist())), "label")
    return found


def assert_same(graphs, expected, labels=False):
    """Equal node for node."""
    assert len(graphs) == len(expected)
    for found, wanted in zip(to_networkx(graphs), expected, strict=True):
        assert np.array_equal(nx.to_numpy_array(found), nx.to_numpy_array(wanted, weight=None))
        if labels:
            assert [x for _, x in found.nodes("label")] == [x for _, x in wanted.nodes("label")]


def assert_isomorphic(graphs, expected):
    assert len(graphs) == len(expected)
    assert all(map(nx.is_isomorphic, to_networkx(graphs), expected))


def tu_parts(graphs):
    """The text of each file of a TU data set, by part."""
    starts = np.cumsum([1, *map(len, graphs)])
    edges = [
        (u + start, v + start) for graph, start in zip(graphs, starts, strict=False) for u, v in graph.edges
    ]
    return {
        "A": lines(edges + [edge[::-1] for edge in edges], ", "),
        "graph_indicator": lines(np.repeat(np.arange(1, len(graphs) + 1), np.diff(starts))),
        "node_labels": lines(label for graph in graphs for _, label in graph.nodes("label", default=0)),
        "graph_labels": lines(position % 2 * 2 - 1 for position in range(len(graphs))),
    }


def write_tu(folder, parts, name="SET"):
    for part, text in parts.items():
        if text is not None:
            write(folder / f"{name}_{part}.txt", text)
    return folder
