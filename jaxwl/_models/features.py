"""The member designed for prediction. Each draws its own character, so an ensemble suits many kinds of data."""

import math
from typing import ClassVar

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array

from jaxwl._device.batch import NodeValues, States, Weighting
from jaxwl._graphs.labels import NO_EDGE_LABEL
from jaxwl._models.codes import CODE_WIDTH, sign_codes, spread
from jaxwl._models.member import Uniform, dense, matmul
from jaxwl._models.mpnn import MPNN

_SHARPNESS = 4  # of the thresholds: steep enough to count, and continuous, so that rounding cannot flip one


def _log_uniform(low: float, high: float) -> Uniform:
    return Uniform((), math.log(low), math.log(high))


class Features(MPNN):
    """A network of waves whose layers each count the nodes above random thresholds.

    A low gain measures smooth similarity, and a high one tells trees apart like a Weisfeiler-Leman hash.
    """

    width: int = 32
    default_members: ClassVar[int] = 56
    stable_depth: ClassVar[int | None] = (
        5  # on a dense graph rounding has then grown to 1e-3, and sixfold a layer
    )
    reads_edge_labels: ClassVar[bool] = True

    @property
    def weighting(self) -> Weighting:
        return "count"

    @property
    def pooled_layers(self) -> range:
        return range(self.depth + 1)

    @nn.nowrap
    def shown_width(self, index: int) -> int:
        """The first layers have few distinct states, so few channels describe them."""
        return self.width if index >= min(2, self.depth) else max(self.width >> (3 - index), 1)

    @property
    def row_width(self) -> int:
        return sum(map(self.shown_width, self.pooled_layers))

    @nn.nowrap
    def ranges(self) -> dict[str, Uniform]:
        def unit_variance(fan_in: int) -> Uniform:
            return Uniform.around_zero((fan_in, self.width), (3 / fan_in) ** 0.5)

        ranges = {
            "log_gain": _log_uniform(0.3, 2),
            "log_saturation": _log_uniform(0.5, 16),  # the degree at which a sum turns into a scaled mean
            "size_power": Uniform((), 0, 1),  # 0 pools counts and 1 pools shares
            "count_power": Uniform((), 0.05, 0.7),
            "attribute_depth": Uniform((), 0, 1),
            "log_attribute_gain": _log_uniform(0.25, 8),
            "labels": unit_variance(CODE_WIDTH),
            "salt": Uniform((), 0, 2**16),
        }
        for index in range(self.depth + 1):
            ranges[f"phase{index}"] = Uniform.around_zero((self.width,), 0.5)
            ranges[f"threshold{index}"] = Uniform((self.shown_width(index),), 0.4, 0.97)
            if index:
                ranges |= {f"{name}{index}": unit_variance(self.width) for name in ("own", "neighbors")}
                ranges[f"degree{index}"] = Uniform.around_zero((1, self.width), 0.85)
        return ranges

    def activate(self, index: int, inputs: Array) -> Array:
        """A sine wave drawn with parabolas, which a CPU computes eight at a time."""
        turns = jnp.exp(self.weights["log_gain"]) / math.tau * inputs + self.weights[f"phase{index}"][None]
        turns -= jnp.round(turns)
        return 8 * turns * (1 - 2 * jnp.abs(turns))

    def attribute_inputs(self, attributes: Array) -> Array:
        # Linear below the member's own unit and logarithmic above it, where scale only shifts a phase.
        unit = jnp.exp2(3 - 33 * self.weights["attribute_depth"] ** 2)
        signs = jnp.where(attributes < 0, jnp.float32(-1), 1)
        magnitudes = signs * jnp.log(1 + jnp.minimum(signs * attributes, 1e27) / unit)
        # A channel reads few columns, so that a wild column cannot drown a quiet one.
        count = attributes.shape[1]
        cells, salt = jnp.arange(count * self.width).reshape(count, -1), self.weights["salt"]
        read = jnp.abs(spread(cells, salt)) <= count**-0.75
        mixing = jnp.where(read, spread(cells, salt + 2**16), 0) * (3**0.5 * count**-0.125)
        return jnp.exp(self.weights["log_attribute_gain"]) * matmul(magnitudes, mixing)

    def signal_inputs(self, nodes: NodeValues) -> Array:
        weights = self.weights
        inputs = jnp.zeros((1, self.width), jnp.float32)
        if "label" in nodes:
            inputs += matmul(sign_codes(jnp.asarray(nodes["label"]), CODE_WIDTH), weights["labels"])
        if "attributes" in nodes:
            inputs += self.attribute_inputs(jnp.asarray(nodes["attributes"]))
        return inputs

    def initial(self, nodes: NodeValues) -> Array:
        return self.activate(0, self.signal_inputs(nodes))

    def outgoing(self, index: int, states: Array, edge_labels: bool) -> States:
        sent = states if edge_labels else dense(self.weights, f"neighbors{index}", states)
        return dense(self.weights, f"own{index}", states), sent

    def message(self, states: Array, edge_labels: Array | None) -> Array:
        if edge_labels is None:
            return states
        # A label flips some of the odd channels; the even ones carry the neighbour whatever the edge.
        flips = (jnp.arange(self.width)[None] % 2 == 1) & (edge_labels != NO_EDGE_LABEL)[:, None]
        return states * jnp.where(flips, sign_codes(edge_labels, self.width), 1)

    def layer(self, index: int, own: Array, summed: Array, degrees: Array, edge_labels: bool) -> Array:
        saturation = jnp.exp(self.weights["log_saturation"])
        volume = jnp.log1p(degrees / saturation) / jnp.log1p(1 / saturation)
        gathered = summed * (volume / jnp.where(degrees > 0, degrees, 1))
        if edge_labels:  # their flips do not commute with this map, so it comes after the sum
            gathered = dense(self.weights, f"neighbors{index}", gathered)
        return self.activate(index, own + gathered + volume * self.weights[f"degree{index}"])

    def shown(self, index: int, states: Array) -> Array:
        threshold = self.weights[f"threshold{index}"][None]
        return jnp.clip((states[:, : threshold.size] - threshold) * (_SHARPNESS / (1 - threshold)), 0, 1)

    def finish(self, means: Array, sizes: Array) -> Array:
        """Counts, evened out towards those of a 20-node graph, and then compressed by a power."""
        counts = means * (20 * (jnp.maximum(sizes, 1) / 20) ** (1 - self.weights["size_power"]))
        power = self.weights["count_power"]
        return (jnp.exp(power * jnp.log(1 + counts)) - 1) / power
