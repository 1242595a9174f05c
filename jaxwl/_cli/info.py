"""`jaxwl info`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxwl._cli.inputs import summarize, with_input_options
from jaxwl._cli.output import printable

if TYPE_CHECKING:
    from jaxwl._readers import ReadOptions

Facts = Iterator[tuple[str, Any]]

_SHOWN_CLASSES = 10


@with_input_options
def info(
    path: Annotated[str | None, typer.Argument(help="Graphs, or an .npz file that jaxwl wrote.")] = None,
    *,
    inputs: "ReadOptions",
) -> None:
    """Describe a data set or a stored file. Without a path, show the versions and the devices."""
    if path is None:
        facts = _installation()
    elif Path(path).suffix.lower() == ".npz":
        facts = _stored_file(path)
    else:
        facts = _data_set(path, inputs)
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


def _stored_file(path: str) -> Facts:
    from jaxwl._core.storage import load_record
    from jaxwl._graphs import Signals

    header, arrays = load_record(path, None)
    yield from ((name.replace("_", " "), header[name]) for name in ("kind", "format_version"))
    yield from header.get("settings", {}).items()
    if "signals" in header:
        yield "signals", Signals(*header["signals"])
    if "embeddings" in arrays:
        yield "rows", "{:,} x {:,}".format(*arrays["embeddings"].shape)
        yield "fingerprint", header["fingerprint"]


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


def _describe_targets(targets: Any) -> str:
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
