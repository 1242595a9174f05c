"""Stored files: written whole or not at all, versioned, and never pickled."""

import json
import math
import os
import re
import secrets
import sys
import time
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, NamedTuple, TypeAlias

import numpy as np

from jaxwl._core.errors import InputError, check_choice

PathLike: TypeAlias = str | os.PathLike[str]

FORMAT_VERSION = 2  # of the files written; every earlier version still opens
PARTIAL = re.compile(r"\.(.+)\.[0-9a-f]{8}\.partial", re.DOTALL)  # a file that is being written
_STEM_LENGTH = 50  # of a name within that of its partial file, which must fit in 255 bytes
_LOCK_DELAY_SECONDS = 1  # far more than a writer takes to lock the file that it made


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


def image_format(path: PathLike) -> str:
    """The format of the picture to write, by its file's ending."""
    return check_choice(f"{path}: the ending", Path(path).suffix[1:].lower(), ("png", "svg", "pdf"))


@contextmanager
def locked(path: Path) -> Iterator[bool | None]:
    """Lock a file or folder for the block, or until the process dies.

    Yields whether the lock was free, or None on a system without locks.
    """
    if sys.platform == "win32":
        yield None
        return
    import fcntl

    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            free: bool | None = True
        except OSError as error:
            free = False if isinstance(error, BlockingIOError) else None
        yield free
    finally:
        os.close(descriptor)


def _remove_abandoned(folder: Path, stem: str) -> None:
    """Remove what killed processes left while they wrote this file. A live writer holds a lock on its own."""
    with suppress(OSError):
        for name in os.listdir(folder):
            if (match := PARTIAL.fullmatch(name)) and match[1] == stem:
                with suppress(OSError), locked(partial := folder / name) as free:
                    # An empty one may be about to be locked. Windows refuses to remove an open file.
                    status = partial.stat()
                    settled = status.st_size or time.time() - status.st_mtime > _LOCK_DELAY_SECONDS
                    if (free and settled) or sys.platform == "win32":
                        partial.unlink()


@contextmanager
def atomic_write(path: PathLike, *, overwrite: bool, tidy: bool = True) -> Iterator[IO[bytes]]:
    """A binary file that takes the name `path` only once it is complete and on disk.

    `tidy` clears away earlier attempts that were killed, which takes a listing of the folder.
    """
    check_destination(path, overwrite=overwrite)
    final = Path(path).resolve()
    if tidy:
        _remove_abandoned(final.parent, final.name[:_STEM_LENGTH])
    partial = final.with_name(f".{final.name[:_STEM_LENGTH]}.{secrets.token_hex(4)}.partial")
    try:
        with open(partial, "x+b") as file, locked(partial):
            yield file
            file.flush()
            os.fsync(file.fileno())
            file.close()
            check_destination(path, overwrite=overwrite)
            os.replace(partial, final)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def storable(array: np.ndarray) -> np.ndarray:
    """An array that needs no pickle: Python objects become text."""
    return array.astype(object).astype(str) if array.dtype.kind in "OT" else array


def save_record(
    path: PathLike, kind: str, header: Mapping[str, Any], arrays: Mapping[str, Any], *, overwrite: bool
) -> None:
    """Write an `.npz` of `arrays`, plus `header`: JSON text that names the kind and the format version."""
    text = json.dumps({"kind": kind, "format_version": FORMAT_VERSION, **header, "arrays": list(arrays)})
    with atomic_write(path, overwrite=overwrite) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in {"header": text, **arrays}.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                if isinstance(array, ArrayBlocks):
                    layout = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
                    np.lib.format.write_array_header_1_0(member, layout)
                    member.writelines(array.blocks)
                else:
                    np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def read_array(file: IO[bytes], size: int) -> np.ndarray:
    """The array of an `.npy` file of `size` bytes. Raises `ValueError` unless it fills the file exactly."""
    try:
        major, _ = np.lib.format.read_magic(file)
        read_header = (
            np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
        )
        shape, _, dtype = read_header(file)
    except (SyntaxError, TokenError, TypeError, RecursionError) as error:
        raise ValueError("the header is damaged") from error
    if file.tell() + math.prod(shape) * dtype.itemsize != size:  # before anything is allocated
        raise ValueError("the size is not the one that the header gives")
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)


def load_record(path: PathLike, kind: str | None) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and the arrays that `save_record` wrote. `kind=None` takes any kind."""
    with open(path, "rb") as file:
        try:
            arrays = {}
            with zipfile.ZipFile(file) as archive:
                for entry in archive.infolist():
                    with archive.open(entry) as member:
                        arrays[entry.filename.removesuffix(".npy")] = read_array(member, entry.file_size)
            header = dict(json.loads(str(arrays.pop("header"))))
            # A zip's list of contents has no checksum, so a member could vanish unnoticed.
            if set(header.pop("arrays", ())) - arrays.keys():
                raise KeyError("arrays")
        except MemoryError:
            raise
        except Exception as error:  # zipfile and its decompressors have a dozen kinds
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
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path}: is damaged ({error!r})") from error
