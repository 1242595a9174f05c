"""GIN (Xu et al., 2019) and GraphConv (Morris et al., 2019), with PyTorch's default initialisation."""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxwl._core.errors import check_choice
from jaxwl._device.batch import NodeValues, States, Weighting
from jaxwl._models.codes import CODE_WIDTH, unit_inputs
from jaxwl._models.member import Uniform, dense, matmul
from jaxwl._models.mpnn import MPNN

AGGREGATIONS = ("normalized", "sum", "mean")


def _linear(name: str, fan_in: int, fan_out: int, *, bias: bool = True) -> dict[str, Uniform]:
    shapes = {name: (fan_in, fan_out)} | ({f"{name}_bias": (fan_out,)} if bias else {})
    return {key: Uniform.around_zero(shape, fan_in**-0.5) for key, shape in shapes.items()}


def _norm(weight: Any) -> Any:
    """The spectral norm of a matrix, or the length of a vector."""
    traced = isinstance(weight, jax.core.Tracer)
    return jnp.linalg.norm(weight, 2) if traced else float(np.linalg.norm(np.asarray(weight, np.float64), 2))


class Classic(MPNN):
    """`aggregation` is "normalized" (sum / n, mean pooling), "sum" (sum pooling) or "mean" (mean pooling)."""

    aggregation: str = "normalized"

    def __post_init__(self) -> None:
        check_choice("aggregation", self.aggregation, AGGREGATIONS)
        super().__post_init__()

    @property
    def weighting(self) -> Weighting:
        return "mass" if self.aggregation == "normalized" else "count"

    @nn.nowrap
    def fan_in(self, index: int) -> int:
        return CODE_WIDTH if index == 1 else self.width

    def initial(self, nodes: NodeValues) -> Array:
        return unit_inputs(nodes)

    def aggregated(self, summed: Array, degrees: Array) -> Array:
        return summed / jnp.where(degrees > 0, degrees, 1) if self.aggregation == "mean" else summed

    def finish(self, means: Array, sizes: Array) -> Array:
        return means * sizes if self.aggregation == "sum" else means

    @nn.nowrap
    def layer_bounds(self, weights: Mapping[str, np.ndarray], index: int) -> tuple[float, float, float]:
        """a, b, c with ‖layer(own, summed)‖ ≤ a‖own‖ + b‖summed‖ + c; a and b bound its slopes too."""
        raise NotImplementedError

    @nn.nowrap
    def lemma3_constant(self, weights: Mapping[str, Any], members: int) -> Any:
        """C with ‖row(G) − row(H)‖ ≤ C·δW(G, H) under normalized aggregation, for all members' weights."""
        squares = 0.0
        for member in range(members):
            largest, slope = 1.0, 2.0  # of `unit_inputs`
            for index in range(1, self.depth + 1):
                own, summed, offset = self.layer_bounds(
                    {name: x[member] for name, x in weights.items()}, index
                )
                largest, slope = (own + summed) * largest + offset, own * slope + summed * (largest + slope)
            squares += slope**2
        return squares**0.5


class GIN(Classic):
    """h_t(u) = relu(outer·relu(inner·(h_{t−1}(u) + aggregate of h_{t−1}))), with biases."""

    @nn.nowrap
    def ranges(self) -> dict[str, Uniform]:
        ranges: dict[str, Uniform] = {}
        for index in range(1, self.depth + 1):
            ranges |= _linear(f"inner{index}", self.fan_in(index), self.width)
            ranges |= _linear(f"outer{index}", self.width, self.width)
        return ranges

    def outgoing(self, index: int, states: Array, edge_labels: bool) -> States:
        return (matmul(states, self.weights[f"inner{index}"]),)

    def layer(self, index: int, own: Array, summed: Array, degrees: Array, edge_labels: bool) -> Array:
        hidden = nn.relu(own + self.aggregated(summed, degrees) + self.weights[f"inner{index}_bias"][None])
        return nn.relu(dense(self.weights, f"outer{index}", hidden))

    @nn.nowrap
    def layer_bounds(self, weights: Mapping[str, np.ndarray], index: int) -> tuple[float, float, float]:
        outer = _norm(weights[f"outer{index}"])
        slope = outer * _norm(weights[f"inner{index}"])
        return (
            slope,
            slope,
            outer * _norm(weights[f"inner{index}_bias"]) + _norm(weights[f"outer{index}_bias"]),
        )


class GraphConv(Classic):
    """h_t(u) = relu(own·h_{t−1}(u) + neighbors·aggregate of h_{t−1} + bias)."""

    @nn.nowrap
    def ranges(self) -> dict[str, Uniform]:
        ranges: dict[str, Uniform] = {}
        for index in range(1, self.depth + 1):
            ranges |= _linear(f"own{index}", self.fan_in(index), self.width, bias=False)
            ranges |= _linear(f"neighbors{index}", self.fan_in(index), self.width)
        return ranges

    def layer(self, index: int, own: Array, summed: Array, degrees: Array, edge_labels: bool) -> Array:
        gathered = dense(self.weights, f"neighbors{index}", self.aggregated(summed, degrees))
        return nn.relu(dense(self.weights, f"own{index}", own) + gathered)

    @nn.nowrap
    def layer_bounds(self, weights: Mapping[str, np.ndarray], index: int) -> tuple[float, float, float]:
        own, neighbors = _norm(weights[f"own{index}"]), _norm(weights[f"neighbors{index}"])
        return own, neighbors, _norm(weights[f"neighbors{index}_bias"])
