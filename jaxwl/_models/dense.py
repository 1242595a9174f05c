"""What members on dense tensors share: exact arithmetic, the input tensor and the pooling.

States are whole numbers from −UNIT to UNIT and weights whole numbers from −8 to 8, held in float32. Every sum
stays within 2^24, so it is exact in any order and on any device, and every other product is rounded at once.
Isomorphic graphs therefore get the same row bit for bit, though a deep member amplifies any difference.
Gradients pass straight through the rounding.
"""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxwl._core.errors import InputError, check_integer
from jaxwl._device.batch import AnyBatch, Batch
from jaxwl._device.segments import rows_at
from jaxwl._device.tensors import Tensors, map_tensors
from jaxwl._device.tuples import as_batch
from jaxwl._graphs import GraphSet
from jaxwl._graphs.labels import NO_EDGE_LABEL
from jaxwl._models.codes import spread
from jaxwl._models.member import Member, Uniform, matmul

UNIT = 128
MAX_NODES = 1024  # MAX_NODES · UNIT² is 2^24
MAX_WIDTH = 64
EARLY_LAYERS = 4
_WEIGHT_UNIT = 8
_FEATURES_PER_CHANNEL = 8
_LIVE_STATES = 8  # arrays of the size of the state that a layer holds at once


@jax.custom_jvp
def _with_slope_of(smooth: Array, exact: Array) -> Array:
    return exact


_with_slope_of.defjvp(lambda primals, tangents: (_with_slope_of(*primals), tangents[0]))


def whole(values: Array) -> Array:
    return _with_slope_of(values, jnp.round(values))


def wave(values: Array) -> Array:
    """The activation: a triangle wave through 0, with slope ±1 and height UNIT, of the rounded values."""
    shifted = whole(values) + UNIT
    return jnp.abs(shifted - 4 * UNIT * jnp.round(shifted * (0.25 / UNIT))) - UNIT


def mixed(
    weights: Float[Array, "out in"], states: Float[Array, "in ..."], gain: Any
) -> Float[Array, "out ..."]:
    """A linear map of the channels that scales their root mean square by about `gain`."""
    steps = whole(jnp.clip(weights, -1, 1) * _WEIGHT_UNIT)
    sums = matmul(steps, states.reshape(len(states), -1))
    return sums.reshape(-1, *states.shape[1:]) * (gain * ((3 / len(states)) ** 0.5 / _WEIGHT_UNIT))


def row_sums(states: Float[Array, "... n"]) -> Float[Array, "..."]:
    """As a product, which a CPU runs faster than a reduction when rows are short."""
    ones = jnp.ones(states.shape[-1], states.dtype)
    return matmul(states.reshape(-1, len(ones)), ones).reshape(states.shape[:-1])


def size_powers(sizes: Array, exponent: float) -> Array:
    """n^exponent from a table, since a device's own powers may round differently from shape to shape."""
    return rows_at(jnp.asarray(np.arange(MAX_NODES + 1.0).clip(1) ** exponent, jnp.float32), sizes)


def _logarithm(values: Array) -> Array:
    """UNIT · log2, linear between powers of two, read from the bits of positive values."""
    bits = jax.lax.bitcast_convert_type(jax.lax.stop_gradient(values), jnp.int32)
    steps = (bits - 0x3F800000 + 2**22 // UNIT) // (2**23 // UNIT)
    return _with_slope_of(UNIT * jnp.log2(values), steps.astype(jnp.float32))


class Dense(Member):
    """A member whose state has a row of channels for every pair, or triple, of nodes.

    Arrays are (channels, graphs, n, ...), zero where a node is padding. After a layer a perceptron reads
    every node's own entry and its row's sum; a graph's features are the sums of its outputs, over √n.
    """

    width: int = 8

    def __post_init__(self) -> None:
        check_integer("depth", self.depth, minimum=1)
        check_integer("width", self.width, minimum=1, maximum=MAX_WIDTH)
        super().__post_init__()

    @property
    def axes(self) -> int:
        """How many nodes index an entry of the state."""
        return 2

    @property
    def max_nodes(self) -> int:
        return MAX_NODES

    @property
    def channels(self) -> int:
        return self.width

    @property
    def read_layers(self) -> int:
        """The early layers give features that predict well. Later ones only tell graphs apart: the last will do."""
        return min(EARLY_LAYERS + 1, self.depth)

    @nn.nowrap
    def check(self, graphs: GraphSet) -> None:
        graphs.require_unit_weights("a dense model")
        if (large := graphs.sizes > self.max_nodes).any():
            at = int(large.argmax())
            raise InputError(
                f"graph {graphs.graph_ids()[at]}: has {graphs.sizes[at]:,} nodes, above this dense model's limit of "
                f"{self.max_nodes:,}; 'features' and 'certified' take any size"
            )

    @nn.nowrap
    def working_floats(self, batch: Batch) -> int:
        entries = len(batch.sizes) * batch.side**self.axes if batch.side else self.max_nodes**self.axes
        return _LIVE_STATES * self.channels * entries

    @nn.nowrap
    def layer_shapes(self) -> dict[str, tuple[int, ...]]:
        raise NotImplementedError

    @nn.nowrap
    def layer(
        self, weights: dict[str, Array], states: Array, sizes: Array, gain: Array, index: Array
    ) -> Array:
        raise NotImplementedError

    @nn.nowrap
    def lifted(self, pairs: Float[Array, "c graphs n n"], sizes: Array) -> Array:
        """The first state, from the input tensor."""
        return pairs

    @nn.nowrap
    def node_views(self, states: Array, sizes: Array) -> tuple[Array, Array]:
        """Each node's own entry and its scaled row sum, both (channels, graphs, n) and whole."""
        raise NotImplementedError

    @nn.nowrap
    def ranges(self) -> dict[str, Uniform]:
        """A gain above about 1.3 carries a difference in one entry through every later layer."""
        shapes = {name: (self.depth, *shape) for name, shape in self.layer_shapes().items()}
        shapes["read"] = (self.read_layers, _FEATURES_PER_CHANNEL * self.width, 2 * self.channels + 1)
        matrices = {name: Uniform.around_zero(shape, 1) for name, shape in shapes.items()}
        return {**matrices, "gain": Uniform((), 1, 2), "salt": Uniform((), 0, 2**20)}

    def code(self, kind: int, values: Any) -> Float[Array, "c ..."]:
        """A random state for each integer."""
        salts = 1024 * self.weights["salt"].astype(jnp.int32) + 256 * kind + jnp.arange(self.channels)
        return whole(UNIT * spread(jnp.asarray(values)[None], salts.reshape(-1, *[1] * np.ndim(values))))

    def edge_inputs(self, tensors: Tensors) -> Float[Array, "c graphs n n"]:
        edges = tensors.batch.edges
        weights = jnp.asarray(edges.get("weight", jnp.ones(len(tensors.batch.senders), jnp.float32)))
        strengths = whole(weights * (0.875 * UNIT)) * (1 / UNIT) + 0.125  # the faintest edge still shows
        codes = self.code(0, [[[0]]])
        if "label" in edges:
            labels = tensors.at_arcs(edges["label"])
            codes = jnp.where(labels[None] == NO_EDGE_LABEL, codes, 0.75 * (codes + self.code(1, labels)))
        return whole(codes * tensors.at_arcs(strengths)[None])

    def node_inputs(self, tensors: Tensors) -> Float[Array, "c graphs n"]:
        nodes = tensors.batch.nodes
        own = self.code(2, tensors.at_nodes(nodes["label"]) if "label" in nodes else [[0]])
        if "mass" in nodes:
            shares = jnp.maximum(tensors.at_nodes(nodes["mass"]) * tensors.sizes[:, None], 1e-30)
            own = own + whole(self.code(3, [[0]]) * _logarithm(shares)[None] / UNIT)
        if "attributes" in nodes:
            attributes = tensors.at_nodes(nodes["attributes"]).reshape(len(tensors.sizes) * tensors.side, -1)
            signs = jnp.where(attributes < 0, jnp.float32(-1), 1)
            columns = (signs * _logarithm(1 + signs * attributes)).T
            directions = whole(self.code(3, 1 + np.arange(len(columns))) / 16)
            # Integers, since any number of columns must add up exactly.
            exact = matmul(directions.astype(jnp.int32), columns.astype(jnp.int32))
            sketch = _with_slope_of(matmul(directions, columns), exact.astype(jnp.float32))
            own = own + whole(sketch * (len(columns) ** -0.5 / 8)).reshape(self.channels, -1, tensors.side)
        return jnp.where(present(tensors.sizes, tensors.side)[None], own, 0)

    def inputs(self, tensors: Tensors) -> Float[Array, "c graphs n n"]:
        """Random codes of the edges and, on the diagonal, of the nodes with their signals and masses."""
        own = self.node_inputs(tensors)
        return wave(
            self.edge_inputs(tensors) + own[..., None] * jnp.eye(tensors.side, dtype=own.dtype)[None, None]
        )

    def layer_features(self, tensors: Tensors) -> Float[Array, "layers features graphs n"]:
        layers, sizes = {name: self.weights[name] for name in self.layer_shapes()}, tensors.sizes
        gain = self.weights["gain"]

        def step(states: Array, numbered: tuple[Array, dict[str, Array]]) -> tuple[Array, Array]:
            index, weights = numbered
            states = self.layer(weights, states, sizes, gain, index)
            return states, jnp.concatenate(self.node_views(states, sizes))

        first = self.lifted(self.inputs(tensors), sizes)
        views = jax.lax.scan(step, first, (jnp.arange(self.depth), layers))[1]
        views = jnp.concatenate([views[: self.read_layers - 1], views[-1:]])
        bias = jnp.where(present(sizes, views.shape[-1]), jnp.float32(4 * UNIT), 0)
        seen = jnp.concatenate([views, jnp.broadcast_to(bias, (len(views), 1, *bias.shape))], axis=1)
        return wave(jax.vmap(mixed, (0, 0, None))(self.weights["read"], seen, 2))

    def node_states(self, graphs: AnyBatch) -> Float[Array, "nodes _"]:
        batch = as_batch(graphs)
        features = self.layer_features(Tensors.of_packed(batch))[-1] / UNIT
        return features.at[:, batch.graph, batch.ranks()].get(mode="clip").T

    def __call__(self, graphs: AnyBatch) -> Float[Array, "graphs features"]:
        def rows(tensors: Tensors) -> Array:
            sums = row_sums(self.layer_features(tensors)).reshape(-1, len(tensors.sizes)).T
            return sums * (size_powers(tensors.sizes, -0.5) / UNIT)[:, None]

        return map_tensors(rows, as_batch(graphs), self.max_nodes)


def present(sizes: Array, side: int) -> Array:
    return jnp.arange(side)[None] < sizes[:, None]
