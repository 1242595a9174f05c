"""`jaxwl info`."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxwl._cli.inputs import summarize, with_input_options
from jaxwl._cli.output import printable

if TYPE_CHECKING:
    import numpy as np

    from jaxwl._readers import ReadOptions

Facts = Iterator[tuple[str, Any]]

_SHOWN_CLASSES = 10
_PLAIN_FACTS = (
    "kind",
    "format_version",
    "complete",
    "metric",
    "aggregation",
    "depth",
    "bound_only",
    "fingerprint",
)


@with_input_options
def info(
    path: Annotated[str | None, typer.Argument(help="Graphs, or a file or folder that jaxwl wrote.")] = None,
    *,
    inputs: "ReadOptions",
) -> None:
    """Describe a data set or a stored file. Without a path, show the versions and the devices."""
    facts = _installation() if path is None else _stored(Path(path).expanduser()) or _data_set(path, inputs)
    for name, value in list(facts):
        print(printable(f"{name:<15} {value}"))


def _installation() -> Facts:
    import platform
    from importlib.metadata import version

    import jax

    from jaxwl import __version__
    from jaxwl._core.threads import core_count

    yield "jaxwl", __version__
    yield "python", platform.python_version()
    yield from ((name, version(name)) for name in ("jax", "flax", "numba", "numpy"))
    yield "cores", core_count()
    yield "devices", f"{jax.local_device_count()} x {jax.local_devices()[0].device_kind}"


def _stored(path: Path) -> Facts | None:
    """The facts of an ensemble, model, index, file of rows or distances, or folder of shards, if it is one."""
    from zipfile import BadZipFile, ZipFile

    from jaxwl._core.shard_folder import read_manifest
    from jaxwl._core.storage import load_record

    if manifest := read_manifest(path):
        return _record(path, manifest, {})
    is_record = path.suffix.lower() == ".npz"  # a damaged one is refused as such
    with suppress(BadZipFile, OSError, ValueError, NotImplementedError), ZipFile(path) as archive:
        is_record = "header.npy" in archive.namelist()
    return _record(path, *load_record(path, None)) if is_record else None


def _record(path: Path, header: dict[str, Any], arrays: Mapping[str, "np.ndarray"]) -> Facts:
    from jaxwl._core.storage import naming_file
    from jaxwl._graphs import Signals

    with naming_file(path):
        header = header.get("ensemble", {}) | header
        facts = {name: header[name] for name in _PLAIN_FACTS if name in header} | header.get("settings", {})
        yield from ((name.replace("_", " "), value) for name, value in facts.items())
        if header.get("signals"):
            yield "signals", Signals(*header["signals"])
        options = header.get("options") or (header.get("inputs") or {}).get("options", {})
        if chosen := [f"{name}={x!r}" for name, x in options.items() if x != _default(name)]:
            yield "input options", ", ".join(chosen)
        if "targets" in header:
            yield "targets", ", ".join(map(str, header["targets"]))
        if "counts" in header:
            yield "rows", f"{sum(header['counts']):,} in {len(header['counts']):,} shards"
        if "shape" in header:
            yield "distances", " x ".join(f"{count:,}" for count in header["shape"])
        for name, array in arrays.items():
            if name in ("embeddings", "distances"):
                yield name.replace("embeddings", "rows"), " x ".join(f"{count:,}" for count in array.shape)
            elif name.endswith("node_offsets"):
                yield "graphs", f"{array.size - 1:,}"
            elif name.endswith("classes") and array.size:
                yield (
                    "classes",
                    ", ".join(map(str, array.ravel()[:_SHOWN_CLASSES]))
                    + ", ..." * (array.size > _SHOWN_CLASSES),
                )


def _default(option: str) -> object:
    from jaxwl._readers import ReadOptions

    return getattr(ReadOptions, option, None)


def _data_set(path: str, inputs: "ReadOptions") -> Facts:
    """Chunk by chunk, so that the file may be larger than memory."""
    import numpy as np

    from jaxwl._readers import Report, read_chunks

    report, sizes, edges, targets, labels = Report(), [], [], [], set()
    isolated = loops = largest_degree = 0
    for graphs in read_chunks(path, inputs, report):
        looped = np.repeat(np.arange(len(graphs)), graphs.arc_counts)[graphs.neighbors == graphs.arc_owners()]
        sizes.append(graphs.sizes)
        edges.append((graphs.arc_counts + np.bincount(looped, minlength=len(graphs))) // 2)
        targets += [] if graphs.targets is None else [graphs.targets]
        labels |= set() if graphs.labels is None else set(np.unique(graphs.labels).tolist())
        isolated, loops = isolated + int((graphs.degrees == 0).sum()), loops + len(looped)
        largest_degree = max(largest_degree, int(graphs.degrees.max(initial=0)))
    count = sum(map(len, sizes))
    summarize(path, count, graphs, report)

    yield "graphs", f"{count:,}"
    for name, parts in (("nodes", sizes), ("edges", edges)):
        each = np.concatenate(parts)
        yield (
            name,
            f"{each.sum():,} in all; {each.min():,} to {each.max():,} a graph, mean {each.mean():,.2f}",
        )
    yield "largest degree", f"{largest_degree:,}"
    yield "isolated nodes", f"{isolated:,}"
    yield "self-loops", f"{loops:,}"
    yield "signals", f"{graphs.signals}" + f" ({len(labels):,} distinct labels)" * bool(labels)
    yield "targets", _describe_targets(np.concatenate(targets)) if targets else "none"
    if graphs.target_names:
        yield "target names", ", ".join(graphs.target_names)


def _describe_targets(targets: "np.ndarray") -> str:
    import numpy as np

    if targets.dtype.kind == "f":
        known = targets[~np.isnan(targets)]
        span = f"values from {known.min():g} to {known.max():g}" if known.size else "no values"
        return span + f", {targets.size - known.size:,} missing" * (known.size < targets.size)
    classes, counts = np.unique(targets, return_counts=True)
    shown = ", ".join(
        f"{name} ({count:,})" for name, count in zip(classes[:_SHOWN_CLASSES], counts, strict=False)
    )
    return f"{len(classes):,} classes: {shown}" + ", ..." * (len(classes) > _SHOWN_CLASSES)
