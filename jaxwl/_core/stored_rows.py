"""A shard of embeddings on disk: two `.npy` files, or one Parquet file."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from jaxwl._core.errors import InputError, check_choice
from jaxwl._core.shard_folder import MANIFEST, ShardFolder, open_complete
from jaxwl._core.storage import PathLike, naming_file

KIND = "embeddings"
FORMATS = ("npy", "parquet")


def _names(folder: ShardFolder, number: int) -> list[str]:
    if folder.manifest["shard_format"] == "parquet":
        return [f"embeddings-{number:06}.parquet"]
    return [f"embeddings-{number:06}.npy", f"ids-{number:06}.npy"]


def has_rows(folder: ShardFolder, number: int, count: int) -> bool:
    """Whether the shard is there and undamaged."""
    names = _names(folder, number)
    if not all(map(folder.has, names)):
        return False
    try:
        return folder.has_checksum(names[0]) or len(_read_rows(folder, number)) == count
    except InputError:
        return False


def stated_counts(folder: ShardFolder) -> list[int]:
    """The rows in each shard; empty until a job has finished."""
    counts = folder.manifest.get("counts", [])
    size = folder.manifest.get("shard_size")
    if not (
        type(counts) is list and type(size) is int and all(type(x) is int and 0 < x <= size for x in counts)
    ):
        raise InputError(f"{folder.path / MANIFEST}: is damaged; name another folder")
    return counts


def write_rows(folder: ShardFolder, number: int, ids: np.ndarray, rows: np.ndarray) -> None:
    name, *others = _names(folder, number)
    if others:
        folder.write_array(others[0], ids)  # first, so that rows never lack their ids
        folder.write_array(name, rows)
        return
    import pyarrow as pa
    import pyarrow.parquet as pq

    embeddings = pa.FixedSizeListArray.from_arrays(pa.array(rows.ravel()), rows.shape[1])
    metadata = {f"jaxwl.{key}": str(folder.manifest[key]) for key in ("fingerprint", "format_version")}
    table = pa.table({"id": pa.array(ids.tolist()), "embedding": embeddings}, metadata=metadata)
    folder.write(
        name, lambda file: pq.write_table(table, file, use_dictionary=False, write_statistics=["id"])
    )


def load_rows(path: PathLike, check: Callable[[Mapping[str, Any]], None]) -> np.ndarray:
    """All rows of a complete folder, once `check` has accepted its manifest."""
    folder = open_complete(path, KIND)
    with naming_file(path):
        check(folder.manifest)
        check_choice("the shard format", folder.manifest["shard_format"], FORMATS)
    counts = stated_counts(folder)
    if not counts:
        raise InputError(f"{folder.path / MANIFEST}: is damaged; run the job again")
    rows, done = np.empty((0, 0), np.float32), 0
    for number, count in enumerate(counts):
        part, names = _read_rows(folder, number), _names(folder, number)
        if not number and len(part) == count:
            rows = np.empty((sum(counts), part.shape[1]), np.float32)
        if part.shape != (count, rows.shape[1]):
            raise folder.damaged(names[0])
        if len(names) > 1 and not folder.has(names[1]):
            raise folder.damaged(names[1])
        rows[done : done + count] = part
        done += count
    return rows


def _read_rows(folder: ShardFolder, number: int) -> np.ndarray:
    name = _names(folder, number)[0]
    rows = folder.read_array(name) if name.endswith(".npy") else _read_parquet(folder, name)
    if rows.ndim != 2 or rows.dtype != np.float32:
        raise folder.damaged(name)
    # Without a checksum, what no model gives is all that can be noticed.
    if not folder.has_checksum(name) and not (np.isfinite(rows).all() and rows.any()):
        raise folder.damaged(name)
    return rows


def _read_parquet(folder: ShardFolder, name: str) -> np.ndarray:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with folder.open(name) as file:
            column = pq.ParquetFile(file).read(["embedding"])["embedding"].combine_chunks()
        return column.flatten().to_numpy().reshape(len(column), -1)
    except (pa.ArrowException, OSError, KeyError, ValueError, AttributeError) as error:
        raise folder.damaged(name) from error
