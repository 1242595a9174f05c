"""Molecule-sized graphs in every file format, and one very large graph."""

import csv
import gzip
import json
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from typing import ClassVar

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import scipy.io

# More than a shard holds, so that no shard saves work by meeting a graph twice.
DISTINCT = 20_000


def write_rows(path: Path, tables: Iterable[np.ndarray], header: bytes = b"") -> Path:
    with gzip.open(path, "wb", 1) if path.suffix == ".gz" else open(path, "wb") as file:
        file.write(header)
        for table in tables:
            columns = {str(at): column for at, column in enumerate(table.reshape(len(table), -1).T)}
            pyarrow.csv.write_csv(pa.table(columns), file, pyarrow.csv.WriteOptions(include_header=False))
    return path


def write_large_graph(folder: Path, nodes: int, edges: int) -> Path:
    """A random tree plus random edges, as a shuffled edge list."""
    rng = np.random.default_rng(0)
    tree = np.stack([np.arange(1, nodes), rng.integers(np.arange(1, nodes))], axis=1)
    ends = np.concatenate([tree, rng.integers(nodes, size=(edges - len(tree), 2))])
    return write_rows(folder / "large.csv", [rng.permutation(ends)])


class Molecules:
    """Random trees of 15 to 35 labelled nodes, each with two more edges. A file repeats them to fill its count."""

    WRITERS: ClassVar[dict[str, Callable[[nx.Graph, Path], object]]] = {
        "graphml": nx.write_graphml,
        "gexf": nx.write_gexf,
        "gml": nx.write_gml,
        "net": nx.write_pajek,
        "edges": lambda graph, path: nx.write_edgelist(graph, path, data=False),
        "mtx": lambda graph, path: scipy.io.mmwrite(path, nx.to_scipy_sparse_array(graph)),
        "csv": lambda graph, path: np.savetxt(path, nx.to_numpy_array(graph), "%d", ","),
    }

    def __init__(self, distinct: int = DISTINCT) -> None:
        rng = np.random.default_rng(0)
        self.sizes = rng.integers(15, 36, distinct)
        self.edges = []
        for size in self.sizes:
            children = np.arange(1, size)
            tree = np.stack([np.maximum(children - rng.geometric(0.6, size - 1), 0), children], axis=1)
            starts = rng.choice(size - 5, 2, replace=False)
            self.edges.append(np.concatenate([tree, np.stack([starts, starts + 5], axis=1)]))
        self.ends, self.counts = np.concatenate(self.edges), self.sizes + 1
        self.labels = rng.choice([6, 7, 8, 9, 16], self.sizes.sum(), p=[0.72, 0.1, 0.13, 0.03, 0.02])

    def _repeated(self, count: int, table: Callable[[int], np.ndarray]) -> Iterator[np.ndarray]:
        assert count % len(self.sizes) == 0
        return map(table, range(count // len(self.sizes)))

    def _ids(self, repeat: int, each: np.ndarray) -> np.ndarray:
        return np.repeat(np.arange(1, len(self.sizes) + 1) + repeat * len(self.sizes), each)

    @cached_property
    def _graphs(self) -> list[nx.Graph]:
        return [nx.Graph(edges.tolist()) for edges in self.edges]

    def tu(self, folder: Path, count: int) -> Path:
        ends = self.ends + np.repeat(np.cumsum(self.sizes) - self.sizes, self.counts)[:, None] + 1
        arcs = np.concatenate([ends, ends[:, ::-1]], axis=1).reshape(-1, 2)
        for part, table in {
            "A": lambda repeat: arcs + repeat * len(self.labels),
            "graph_indicator": lambda repeat: self._ids(repeat, self.sizes),
            "node_labels": lambda _: self.labels,
            "graph_labels": lambda _: self.sizes % 2,
        }.items():
            write_rows(folder / f"SET_{part}.txt", self._repeated(count, table))
        return folder

    def ogb(self, folder: Path, count: int) -> Path:
        parts = {
            "edge": self.ends,
            "num-node-list": self.sizes,
            "num-edge-list": self.counts,
            "node-feat": self.labels,
        }
        for part, table in parts.items():
            write_rows(folder / f"{part}.csv.gz", [table] * (count // len(self.sizes)))
        return folder

    def edge_table(self, folder: Path, count: int) -> Path:
        tables = self._repeated(
            count, lambda repeat: np.column_stack([self._ids(repeat, self.counts), self.ends])
        )
        return write_rows(folder / "edges.csv", tables, b"graph,source,target\n")

    def graph6(self, folder: Path, count: int) -> Path:
        def line(size: int, edges: np.ndarray) -> bytes:
            bits = np.zeros((-(-size * (size - 1) // 12), 6), int)
            bits.flat[edges[:, 1] * (edges[:, 1] - 1) // 2 + edges[:, 0]] = 1
            return bytes([size + 63, *(bits @ (32 >> np.arange(6)) + 63).tolist(), 10])

        return _write_lines(folder / "graphs.g6", map(line, self.sizes, self.edges), count)

    def sparse6(self, folder: Path, count: int) -> Path:
        lines = (nx.to_sparse6_bytes(graph, header=False) for graph in self._graphs)
        return _write_lines(folder / "graphs.s6", lines, count)

    def json_lines(self, folder: Path, count: int) -> Path:
        records = (nx.node_link_data(graph, edges="edges") for graph in self._graphs)
        return _write_lines(folder / "graphs.jsonl", (json.dumps(x).encode() + b"\n" for x in records), count)

    def edge_parquet(self, folder: Path, count: int) -> Path:
        return _write_parquet(folder, pyarrow.csv.read_csv(self.edge_table(folder, count)))

    def json_collection(self, folder: Path, count: int) -> Path:
        lists = islice(cycle([edges.tolist() for edges in self.edges]), count)
        (path := folder / "graphs.json").write_text(json.dumps(dict(enumerate(lists))))
        return path

    @cached_property
    def _records(self) -> list[dict[str, object]]:
        labels = np.split(self.labels[:, None], np.cumsum(self.sizes)[:-1])
        arcs = (np.concatenate([edges, edges[:, ::-1]]).T.tolist() for edges in self.edges)
        return [
            {"edge_index": ends, "node_feat": x.tolist(), "y": [len(x) % 2]}
            for ends, x in zip(arcs, labels, strict=True)
        ]

    def record_lines(self, folder: Path, count: int) -> Path:
        return _write_lines(
            folder / "graphs.jsonl", (json.dumps(x).encode() + b"\n" for x in self._records), count
        )

    def record_parquet(self, folder: Path, count: int) -> Path:
        return _write_parquet(
            folder, pa.concat_tables([pa.Table.from_pylist(self._records)] * (count // len(self.sizes)))
        )

    def adjacency_lists(self, folder: Path, count: int) -> Path:
        def text(graph: nx.Graph) -> str:
            rows = (f"0 {len(graph[node])} {' '.join(map(str, graph[node]))}\n" for node in sorted(graph))
            return f"{len(graph)} 0\n" + "".join(rows)

        (path := folder / "graphs.txt").write_text(
            f"{count}\n" + "".join(islice(cycle(map(text, self._graphs)), count))
        )
        return path

    def stack(self, folder: Path, count: int, suffix: str) -> Path:
        """Matrices padded to one size."""
        matrices = np.zeros((len(self.sizes), *[self.sizes.max()] * 2), np.uint8)
        matrices[np.repeat(np.arange(len(self.sizes)), self.counts), *self.ends.T] = 1
        matrices = np.tile(matrices | matrices.swapaxes(1, 2), (count // len(self.sizes), 1, 1))
        path = folder / f"graphs.{suffix}"
        if suffix == "mat":
            scipy.io.savemat(path, {"A": matrices.T})
        else:
            (np.save if suffix == "npy" else np.savez_compressed)(path, matrices)
        return path

    def folder(self, folder: Path, count: int, suffix: str) -> Path:
        for position, graph in enumerate(self._graphs[:count]):
            self.WRITERS[suffix](graph, folder / f"{position}.{suffix}")
        return folder


def write_smiles(esol: Path, folder: Path, count: int) -> Path:
    """Mixtures of two ESOL molecules, which are distinct and about as large as the other graphs."""
    with open(esol, newline="") as file:
        molecules = [row["smiles"].strip() for row in csv.DictReader(file)]
    pairs = np.random.default_rng(0).choice(molecules, (count, 2))
    return _write_lines(folder / "molecules.smi", (f"{a}.{b}\n".encode() for a, b in pairs), count)


def write_smiles_parquet(esol: Path, folder: Path, count: int) -> Path:
    return _write_parquet(folder, pa.table({"smiles": write_smiles(esol, folder, count).read_text().split()}))


def write_sdf(esol: Path, folder: Path, count: int) -> Path:
    from rdkit import Chem

    molecules = map(Chem.MolFromSmiles, write_smiles(esol, folder, 500).read_text().split())
    return _write_lines(
        folder / "molecules.sdf", (f"{Chem.MolToMolBlock(x)}$$$$\n".encode() for x in molecules), count
    )


def _write_parquet(folder: Path, table: pa.Table) -> Path:
    pyarrow.parquet.write_table(table, path := folder / "table.parquet")
    return path


def _write_lines(path: Path, lines: Iterable[bytes], count: int) -> Path:
    path.write_bytes(b"".join(islice(cycle(lines), count)))
    return path
