"""Every choice that depends on the kind of device. Either policy gives right rows on any device."""

from typing import NamedTuple

import jax

from jaxwl._core.forks import refuse_forked_jax


class Policy(NamedTuple):
    batch_nodes: int  # in a batch of a long job
    dense_entries: int  # of one channel, in a batch of dense tensors
    compilation_entries: int  # dense entries that take about as long to run as a new shape takes to compile
    vmap_floats: int  # the most floats in one array of the members that run side by side
    merging_floats: int  # from this many floats a node, merging equal trees saves more than the host spends
    block_floats: int  # in a block of merged trees
    native_sort: bool  # whether XLA's own sort is faster than a sorting network
    shares_memory: bool  # whether the host reads results where they lie
    skipped_passes: str = ""  # of XLA's compiler, for batches that run side by side


# A CPU wants its work to stay in a core's cache, and a batch on each core in place of each loop on all cores.
CPU = Policy(
    batch_nodes=2**12,
    dense_entries=2**13,
    compilation_entries=2**16,
    vmap_floats=2**18,
    merging_floats=0,
    block_floats=2**16,
    native_sort=False,
    shares_memory=True,
    skipped_passes="cpu-parallel-task-assigner",
)
# An accelerator wants few, large steps and little help from the host.
ACCELERATOR = Policy(
    batch_nodes=2**18,
    dense_entries=2**19,
    compilation_entries=2**24,
    vmap_floats=2**28,
    merging_floats=1024,
    block_floats=2**22,
    native_sort=True,
    shares_memory=False,
)
POLICIES = {"cpu": CPU}


def local_devices() -> list[jax.Device]:
    """The device that `jax.default_device` names, or else all of this process's."""
    refuse_forked_jax()
    chosen = jax.config.jax_default_device  # type: ignore[attr-defined]
    return jax.local_devices(backend=chosen) if chosen is None or isinstance(chosen, str) else [chosen]


def current_policy() -> Policy:
    return POLICIES.get(local_devices()[0].platform, ACCELERATOR)
