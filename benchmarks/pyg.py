"""The peer: the paper's GIN in PyTorch Geometric. Run as a script, it is what `jaxwl embed` replaces."""

import statistics
import sys
import tempfile
import time
import zipfile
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
        linear, relu = torch.nn.Linear, torch.nn.ReLU(inplace=True)
        self.convs = torch.nn.ModuleList(
            NormalizedGINConv(torch.nn.Sequential(linear(fan_in, width), relu, linear(width, width), relu))
            for fan_in in [inputs] + [width] * (depth - 1)
        )

    def forward(self, batch: Data) -> torch.Tensor:
        x, shares = batch.x, (1 / batch.ptr.diff())[batch.batch, None]
        for conv in self.convs:
            x = conv(x, batch.edge_index, shares)
        return global_mean_pool(x, batch.batch, batch.num_graphs)


def read(archive: Path) -> list[Data]:
    """A TU zip through PyG's own reader, with one-hot labels or else a constant."""
    with tempfile.TemporaryDirectory() as root, zipfile.ZipFile(archive) as files:
        files.extractall(root)
        (Path(root) / archive.stem).rename(Path(root) / "raw")
        (Path(root) / archive.stem).mkdir()
        (Path(root) / "raw").rename(Path(root) / archive.stem / "raw")
        return [
            Data(torch.ones(graph.num_nodes, 1) if graph.x is None else graph.x, graph.edge_index)
            for graph in TUDataset(root, archive.stem)
        ]


@torch.inference_mode()
def embed(model: GIN, batches: DataLoader) -> np.ndarray:
    return torch.cat([model(batch.to(DEVICE)) for batch in batches]).cpu().numpy()


def best_seconds(model: GIN, graphs: list[Data], quick: bool) -> tuple[float, int]:
    """The median time to embed `graphs` at the fastest batch size, and that size."""
    model = model.to(DEVICE).eval()

    def seconds(part: list[Data], size: int) -> float:
        start = time.perf_counter()
        embed(model, DataLoader(part, size))
        return time.perf_counter() - start

    # A CPU does best on batches that fit its cache, so a sample of the graphs is enough to choose.
    on_gpu = DEVICE.type == "cuda"
    sample = graphs if on_gpu else graphs[:: max(sum(graph.num_nodes for graph in graphs) // 50_000, 1)]
    sizes = (128, 512, 2048, 8192) if on_gpu else (4, 16, 32, 64, 128, 256)
    best = min(sizes, key=lambda size: min(seconds(sample, size) for _ in range(2)))
    return statistics.median(seconds(graphs, best) for _ in range(1 if quick else 3)), best


if __name__ == "__main__":
    source, output, batch_size = sys.argv[1:]
    graphs = read(Path(source))
    network = GIN(graphs[0].num_features, 512).to(DEVICE).eval()
    np.savez(output, embeddings=embed(network, DataLoader(graphs, int(batch_size))))
