"""The base of the built-in members."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxwl._core.errors import InputError

MAX_WEIGHTS = 2**29


class Uniform(NamedTuple):
    """A weight of some shape, whose entries are uniform between two limits."""

    shape: tuple[int, ...]
    low: float
    high: float

    @classmethod
    def around_zero(cls, shape: tuple[int, ...], limit: float) -> "Uniform":
        return cls(shape, -limit, limit)

    def initializer(self) -> Callable[[Array], Array]:
        return lambda key: jax.random.uniform(key, self.shape, jnp.float32, self.low, self.high)


class Member(nn.Module):
    """A Flax module that lists its weights once, for `init` and for the frozen draw alike."""

    depth: int = 3

    @nn.nowrap
    def ranges(self) -> dict[str, Uniform]:
        raise NotImplementedError

    def setup(self) -> None:
        self.weights = {name: self.param(name, law.initializer()) for name, law in self.ranges().items()}

    @nn.nowrap
    def draw(self, rng: np.random.Generator, members: int) -> dict[str, np.ndarray]:
        """Weights for `members` members, stacked. Scalars are stratified, so few members cover their range.

        NumPy draws them: that needs no compilation, and gives the same bits whatever the device.
        """
        weights, count = {}, members * sum(math.prod(law.shape) for law in self.ranges().values())
        if count > MAX_WEIGHTS:
            raise InputError(
                f"{count:,} weights are more than the limit of {MAX_WEIGHTS:,}; lower members or width"
            )
        for name, (shape, low, high) in self.ranges().items():
            shares = rng.random((members, *shape))
            if not shape:
                shares = (rng.permutation(members) + shares) / members
            weights[name] = (low + (high - low) * shares).astype(np.float32)
        return weights


def matmul(left: Float[Array, "... k"], right: Float[Array, "k n"]) -> Float[Array, "... n"]:
    """A float32 product. JAX's default would be TF32 on GPUs and bfloat16 on TPUs."""
    return jnp.matmul(left, right, precision=jax.lax.Precision.HIGHEST)


def dense(weights: dict[str, Any], name: str, rows: Float[Array, "n k"]) -> Float[Array, "n w"]:
    """The linear map `name`, with its bias if it has one."""
    product = matmul(rows, weights[name])
    return product + weights[f"{name}_bias"][None] if f"{name}_bias" in weights else product
