"""The certified member: a scalar MPNN whose every step is 1-Lipschitz. docs/certificate.md has the proof."""

import math
from collections.abc import Mapping

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxwl._core.errors import check_integer
from jaxwl._models.codes import hashed, spread
from jaxwl._models.member import Member, Uniform, matmul

PLACES = 5  # floats for each label: a stem, and two ramps on each side of the hub
_LOWEST_KNEE = 0.07  # below it the degree member is nearly exact


def _wrapped(values: Array, period: float) -> Array:
    """The remainder nearest to 0. It is exact, since the period is a power of two."""
    return values - period * jnp.round(values * (1 / period))


def folded_attributes(nodes: Mapping[str, Array]) -> Float[Array, "n d"]:
    """Attributes folded like a paper fan into a small cube, where float32 resolves them however large they are."""
    reach = 2.0 ** math.ceil(math.log2(2 / math.sqrt(nodes["attributes"].shape[1])))
    near = _wrapped(nodes["attributes"], 4 * reach) + _wrapped(nodes["attribute_rest"], 4 * reach)
    return reach - jnp.abs(_wrapped(near - reach, 4 * reach))


class Certified(Member):
    """One member, in pieces that the ensemble maps over its members. `width` is the floats that it pools into."""

    width: int = 85

    def __post_init__(self) -> None:
        check_integer("width", self.width, minimum=PLACES)
        super().__post_init__()

    @nn.nowrap
    def ranges(self) -> dict[str, Uniform]:
        """Any weights in these ranges are sound; `draw` picks tight ones."""
        shares = dict.fromkeys(("knee", "zigzag", "gate", "blend", "own", "hub"), Uniform((), 0, 1))
        return {**shares, "reach": Uniform((), 0, 0.5), "salt": Uniform((), 0, 2**20)}

    @nn.nowrap
    def draw(self, rng: np.random.Generator, members: int) -> dict[str, np.ndarray]:
        """Member 0 is the degree, every twelfth from 1 a zigzag, and the rest are hinges with stratified knees."""
        index = np.arange(members)
        zigzag = index % 12 == 1
        hinge = ~zigzag & (index > 0)
        strata = (np.cumsum(hinge) - 0.5 + rng.uniform(-0.1, 0.1, members)) / max(hinge.sum(), 1)
        # Even steps in the cube root are fine enough for sparse graphs and for dense ones. Rounding keeps
        # a platform's last bit of the power out of the fingerprint.
        knee = (strata + (1 - strata) * _LOWEST_KNEE ** (1 / 3)) ** 3
        knee = np.where(hinge, knee, zigzag * rng.uniform(0.5, 1, members)).round(5)
        hub = np.where(hinge, knee / 2, zigzag * _LOWEST_KNEE / 3)
        weights = {
            "knee": knee,
            "zigzag": zigzag,
            "gate": np.where(zigzag, 0.5, 0.08 * (index % 3 == 1)),
            "blend": np.where(index % 3 == 1, 0.5, 0),
            "own": np.array([0, 0.5, 1, 0, 1, 1])[index % 6],
            "hub": hub,
            "reach": np.where(hinge, hub / 2, hub),
            "salt": rng.integers(2**20, size=members),
        }
        return {name: values.astype(np.float32) for name, values in weights.items()}

    def tone(self, folded: Float[Array, "n d"]) -> Float[Array, " n"]:
        """A value in [0, 1] that moves no faster than the attributes: a triangle wave along a random line."""
        direction = spread(jnp.arange(folded.shape[1]), self.weights["salt"] + 1)
        along = matmul(folded, direction / jnp.linalg.norm(direction))
        return jnp.abs(_wrapped(along + spread(0, self.weights["salt"] + 2), 2.0))

    def message(self, states: Array | None, labels: Array | None, tones: Array | None) -> Float[Array, " n"]:
        """In [0, 1]. Near 1 it collects differences of mass; with slope ±1 it collects the cost of transport."""
        weights = self.weights
        value = jnp.float32(1)
        if states is not None:
            scaled = states * weights["knee"]
            floor = jax.lax.bitcast_convert_type(
                jax.lax.bitcast_convert_type(jax.lax.stop_gradient(scaled), jnp.int32) & 0x7F800000,
                jnp.float32,
            )
            # The distance to the nearest 2^k / knee bends at every scale, so it sees more than a mean.
            zigzag = jnp.minimum(scaled - floor, 2 * floor - scaled) / jnp.maximum(weights["knee"], 0.25)
            value = 1 - jnp.where(weights["zigzag"] > 0.5, zigzag, nn.relu(weights["knee"] - states))
        if tones is not None:
            value = (1 - weights["blend"]) * value + weights["blend"] * tones
        if labels is not None:
            value = value * (1 - weights["gate"] * (spread(labels, weights["salt"] + 3) + 1) / 2)
        return value

    def value(self, states: Float[Array, " n"], tones: Float[Array, " n"]) -> Float[Array, " n"]:
        """The scalar that is pooled, where nodes have attributes."""
        return (1 - self.weights["own"]) * states + self.weights["own"] * tones

    def place(
        self, values: Float[Array, " n"], spares: Int[Array, " n"], has_attributes: bool
    ) -> Float[Array, "n 5"]:
        """Where each node lies on its label's branch of a tree: up a stem, then left or right of the hub.

        The coordinates add up to at most 1/2, so nodes with different labels lie at most 1 apart.
        """
        hub, reach = self.weights["hub"], self.weights["reach"]
        if has_attributes:
            hub, reach = (jnp.where(self.weights["own"] == 1, 0.5, x) for x in (hub, reach))
        axis, step = jnp.arange(PLACES)[None], reach / 2
        side, ramp = 1 - 2 * (axis % 2), (axis - 1) // 2
        ramps = jnp.clip(side * (values - hub)[:, None] - ramp * step, 0, step)
        # A member that reaches nowhere is the label histogram, and spends its ramps on telling labels apart.
        stem = jnp.where(reach > 0, 0, spares)[:, None]
        return jnp.where(axis == stem, 0.5 - reach, ramps)


def label_buckets(labels: Int[Array, " n"], buckets: int) -> tuple[Int[Array, " n"], Int[Array, " n"]]:
    """A bucket and a spare digit below PLACES for each label. Close integers never share a bucket."""
    slots = PLACES * buckets
    slot = (labels % slots + (hashed(labels // slots, 0) % slots).astype(jnp.int32)) % slots
    return slot % buckets, slot // buckets
