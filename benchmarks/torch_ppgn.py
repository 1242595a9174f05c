"""The frozen PPGN in plain PyTorch, with the weights of a jaxwl ensemble, for graphs without signals."""

import numpy as np
import torch

import jaxwl
from jaxwl._graphs import GraphSet
from jaxwl._models.dense import UNIT


def wave(values: torch.Tensor) -> torch.Tensor:
    """In place where it can be, which is the fastest form in eager mode."""
    shifted = values.round_().add_(UNIT)
    return shifted.sub_(shifted.mul(0.25 / UNIT).round_(), alpha=4 * UNIT).abs_().sub_(UNIT)


class TorchPPGN:
    def __init__(self, ensemble: jaxwl.Ensemble, device: str) -> None:
        self.device, self.features = device, ensemble.n_features
        weights = ensemble.weights()
        self.members = []
        for index in range(ensemble.members):
            own = {name: stack[index] for name, stack in weights.items()}
            codes = [ensemble.member.apply({"params": own}, kind, [[[0]]], method="code") for kind in (0, 2)]
            arrays = (*codes, np.round(own["perceptrons"] * 8), np.round(own["read"] * 8))
            self.members.append((own["gain"], *(torch.tensor(np.array(x), device=device) for x in arrays)))

    def member_rows(
        self, adjacency: torch.Tensor, gain, edge_code, node_code, perceptrons, read
    ) -> torch.Tensor:
        count, size, _ = adjacency.shape

        def perceptron(matrix: torch.Tensor, inputs: torch.Tensor, gain: np.float32) -> torch.Tensor:
            scale = float(gain * np.float32((3 / len(inputs)) ** 0.5 / 8))
            return wave((matrix @ inputs.flatten(1)).mul_(scale)).view(-1, *inputs.shape[1:])

        states = wave(edge_code * adjacency + node_code * torch.eye(size, device=self.device))
        bias = torch.full((1, count, size), 4.0 * UNIT, device=self.device)
        sums = []
        for index, block in enumerate(perceptrons):
            left, right, kept = perceptron(block, states, gain).chunk(3)
            states = torch.cat([wave((left @ right).mul_(float(gain) / (2 * UNIT))), kept])
            if index < len(read) - 1 or index == len(perceptrons) - 1:
                seen = torch.cat([states.diagonal(dim1=2, dim2=3), wave(states.sum(3).div_(2)), bias])
                sums.append(perceptron(read[len(sums)], seen, np.float32(2)).sum(2))
        return torch.cat(sums).T * (size**-0.5 / UNIT)

    @torch.inference_mode()
    def embed(self, graphs: GraphSet, entries: int) -> np.ndarray:
        """Graphs of equal size share batches of about `entries` node pairs, so nothing is padded."""
        rows = np.empty((len(graphs), self.features), np.float32)
        for size in np.unique(graphs.sizes).tolist():
            alike, count = np.flatnonzero(graphs.sizes == size), max(entries // size**2, 1)
            for positions in np.split(alike, range(count, len(alike), count)):
                part = graphs.take(positions)
                dense = np.zeros((part.node_count, size), np.float32)
                dense[part.arc_owners(), part.neighbors % size] = 1
                adjacency = torch.from_numpy(dense).view(-1, size, size).to(self.device)
                outputs = [self.member_rows(adjacency, *member) for member in self.members]
                rows[positions] = torch.cat(outputs, 1).cpu().numpy()
        return rows
