"""Fixed pseudo-random codes for labels and attribute columns, so that weights never depend on the data.

Stored embeddings rest on these values: changing them needs a new format version.
"""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float, UInt32

from jaxwl._device.batch import NodeValues
from jaxwl._models.member import matmul

CODE_WIDTH = 64


def hashed(values: Any, salt: Any) -> UInt32[Array, "..."]:
    """32 scattered bits for each integer. The two arguments broadcast."""
    values, salt = jnp.broadcast_arrays(values, salt)
    bits = values.astype(jnp.uint32)
    for stir in (jnp.uint32(0x9E3779B9), salt.astype(jnp.uint32) * jnp.uint32(0x85EBCA6B)):
        bits = bits + stir
        bits = (bits ^ (bits >> 16)) * jnp.uint32(0x7FEB352D)
        bits = (bits ^ (bits >> 15)) * jnp.uint32(0x846CA68B)
    return bits ^ (bits >> 16)


def spread(values: Any, salt: Any) -> Float[Array, "..."]:
    """A number in (−1, 1) for each integer, the same on every device."""
    return ((hashed(values, salt) >> 16).astype(jnp.float32) + 0.5) * 2.0**-15 - 1


def sign_codes(labels: Array, width: int) -> Float[Array, "n width"]:
    """A row of ±1 for each label."""
    channels = jnp.arange(width, dtype=jnp.uint32)
    words = hashed(labels[:, None], jnp.arange(-(-width // 32))[None])
    return 1 - 2 * ((jnp.repeat(words, 32, axis=1)[:, :width] >> (channels % 32)[None]) & 1).astype(
        jnp.float32
    )


def _sketch(attributes: Float[Array, "n d"]) -> Float[Array, "n code"]:
    """A linear map to the code width. Its Frobenius norm is 1, so it shrinks distances."""
    matrix = spread(jnp.arange(attributes.shape[1])[:, None], 1000 + jnp.arange(CODE_WIDTH)[None])
    return matmul(attributes, matrix / jnp.linalg.norm(matrix))


def unit_inputs(nodes: NodeValues) -> Float[Array, "n code"]:
    """Any signals as vectors of norm at most 1, which differ by at most 2·D_0. Without any, one row for all."""
    parts = []
    if "label" in nodes or "attributes" not in nodes:
        parts.append(sign_codes(jnp.asarray(nodes.get("label", [0])), CODE_WIDTH) / CODE_WIDTH**0.5)
    if "attributes" in nodes:
        sketch = _sketch(jnp.clip(nodes["attributes"], -1e15, 1e15))
        parts.append(sketch / jnp.sqrt(1 + jnp.square(sketch).sum(axis=1, keepdims=True)))
    return sum(parts[1:], parts[0]) / len(parts)
