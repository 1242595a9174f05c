"""The one executor: a Flax module over stacked weights, and a stream of batches over the local devices."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate, cycle
from threading import Lock
from typing import Any, NamedTuple, TypeAlias

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Shaped

from jaxwl._core.errors import InputError
from jaxwl._core.threads import core_count, map_in_threads
from jaxwl._device.policy import Policy
from jaxwl._device.segments import computed_first

Weights: TypeAlias = dict[str, Any]  # a member's Flax `params`, stacked along a first axis of members

_MOST_THREADS = 8  # more only wait for the interpreter's lock


class Job(NamedTuple):
    """A batch that is yet to be packed, whose first `length` rows belong at `positions` of the result."""

    positions: slice | np.ndarray
    length: int
    batch: Callable[[], Any]


def run_members(
    member: nn.Module, weights: Weights, members: int, together: int, batch: Any, method: str | None = None
) -> Shaped[Array, "n features"]:
    """The members' outputs side by side. At most `together` are vmapped at a time, which bounds memory."""
    group = max(size for size in range(1, members + 1) if members % size == 0 and size <= max(together, 1))

    def run_one(weights: Weights) -> Any:
        return member.apply({"params": weights}, batch, method=method)

    def run_group(weights: Weights) -> Array:
        with jax.default_matmul_precision("highest"):  # else a custom module gets TF32 or bfloat16
            if group > 1:
                outputs = jax.vmap(run_one, axis_size=group)(weights)
            else:  # `vmap` would turn each update of a slice into a slower scatter
                outputs = run_one(jax.tree.map(lambda stack: stack[0], weights))[None]
        if outputs.ndim < 2:
            raise InputError("a member must return a row for each graph, not one number")
        return computed_first(jnp.moveaxis(outputs, 0, 1)).reshape(outputs.shape[1], -1)

    if group == members:
        return run_group(weights)
    run_group = jax.jit(run_group)  # traced once, for its shape and for the loop

    def group_weights(index: Array | int) -> Weights:
        return jax.tree.map(lambda stack: jax.lax.dynamic_slice_in_dim(stack, index * group, group), weights)

    def fill(index: Array, rows: Array) -> Array:
        return jax.lax.dynamic_update_index_in_dim(rows, run_group(group_weights(index)), index, 1)

    shape = jax.eval_shape(run_group, group_weights(0))
    rows = jnp.zeros((shape.shape[0], members // group, shape.shape[1]), shape.dtype)
    return jax.lax.fori_loop(0, members // group, fill, rows).reshape(len(rows), -1)


def compile_for(policy: Policy, function: Callable[..., Array], *static: str) -> Callable[..., Array]:
    """`jax.jit` for `gather_rows`. Its options forbid calling the result under another transformation."""
    options = {"xla_disable_hlo_passes": policy.skipped_passes} if policy.skipped_passes else None
    return jax.jit(function, static_argnames=static, compiler_options=options)


def gather_rows(
    function: Callable[[Weights, Any], Array],
    replicas: Sequence[Weights],
    jobs: Iterable[Job],
    count: int,
    policy: Policy,
    *,
    advance: Callable[[int], None] = lambda count: None,
    on_device: bool = False,
) -> Array | np.ndarray:
    """The `count` real rows that `function` gives for the jobs, in the order of their positions.

    `replicas` holds the weights on each device, and the devices take turns. Each thread packs a batch and
    dispatches it without waiting for earlier ones, so packing, copying and computing overlap.
    """
    result: list[np.ndarray] = []
    lock = Lock()

    def run(task: tuple[Job, Weights]) -> tuple[slice | np.ndarray, int, list[Array]]:
        (positions, length, batch), weights = task
        rows = function(weights, batch())
        pieces = [rows] if policy.shares_memory and not on_device else _first_rows(rows, length)
        if on_device:
            return positions, length, pieces
        with lock:  # only the first result tells the length of a row
            if not result:
                result.append(np.empty((count, rows.shape[1]), np.float32))
        fetched = jax.device_get(pieces) if pieces[1:] else [np.asarray(pieces[0])[:length]]
        if isinstance(positions, slice):
            np.concatenate(fetched, out=result[0][positions])
        else:
            result[0][positions] = np.concatenate(fetched)
        return positions, length, []

    threads = max(min(core_count(), _MOST_THREADS), len(replicas)) + 1  # one packs while the others wait
    tasks = zip(jobs, cycle(replicas))
    done = []
    for positions, length, pieces in map_in_threads(
        run, list(tasks) if isinstance(jobs, list) else tasks, threads
    ):
        done.append((positions, pieces))
        advance(length)
    if not on_device:
        return result[0]
    pieces = [piece for _, part in done for piece in part]
    rows = jnp.concatenate(jax.device_put(pieces, pieces[0].sharding)).astype(jnp.float32)
    if isinstance(done[0][0], slice):  # consecutive, and in order
        return rows
    return rows[np.argsort(np.concatenate([positions for positions, _ in done]))]


@partial(jax.jit, static_argnums=2)
def _rows(rows: Array, start: int, count: int) -> Array:
    return jax.lax.dynamic_slice_in_dim(rows, start, count)


def _first_rows(rows: Array, count: int) -> list[Array]:
    """`rows[:count]` in pieces whose lengths are powers of two, since each new length is compiled."""
    lengths = [1 << bit for bit in reversed(range(count.bit_length())) if count >> bit & 1]
    return [
        _rows(rows, start, length) for start, length in zip(accumulate([0, *lengths]), lengths, strict=False)
    ]
