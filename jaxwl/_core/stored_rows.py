"""A shard of embeddings on disk: two `.npy` files, or one Parquet file."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from jaxwl._core.shard_folder import ShardFolder, open_complete
from jaxwl._core.storage import PathLike, naming_file

KIND = "embeddings"
FORMATS = ("npy", "parquet")


def _names(folder: ShardFolder, number: int) -> list[str]:
    if folder.manifest["shard_format"] == "parquet":
        return [f"embeddings-{number:06}.parquet"]
    return [f"embeddings-{number:06}.npy", f"ids-{number:06}.npy"]


def has_rows(folder: ShardFolder, number: int) -> bool:
    return all(map(folder.has, _names(folder, number)))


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
        counts = folder.manifest["counts"]
    rows, done = np.empty((0, 0), np.float32), 0
    for number, count in enumerate(counts):
        name = _names(folder, number)[0]
        part = folder.read_array(name) if name.endswith(".npy") else _read_parquet(folder, name)
        if not number:
            rows = np.empty((sum(counts), *part.shape[1:]), np.float32)
        if part.shape != (count, rows.shape[-1]):
            raise folder.damaged(name)
        rows[done : done + count] = part
        done += count
    return rows


def _read_parquet(folder: ShardFolder, name: str) -> np.ndarray:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with open(folder.path / name, "rb") as file:
            column = pq.ParquetFile(file).read(["embedding"])["embedding"].combine_chunks()
        return column.flatten().to_numpy().reshape(len(column), -1)
    except (pa.ArrowException, OSError, KeyError) as error:
        raise folder.damaged(name) from error
