"""The simplex member: each node holds a probability vector, and no step increases total variation.

Half the ℓ1 distance of two pooled vectors is therefore at most δW. docs/simplex.md has the proof.
"""

import math
from itertools import count, pairwise
from typing import ClassVar, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxwl._core.errors import check_choice
from jaxwl._device.batch import AnyBatch, Batch
from jaxwl._device.segments import reciprocal, rows_at
from jaxwl._device.tuples import as_batch
from jaxwl._exact.settings import Settings
from jaxwl._graphs import GraphSet
from jaxwl._models.certified import folded_attributes, wrapped
from jaxwl._models.codes import hashed
from jaxwl._models.member import UNIT_ROUNDOFF, CertifiedMember, Uniform
from jaxwl._models.simplex_layers import DESIGNS, Knots, even, mirrored
from jaxwl._models.simplex_sums import Slots, merged, rotated_sums, slots_for

_WIDTHS = {"normalized": 1021, "local": 2045}  # with a row's three last entries, a power of two
_LABEL_RUN = 64  # so many consecutive integers keep their spacing; other labels are hashed
_HATS = 4  # coordinates for each attribute
_CODE_WIDTH = 32 * _HATS  # further attributes share coordinates
_CODE_KNOTS = even(4)
_CODE_SHARES = (
    0.5,
    0,
    1,
)  # of the pooled vector, member after member: a mix, structure alone, attributes alone
_OWN_SHARE = 0.875  # of a node's code; more of its neighbours' would blur it

# The charges for rounding, in units of UNIT_ROUNDOFF. "Rounding" in docs/simplex.md derives them.
_ROUND_CHARGE, _POOLING_CHARGE, _CODE_CHARGE, _REMAINDER_CHARGE = 20, 10, 200, 32
_LONGEST_STATE = 3000  # coordinates that are pooled, in any design
_ERROR_SHARE = 0.51  # a row is half a vector, and its last entries and underflow add a little


class Simplex(CertifiedMember):
    """s_{t+1}(u) = ramps(Σ_x α_u(x)·tag_x(s_t(x)), 1 − |α_u|), pooled as half the mean of tag_u(s(u)).

    A tag rotates a vector by an offset that depends on the node's label, and merges it into a fixed width.
    """

    width: int = 0  # stands for the aggregation's default
    aggregation: str = "normalized"
    default_members: ClassVar[int] = 1

    def __post_init__(self) -> None:
        default = _WIDTHS[check_choice("aggregation", self.aggregation, _WIDTHS)]
        self.width = self.width or default
        super().__post_init__()

    @nn.nowrap
    def ranges(self) -> dict[str, Uniform]:
        return {"salt": Uniform((), 0, 2**20), "code": Uniform((), 0, 1)}

    @nn.nowrap
    def draw(self, rng: np.random.Generator, members: int) -> dict[str, np.ndarray]:
        weights = {"salt": rng.integers(2**20, size=members), "code": np.resize(_CODE_SHARES, members)}
        return {name: values.astype(np.float32) for name, values in weights.items()}

    @nn.nowrap
    def check(self, graphs: GraphSet) -> None:
        Settings(aggregation=self.aggregation).admit(graphs)

    @nn.nowrap
    def working_floats(self, batch: Batch) -> int:
        return batch.node_count * _CODE_WIDTH

    def __call__(self, graphs: AnyBatch) -> Float[Array, "graphs width"]:
        batch = as_batch(graphs)
        tags, (state, ramps), (codes, code_ramps) = self._run(batch)

        def terms(masses: Array, state: list[Array], codes: list[Array]) -> list[Array]:
            share = self.weights["code"] if codes else 0
            return [
                *(pieces * (masses[None] * ((1 - share) * 0.5)) for pieces in _split(state, ramps)),
                *(pieces * (masses[None] * (share * 0.5)) for pieces in _split(codes, code_ramps)),
            ]

        offsets = _offsets(tags, len(_lengths(ramps + code_ramps)), self.width)
        inputs = batch.masses()[:, None], state, codes
        return merged(rotated_sums(terms, inputs, offsets, _graph_slots(batch), self.width), self.width)

    def node_states(self, graphs: AnyBatch) -> Float[Array, "nodes _"]:
        """The blank, the last average and the code of the attributes, before their ramps."""
        _, (state, _), (codes, _) = self._run(as_batch(graphs))
        return jnp.concatenate(state + codes, axis=1)

    def _run(self, batch: Batch) -> tuple[Array | None, "_State", "_State"]:
        tags = None
        if "label" in batch.nodes:
            run, place = jnp.divmod(batch.nodes["label"], _LABEL_RUN)
            tags = place + (hashed(run, self.weights["salt"]) >> 2).astype(jnp.int32)
        measures, blank = _measures(batch, self.aggregation)
        codes = self._codes(batch, measures) if "attributes" in batch.nodes else _State([], [])
        return tags, self._walk(measures, blank, tags), codes

    def _walk(self, measures: "_Measures", blank: Float[Array, "nodes 1"], tags: Array | None) -> "_State":
        state = _State([jnp.ones_like(blank)], [_ramps_of_one(even(1))])
        for number, layer in enumerate(DESIGNS[self.aggregation, tags is not None].layers(self.depth)):
            message, lengths = (
                jnp.concatenate([piece for pieces in _split(*state) for piece in pieces], axis=1),
                _lengths(state.ramps),
            )
            average = measures.average(message, _offsets(tags, len(lengths), layer.width), layer.width)
            knots, limits = layer.knots, np.ones(layer.width)
            if tags is None:  # no coordinate exceeds the lengths of the ramps that it averages
                limits = np.minimum(np.bincount(np.arange(len(lengths)) % layer.width, lengths), 1)
                knots = knots if number else mirrored(layer.blank_knots)  # the first average is 1 − blank
            state = _State(
                [blank, average], [_ramps_of_one(layer.blank_knots), _ramps_of_many(knots, limits)]
            )
        return state

    def _codes(self, batch: Batch, measures: "_Measures") -> "_State":
        """Each node's attributes as a probability vector, mixed with those of its neighbours."""
        folded = folded_attributes(batch.nodes)
        columns = folded.shape[1]
        # Hats a unit apart move by at most |Δ| in total variation, and the mean of √d·|Δ| is at most ‖Δ‖₂.
        gaps = wrapped(
            folded[:, :, None] * columns**0.5 - np.arange(_HATS, dtype=np.float32)[None, None], _HATS
        )
        width = min(columns * _HATS, _CODE_WIDTH)
        codes = own = merged(nn.relu(1 - jnp.abs(gaps)).reshape(len(folded), -1) * (1 / columns), width)
        for _ in range(self.depth):
            codes = _OWN_SHARE * own + (1 - _OWN_SHARE) * measures.average(codes, None, width)
        limits = np.bincount(np.arange(columns * _HATS) % width) / columns
        return _State([codes], [_ramps_of_many(_CODE_KNOTS, limits)])

    @nn.nowrap
    def allowance(self, batch: Batch) -> Float[Array, " graphs"]:
        at_nodes = slots_for(jnp.asarray(batch.receivers), batch.node_count).additions
        longest = jnp.zeros_like(batch.sizes).at[batch.graph].max(at_nodes).astype(jnp.float32)
        charge = self.depth * (2 * longest + _ROUND_CHARGE) + _graph_slots(batch).additions
        charge += _POOLING_CHARGE + _LONGEST_STATE // self.width
        if "attributes" in batch.nodes:
            columns = batch.nodes["attributes"].shape[1]
            charge += _CODE_CHARGE + _REMAINDER_CHARGE * columns**0.5 + columns * _HATS / _CODE_WIDTH
        error = UNIT_ROUNDOFF * charge
        return _ERROR_SHARE * error * (1 + error)


class _State(NamedTuple):
    """A vector for each node, in parts that are yet to be split into their ramps."""

    parts: list[Array]
    ramps: list[np.ndarray]  # for each part (pieces, 2, columns): the lower and upper knots of each piece


def _ramps_of_one(knots: Knots) -> np.ndarray:
    """All the ramps of a single column, as one piece."""
    return np.array([[knots[:-1], knots[1:]]], np.float32)


def _ramps_of_many(knots: Knots, limits: np.ndarray) -> np.ndarray:
    """A piece for each ramp, of columns that run from 0 to their `limits`."""
    return np.multiply.outer(list(pairwise(knots)), limits).astype(np.float32)


def _split(parts: list[Array], ramps: list[np.ndarray]) -> list[Float[Array, "_ nodes _"]]:
    """What lies between the knots. Pieces come first, since XLA vectorises only the last axis."""

    def between(values: Array, low: np.ndarray, high: np.ndarray) -> Array:
        capped = jnp.where(values > high, high, values)  # one instruction, where `clip` takes several
        return jnp.where(capped < low, low, capped) - low

    return [between(part[None], knots[:, :1], knots[:, 1:]) for part, knots in zip(parts, ramps, strict=True)]


def _lengths(ramps: list[np.ndarray]) -> np.ndarray:
    """The length of every ramp, in the order of `_split`."""
    return np.concatenate([np.diff(pieces, axis=1).ravel() for pieces in ramps])


def _offsets(tags: Int[Array, " n"] | None, length: int, width: int) -> Int[Array, " n"] | None:
    """Where each label's vector of `length` starts. Consecutive labels lie side by side, round and round."""
    if tags is None:
        return None
    stride = next(stride for stride in count(length) if math.gcd(stride, width) == 1)
    return tags % width * (stride % width) % width


class _Measures(NamedTuple):
    """α_u(x) = sent(x)·weight·received(u), where None stands for 1."""

    senders: Int[Array, " arcs"]
    weights: Float[Array, "arcs 1"] | None
    slots: Slots
    sent: Float[Array, "nodes 1"] | None = None
    received: Float[Array, "nodes 1"] | None = None

    def average(
        self, rows: Float[Array, "nodes _"], offsets: Int[Array, " nodes"] | None, width: int
    ) -> Array:
        """Σ_x α_u(x)·rows(x), with each row rotated by its offset and merged into `width` columns."""

        def times(values: Array, factors: Array | None) -> Array:
            return values if factors is None else values * factors

        def terms(senders: Array, weights: Array | None) -> list[Array]:
            return [times(rows_at(messages, senders), weights)[None]]

        messages, offsets = (
            times(rows, self.sent),
            None if offsets is None else rows_at(offsets, self.senders),
        )
        return times(
            rotated_sums(terms, (self.senders, self.weights), offsets, self.slots, width), self.received
        )


def _measures(batch: Batch, aggregation: str) -> tuple[_Measures, Float[Array, "nodes 1"]]:
    """Every node's α, and its blank 1 − |α|."""
    weights = jnp.asarray(batch.edges["weight"])[:, None] if "weight" in batch.edges else None
    measures = _Measures(
        jnp.asarray(batch.senders), weights, slots_for(jnp.asarray(batch.receivers), batch.node_count)
    )
    ones = jnp.ones((batch.node_count, 1), jnp.float32)
    if aggregation == "local":
        blank = reciprocal(1 + measures.average(ones, None, 1))
        return measures._replace(received=blank), blank
    measures = measures._replace(sent=batch.masses()[:, None])
    return measures, 1 - measures.average(ones, None, 1)


def _graph_slots(batch: Batch) -> Slots:
    return slots_for(jnp.where(batch.lengths() > 0, batch.graph, len(batch.sizes)), len(batch.sizes))
