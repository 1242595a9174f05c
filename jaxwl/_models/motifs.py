"""The estimators' default member: `Features`, which also sees the short cycles through each node."""

import math
from typing import ClassVar

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxwl._device.batch import NodeValues
from jaxwl._graphs import GraphSet
from jaxwl._models.features import Features
from jaxwl._models.member import Uniform, matmul

_CYCLE_COLUMNS = 7  # those of `cycle_counts`, whose module is slow to import
# The readout compares rows as they are. The first layers have few channels, yet carry the effects that add up
# node by node, so they are made louder.
_LOUDNESS = {0: 3.0, 1: 1.3}


def _log_cycle_counts(graphs: GraphSet) -> Float[np.ndarray, "nodes 7"]:
    from jaxwl._graphs.cycles import cycle_counts

    return np.log1p(cycle_counts(graphs))


class Motifs(Features):
    """A node starts from its signals and from log(1 + count) of its triangles, 4-cycles and rings of 5 to 8.

    It tells apart graphs that 1-WL cannot, such as a hexagon and two triangles.
    """

    default_members: ClassVar[int] = 40
    structure = staticmethod(_log_cycle_counts)  # type: ignore[assignment]

    @nn.nowrap
    def shown_width(self, index: int) -> int:
        return self.width if index or not self.depth else max(self.width // 4, 1)

    @nn.nowrap
    def ranges(self) -> dict[str, Uniform]:
        ranges = super().ranges()
        for index in self.pooled_layers:  # from nearly half the nodes down to one in twenty
            ranges[f"threshold{index}"] = Uniform((self.shown_width(index),), 0.2, 0.98)
        return ranges | {
            "count_power": Uniform((), 0.05, 0.6),
            "cycles": Uniform.around_zero((_CYCLE_COLUMNS, self.width), 1),
            # Low, so that nodes on slightly different cycles stay alike.
            "log_cycle_gain": Uniform((), math.log(0.05), math.log(0.5)),
        }

    def signal_inputs(self, nodes: NodeValues) -> Array:
        cycles = matmul(jnp.asarray(nodes["structure"]), self.weights["cycles"])
        return super().signal_inputs(nodes) + jnp.exp(self.weights["log_cycle_gain"]) * cycles

    def finish(self, means: Array, sizes: Array) -> Array:
        loudness = [np.full(self.shown_width(index), _LOUDNESS.get(index, 1)) for index in self.pooled_layers]
        return super().finish(means, sizes) * np.concatenate(loudness, dtype=np.float32)[None]
