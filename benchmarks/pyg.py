"""The peer: the paper's GIN in PyTorch Geometric. Run as a script, it is what `jaxwl embed` replaces."""

import sys
import tempfile
import timeit
import zipfile
from collections.abc import Iterable
from copy import copy
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.datasets import TUDataset
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GINConv, global_mean_pool

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class NormalizedGINConv(GINConv):
    """GIN whose sum over neighbours is divided by the size of the graph."""

    def forward(self, x: torch.Tensor, edge_index: torch.Tensor, shares: torch.Tensor) -> torch.Tensor:
        return self.nn(torch.addcmul(x, shares, self.propagate(edge_index, x=(x, x), size=None)))


class GIN(torch.nn.Module):
    def __init__(self, inputs: int, width: int, depth: int = 3) -> None:
        super().__init__()
        self.width = width
        linear, relu = torch.nn.Linear, torch.nn.ReLU(inplace=True)
        self.convs = torch.nn.ModuleList(
            NormalizedGINConv(torch.nn.Sequential(linear(fan_in, width), relu, linear(width, width), relu))
            for fan_in in [inputs] + [width] * (depth - 1)
        )

    def forward(self, batch: Data) -> torch.Tensor:
        x, shares = batch.x, (1 / batch.ptr.diff())[batch.batch, None]
        x = torch.ones_like(shares) if x is None else x
        for conv in self.convs:
            x = conv(x, batch.edge_index, shares)
        return global_mean_pool(x, batch.batch, batch.num_graphs)


def read(archive: Path) -> TUDataset:
    """A TU zip through PyG's own reader, with one-hot labels where it has any."""
    with tempfile.TemporaryDirectory() as root, zipfile.ZipFile(archive) as files:
        files.extractall(root)
        (Path(root) / archive.stem).rename(Path(root) / "raw")
        (Path(root) / archive.stem).mkdir()
        (Path(root) / "raw").rename(Path(root) / archive.stem / "raw")
        return TUDataset(root, archive.stem)


def as_list(data_set: TUDataset) -> list[Data]:
    """The graphs, with nothing that would slow collation but the network does not read."""
    return [
        Data(edge_index=graph.edge_index, num_nodes=graph.num_nodes)
        if graph.x is None
        else Data(graph.x, graph.edge_index)
        for graph in data_set
    ]


def network(data_set: TUDataset, width: int) -> GIN:
    return GIN(max(data_set.num_features, 1), width).to(DEVICE).eval()


@torch.inference_mode()
def embed(model: GIN, batches: Iterable[Data], *, fetch: bool = True) -> np.ndarray | torch.Tensor:
    # `to` moves a batch in place, so it gets a shallow copy, and the input stays where it was.
    rows = torch.cat(
        [
            model(batch if batch.edge_index.device.type == DEVICE.type else copy(batch).to(DEVICE))
            for batch in batches
        ]
    )
    if not fetch and DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return rows.cpu().numpy() if fetch else rows


def best_batch_size(model: GIN, graphs: list[Data]) -> int:
    """A CPU does best on batches that fit its cache, so there a sample of the graphs is enough to choose."""
    on_gpu, nodes = DEVICE.type == "cuda", sum(graph.num_nodes for graph in graphs)
    sampled_nodes = 200_000 if model.width <= 64 else 20_000
    sample = graphs if on_gpu else graphs[:: max(nodes // sampled_nodes, 1)]

    def seconds(size: int) -> float:
        batches = list(DataLoader(sample, size))
        return min(
            timeit.repeat(lambda: embed(model, batches), number=1, repeat=3 if model.width <= 64 else 1)
        )

    # A batch larger than the sample would only seem fast.
    sizes = [2**power for power in range(1, 14) if 500 <= 2**power * nodes / len(graphs) <= sampled_nodes / 4]
    return min((128, 512, 2048, 8192) if on_gpu else sizes, key=seconds)


if __name__ == "__main__":
    source, output, batch_size = sys.argv[1:]
    graphs = read(Path(source))
    np.savez(output, embeddings=embed(network(graphs, 64), DataLoader(graphs, int(batch_size))))
