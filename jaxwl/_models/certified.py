"""The certified member: a scalar MPNN whose every step is 1-Lipschitz. docs/certificate.md has the proof."""

import math
from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxwl._core.errors import check_integer
from jaxwl._device.batch import AnyBatch, Batch, NodeValues
from jaxwl._device.segments import (
    FIXED_POINT_BITS,
    exact_sums,
    picked,
    reciprocal,
    rows_at,
    running_sums,
    segment_sums,
    unit_sums,
)
from jaxwl._device.sorting import descending_order, sort_descending
from jaxwl._device.tuples import as_batch
from jaxwl._graphs import Signals
from jaxwl._models.codes import hashed, spread
from jaxwl._models.member import UNIT_ROUNDOFF, CertifiedMember, Uniform, matmul

PLACES = 5  # floats for each label: a stem, and two ramps on each side of the hub
_LOWEST_KNEE = 0.07  # below it the degree member is nearly exact
_LEAST_ZIGZAG_KNEE = 0.25  # keeps a zigzag's height below 1
_ZIGZAG_PERIOD = 12  # one member in so many bends at every scale; hinges are tighter for most pairs
_NEIGHBOUR_PERIOD = 3  # one member in so many lets its neighbours' signals into its messages
_HINGE_GATE = 0.08  # enough to see which labels are neighbours, at little cost in tightness
_OWN_SHARES = (
    0,
    0.5,
    1,
    0,
    1,
    1,
)  # of a node's attributes in its value: structure alone, a mix, or them alone
_LONGEST_RAMP = 0.25
_EXPONENT_BITS = 0x7F800000  # of a float32

# The charges for rounding, in units of UNIT_ROUNDOFF. "Rounding" in docs/certificate.md derives them.
_LAYER_CHARGE, _POOLING_CHARGE, _MASS_POOLING_CHARGE, _ATTRIBUTE_CHARGE = 24, 20, 80, 16
_EXTRA_ATTRIBUTES, _POOLING_SUMS = 8, 6


class Certified(CertifiedMember):
    """z_{t+1}(u) = Σ_x α_u(x)·message(z_t(x)), pooled into `width` floats that keep the distribution of z."""

    width: int = 85
    default_members: ClassVar[int] = 12
    stamped: ClassVar[bool] = False  # stored rows have no place for a stamp

    def __post_init__(self) -> None:
        check_integer("width", self.width, minimum=PLACES)
        super().__post_init__()

    @nn.nowrap
    def ranges(self) -> dict[str, Uniform]:
        """Any weights in these ranges are sound; `draw` picks tight ones."""
        shares = dict.fromkeys(("knee", "zigzag", "gate", "blend", "own", "hub"), Uniform((), 0, 1))
        return {**shares, "reach": Uniform((), 0, 0.5), "salt": Uniform((), 0, 2**20)}

    @nn.nowrap
    def batch_factor(self, signals: Signals) -> int:
        return 2 if signals.labels else 1  # pooling by label needs no sort

    @nn.nowrap
    def draw(self, rng: np.random.Generator, members: int) -> dict[str, np.ndarray]:
        """Member 0 is the degree, a few are zigzags, and the rest are hinges with stratified knees."""
        index = np.arange(members)
        zigzag, reads_neighbours = index % _ZIGZAG_PERIOD == 1, index % _NEIGHBOUR_PERIOD == 1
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
            "gate": np.where(zigzag, 0.5, _HINGE_GATE * reads_neighbours),
            "blend": 0.5 * reads_neighbours,
            "own": np.resize(_OWN_SHARES, members),
            "hub": hub,
            "reach": np.where(hinge, hub / 2, hub),
            "salt": rng.integers(2**20, size=members),
        }
        return {name: values.astype(np.float32) for name, values in weights.items()}

    def __call__(self, graphs: AnyBatch) -> Float[Array, "graphs width"]:
        batch = as_batch(graphs)
        values = self.node_states(batch)[:, 0]
        if "label" in batch.nodes:
            return self._pool_by_label(batch, values)
        return _quantile_means(batch, values, self.width) * (1 / self.width)

    def node_states(self, graphs: AnyBatch) -> Float[Array, "nodes 1"]:
        batch, own = as_batch(graphs), self.weights["own"]
        labels = batch.nodes.get("label")
        tones = self._tone(batch.nodes) if "attributes" in batch.nodes else None
        states = None
        for _ in range(self.depth):
            states = _aggregate(batch, self._message(states, labels, tones))
        states = jnp.zeros(batch.node_count, jnp.float32) if states is None else states
        return (states if tones is None else (1 - own) * states + own * tones)[:, None]

    def _tone(self, nodes: NodeValues) -> Float[Array, " n"]:
        """A value in [0, 1] that moves no faster than the attributes: a triangle wave along a random line."""
        folded = folded_attributes(nodes)
        direction = spread(jnp.arange(folded.shape[1]), self.weights["salt"] + 1)
        along = matmul(folded, unit_vector(direction))
        return jnp.abs(wrapped(along + spread(0, self.weights["salt"] + 2), 2.0))

    def _message(self, states: Array | None, labels: Array | np.ndarray | None, tones: Array | None) -> Array:
        """In [0, 1]. Near 1 it collects differences of mass; with slope ±1 it collects the cost of transport."""
        weights, value = self.weights, jnp.float32(1)
        if states is not None:
            scaled = states * weights["knee"]
            bits = jax.lax.bitcast_convert_type(jax.lax.stop_gradient(scaled), jnp.int32)
            floor = jax.lax.bitcast_convert_type(bits & _EXPONENT_BITS, jnp.float32)
            # The distance to the nearest 2^k / knee bends at every scale, so it sees more than a mean.
            zigzag = jnp.minimum(scaled - floor, 2 * floor - scaled)
            zigzag *= reciprocal(jnp.maximum(weights["knee"], _LEAST_ZIGZAG_KNEE))
            value = 1 - jnp.where(weights["zigzag"] > 0.5, zigzag, nn.relu(weights["knee"] - states))
        if tones is not None:
            value = (1 - weights["blend"]) * value + weights["blend"] * tones
        if labels is not None:
            value = value * (1 - weights["gate"] * (spread(labels, weights["salt"] + 3) + 1) * 0.5)
        return value

    def _pool_by_label(self, batch: Batch, values: Float[Array, " n"]) -> Float[Array, "graphs width"]:
        """The mean place of the nodes on a tree with a branch for each label: up a stem, then left or right.

        A node's coordinates add up to at most 1/2, so nodes with different labels lie at most 1 apart.
        """
        hub, reach = self.weights["hub"], self.weights["reach"]
        if "attributes" in batch.nodes:
            hub, reach = (jnp.where(self.weights["own"] == 1, 0.5, x) for x in (hub, reach))
        count, buckets = len(batch.sizes), self.width // PLACES
        bucket, spare = _label_buckets(jnp.asarray(batch.nodes["label"]), buckets)
        slots, step = batch.graph * buckets + bucket, reach * 0.5
        side, ramp = jnp.array([[-1, 1, -1, 1]], jnp.float32), jnp.array([[0, 0, 1, 1]], jnp.float32)
        ramps = jnp.clip(side * (values - hub)[:, None] - ramp * step, 0, step)
        ramps = _means(batch, ramps, slots, buckets, _LONGEST_RAMP)
        shares = _means(
            batch, jnp.ones(batch.node_count, jnp.float32), slots * PLACES + spare, buckets * PLACES, 1
        )
        shares = shares.reshape(-1, PLACES)
        stems = (0.5 - reach) * _means(batch, jnp.ones((batch.node_count, 1), jnp.float32), slots, buckets, 1)
        # A member that reaches nowhere is the label histogram, and spends its ramps on telling labels apart.
        places = jnp.where(reach > 0, jnp.concatenate([stems, ramps], axis=1), 0.5 * shares)
        return jnp.pad(places.reshape(count, -1), ((0, 0), (0, self.width % PLACES)))

    @nn.nowrap
    def allowance(self, batch: Batch) -> Float[Array, " graphs"]:
        count, degrees = len(batch.sizes), _aggregate(batch, jnp.float32(1))
        density = exact_sums(batch.masses() * degrees, batch.graph, count, batch.node_count)
        heaviest = jnp.zeros(count, jnp.float32).at[batch.graph].max(degrees)
        columns = batch.nodes["attributes"].shape[1] if "attributes" in batch.nodes else 0
        layers = _LAYER_CHARGE * density * sum(heaviest**power for power in range(self.depth))
        pooling = _POOLING_CHARGE if batch.uniform else _MASS_POOLING_CHARGE
        charge = layers + pooling * (1 if columns or "label" in batch.nodes else density)
        charge += _ATTRIBUTE_CHARGE * (columns + _EXTRA_ATTRIBUTES) if columns else 0
        return UNIT_ROUNDOFF * charge + (self.depth + _POOLING_SUMS) * 2.0**-FIXED_POINT_BITS


def _aggregate(batch: Batch, messages: Array) -> Float[Array, " nodes"]:
    """Σ_x α_u(x)·messages(x) at every node u."""
    count, masses = batch.node_count, batch.masses()
    if batch.uniform and "weight" not in batch.edges:
        longest = batch.limits.degree if batch.limits else count
        return masses * unit_sums(
            jnp.broadcast_to(messages, count), batch.receivers, count, longest, batch.senders
        )
    terms = rows_at(masses * messages, batch.senders) * batch.edges.get("weight", 1)
    return exact_sums(terms, batch.receivers, count, count)


def _means(batch: Batch, values: Float[Array, "nodes ..."], slots: Array, each: int, largest: float) -> Array:
    """Σ mass·value over the nodes in each slot, of which every graph has `each`. Values lie in [0, largest]."""
    count, columns = len(batch.sizes) * each, range(1, values.ndim)
    if not batch.uniform:
        return exact_sums(
            jax.lax.expand_dims(batch.masses(), columns) * values, slots, count, batch.node_count
        )
    sums = unit_sums(
        values, slots, count, batch.limits.size if batch.limits else batch.node_count, None, largest
    )
    return jax.lax.expand_dims(jnp.repeat(batch.shares(), each), columns) * sums


def _quantile_means(batch: Batch, values: Float[Array, " nodes"], bins: int) -> Float[Array, "graphs bins"]:
    """The mean over each bin of each graph's descending quantile function of values in [0, 1]."""
    count, ranks, lengths = len(batch.sizes), batch.ranks(), batch.lengths()
    if batch.uniform:
        ordered = sort_descending(values, ranks, lengths, batch.policy.native_sort)
        ends = (ranks + 1).astype(jnp.float32) * bins * batch.masses()
    else:
        order = descending_order(values, ranks, lengths, batch.policy.native_sort)
        ordered, ends = rows_at(values, order), running_sums(rows_at(batch.masses(), order), ranks) * bins

    # The function is `ordered[i]` up to `ends[i]` bins: a sum of steps, each as high as its drop.
    own, zero = jnp.arange(batch.node_count), jnp.zeros(1, jnp.float32)
    ordered, following = picked(
        [ordered, zero], jnp.stack([own, jnp.where(ranks + 1 < lengths, own + 1, len(own))])
    )
    slots = batch.graph * bins + jnp.clip(ends.astype(jnp.int32), 0, bins - 1)
    if not batch.uniform:  # rounding can leave the end of a tiny mass before its start
        slots = jax.lax.cummax(slots)
    shares = jnp.clip(ends - (slots - batch.graph * bins), 0, 1)
    # A bin holds a share of each step that ends in it, and all of the steps that end later.
    inside = segment_sums(jnp.ones_like(slots), slots, count * bins)
    after = (jnp.cumsum(inside.reshape(count, bins), axis=1) + batch.starts[:-1, None]).reshape(-1)
    partial = exact_sums((ordered - following) * shares, rows_at(after, slots) - 1, *[batch.node_count] * 2)
    beyond = after >= jnp.repeat(batch.starts[1:], bins)
    picks = jnp.where(
        inside > 0, batch.node_count + after - 1, jnp.where(beyond, 2 * batch.node_count, after)
    )
    return picked([ordered, following + partial, zero], picks).reshape(count, bins)


def _label_buckets(labels: Int[Array, " n"], buckets: int) -> tuple[Int[Array, " n"], Int[Array, " n"]]:
    """A bucket and a spare digit below PLACES for each label. Close integers never share a bucket."""
    slots = PLACES * buckets
    slot = (labels % slots + (hashed(labels // slots, 0) % slots).astype(jnp.int32)) % slots
    return slot % buckets, slot // buckets


def wrapped(values: Array, period: float) -> Array:
    """The remainder nearest to 0. It is exact, since the period is a power of two."""
    return values - period * jnp.round(values * (1 / period))


def unit_vector(vector: Float[Array, " d"]) -> Float[Array, " d"]:
    """`vector` over its length. As in `reciprocal`, a Newton step mends a device's inexact root."""
    square = jnp.square(vector).sum()
    guess = jax.lax.rsqrt(square)
    return vector * (guess + 0.5 * guess * (1 - square * guess * guess))


def folded_attributes(nodes: NodeValues) -> Float[Array, "n d"]:
    """Attributes folded like a paper fan into a small cube, where float32 resolves them however large they are."""
    reach = 2.0 ** math.ceil(math.log2(2 / math.sqrt(nodes["attributes"].shape[1])))
    near = wrapped(jnp.asarray(nodes["attributes"]), 4 * reach)
    if "attribute_rest" in nodes:
        near += wrapped(jnp.asarray(nodes["attribute_rest"]), 4 * reach)
    return reach - jnp.abs(wrapped(near - reach, 4 * reach))
