"""The base of the built-in members."""

import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Shaped

from jaxwl._core.errors import InputError
from jaxwl._device.batch import Batch, Structure
from jaxwl._graphs import GraphSet, Signals

MAX_WEIGHTS = 2**29  # 2 GB
UNIT_ROUNDOFF = 2.0**-24  # of float32
_SHARED_SCALARS = (
    2**24
)  # scalar states gain from sharing a gather up to so many, long after they leave the cache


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
    """A Flax module from a batch to a row for each graph. It lists its weights once, for `init` and `draw` alike."""

    depth: int = 3
    default_members: ClassVar[int] = 4
    stable_depth: ClassVar[int | None] = None  # past it, the model amplifies rounding into its rows
    structure: ClassVar[Structure | None] = (
        None  # a staticmethod, whose result it reads as nodes["structure"]
    )

    @property
    def row_width(self) -> int | None:
        """The length of its output, where a model can spare the tracing that would find it."""
        return None

    @nn.nowrap
    def check(self, graphs: GraphSet) -> None:
        """Refuse graphs that the model cannot take."""

    @nn.nowrap
    def check_weights(self, weights: dict[str, np.ndarray]) -> None:
        for name, stack in weights.items():
            if not np.isfinite(stack).all():
                raise InputError(f"the weights {name!r} hold NaN or infinite values")

    @nn.nowrap
    def working_floats(self, batch: Any) -> int:
        """About the size of one member's largest array, which decides how many run side by side."""
        raise NotImplementedError

    @nn.nowrap
    def batch_factor(self, signals: Signals) -> int:
        """How many times the usual batch suits the model, if it keeps little in memory for each node."""
        return 1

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


class CertifiedMember(Member):
    """A member whose outputs for two graphs are at most δW apart in ℓ1, up to their allowances."""

    width: int = 1
    stamped: ClassVar[bool] = True  # whether rows carry a stamp of their ensemble

    @nn.nowrap
    def allowance(self, batch: Batch) -> Float[Array, " graphs"]:
        """A bound on the ℓ1 error of any member's output, whatever its weights."""
        raise NotImplementedError

    @nn.nowrap
    def check(self, graphs: GraphSet) -> None:
        graphs.require_unit_weights("a certified row")

    @nn.nowrap
    def check_weights(self, weights: dict[str, np.ndarray]) -> None:
        for name, (_, low, high) in self.ranges().items():
            if not ((low <= weights[name]) & (weights[name] <= high)).all():
                raise InputError(
                    f"the weights {name!r} lie outside [{low:g}, {high:g}], where the proof holds"
                )

    @nn.nowrap
    def working_floats(self, batch: Batch) -> int:
        return max(int(len(batch.senders) * min(batch.policy.vmap_floats / _SHARED_SCALARS, 1)), 1)


def matmul(left: Shaped[Array, "... k"], right: Shaped[ArrayLike, "..."]) -> Array:
    """A float32 product. JAX's default would be TF32 on GPUs and bfloat16 on TPUs."""
    return jnp.matmul(left, right, precision=jax.lax.Precision.HIGHEST)


def dense(weights: Mapping[str, Array], name: str, rows: Float[Array, "n k"]) -> Float[Array, "n w"]:
    """The linear map `name`, with its bias if it has one."""
    product = matmul(rows, weights[name])
    return product + weights[f"{name}_bias"][None] if f"{name}_bias" in weights else product
