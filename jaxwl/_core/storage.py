"""Stored files: written whole or not at all, versioned, and never pickled."""

import json
import os
import secrets
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeAlias

import numpy as np

from jaxwl._core.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

FORMAT_VERSION = 2  # of the files written; every earlier version still opens


class ArrayBlocks(NamedTuple):
    """An array too large for memory, which `save_record` takes as its bytes in C order."""

    shape: tuple[int, ...]
    dtype: np.dtype
    blocks: Iterable[bytes]


def check_destination(path: PathLike, *, overwrite: bool) -> None:
    """Refuse a path that cannot or must not be written. Call it before long work, too."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist")
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: is not a regular file")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path}: already exists; pass --overwrite (overwrite=True) to replace it")


@contextmanager
def atomic_write(path: PathLike, *, overwrite: bool) -> Iterator[IO[bytes]]:
    """A binary file that takes the name `path` only once it is complete and on disk."""
    check_destination(path, overwrite=overwrite)
    final = Path(path).resolve()
    partial = final.with_name(f".{final.name[:100]}.{secrets.token_hex(4)}.partial")
    try:
        with open(partial, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        check_destination(path, overwrite=overwrite)
        os.replace(partial, final)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def save_record(
    path: PathLike, kind: str, header: Mapping[str, Any], arrays: Mapping[str, Any], *, overwrite: bool
) -> None:
    """Write an `.npz` of `arrays`, plus `header`: JSON text that names the kind and the format version."""
    text = json.dumps({"kind": kind, "format_version": FORMAT_VERSION, **header})
    with atomic_write(path, overwrite=overwrite) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in {"header": text, **arrays}.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                if isinstance(array, ArrayBlocks):
                    layout = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
                    np.lib.format.write_array_header_1_0(member, layout)
                    member.writelines(array.blocks)
                else:
                    np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def load_record(path: PathLike, kind: str | None) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and the arrays that `save_record` wrote. `kind=None` takes any kind."""
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            header = dict(json.loads(str(arrays.pop("header"))))
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{path}: not a file that jaxwl wrote, or a damaged one") from error
    check_header(path, header, kind or header.get("kind", "stored"))
    return header, arrays


def check_header(path: PathLike, header: Mapping[str, Any], kind: str) -> None:
    if header.get("kind") != kind:
        raise InputError(f"{path}: is a jaxwl {header.get('kind')} file, where {kind} was expected")
    if header.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path}: has format version {header.get('format_version')}, and this jaxwl reads versions "
            f"1 to {FORMAT_VERSION}; upgrade jaxwl"
        )


@contextmanager
def naming_file(path: PathLike) -> Iterator[None]:
    """Put the file's name before any complaint about a record that was read from it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (KeyError, TypeError) as error:
        raise InputError(f"{path}: is damaged ({error!r})") from error
