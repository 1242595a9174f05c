"""Running one function over a stream of batches, on all local devices."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxwl._core.threads import core_count, map_in_threads


def local_devices() -> tuple[Any, ...]:
    """The device that `jax.default_device` names, or else all of this process's."""
    chosen = jax.config.values["jax_default_device"]
    if chosen is None or isinstance(chosen, str):
        return tuple(jax.local_devices(backend=chosen))
    return (chosen,)


def on_cpu() -> bool:
    return local_devices()[0].platform == "cpu"


@lru_cache(maxsize=64)
def _sharded(function: Callable[[Any, Any], Any], mesh: Mesh) -> Any:
    """`function(weights, batch)` over a stack of batches, one for each device."""

    def on_one_device(weights: Any, stack: Any) -> Any:
        return function(weights, jax.tree.map(lambda leaf: leaf[0], stack))[None]

    split = PartitionSpec("batches")
    return jax.jit(
        jax.shard_map(
            on_one_device, mesh=mesh, in_specs=(PartitionSpec(), split), out_specs=split, check_vma=False
        )
    )


def run_batches(
    function: Callable[[Any, Any], Any], weights: Any, jobs: Iterable[tuple[Any, Any]]
) -> Iterator[tuple[Any, np.ndarray]]:
    """`(tag, function(weights, batch))` for each `(tag, batch)`, in any order.

    `function` must be hashable: equal functions share their compilations. Batches of one shape run side by
    side, and the host prepares the next ones meanwhile.
    """
    mesh = Mesh(np.array(local_devices()), ("batches",))
    compiled, weights = (
        _sharded(function, mesh),
        jax.device_put(weights, NamedSharding(mesh, PartitionSpec())),
    )

    def run(group: list[tuple[Any, Any]]) -> list[tuple[Any, np.ndarray]]:
        tags, batches = zip(*group, strict=True)
        batches += batches[-1:] * (mesh.size - len(batches))
        stack = jax.tree.map(lambda *leaves: np.stack(leaves) if leaves[1:] else leaves[0][None], *batches)
        return list(zip(tags, np.asarray(compiled(weights, stack)), strict=False))

    for results in map_in_threads(run, _groups(jobs, mesh.size), threads=min(core_count(), 4)):
        yield from results


def _groups(jobs: Iterable[tuple[Any, Any]], size: int) -> Iterator[list[tuple[Any, Any]]]:
    waiting: dict[Any, list[tuple[Any, Any]]] = {}
    for job in jobs:
        leaves, structure = jax.tree.flatten(job[1])
        shape = (structure, *(leaf.shape for leaf in leaves))
        waiting.setdefault(shape, []).append(job)
        if len(waiting[shape]) == size:
            yield waiting.pop(shape)
    yield from waiting.values()
