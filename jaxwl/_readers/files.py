"""Text that may lie in a plain file, a gzip file or a zip archive."""

import gzip
import io
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any

from jaxwl._core.errors import InputError

BLOCK_CHARACTERS = 1 << 20
MAX_LINE = 1 << 27
MAX_DOCUMENT = 1 << 29  # parsed, a document takes some 20 times as much memory
# Real graph data shrinks 3 to 30 times; deflate can reach 1,000.
MAX_EXPANSION = 200
_ALWAYS_UNPACKED = 1 << 26
_LINES_CHARACTERS = 1 << 12
_PROBED_BYTES = 1 << 19


@dataclass
class File:
    """A file on disk, or the `member` of a zip archive."""

    path: Path
    member: str | None = None
    archive: zipfile.ZipFile | None = None  # shared by the members, and closed when the last is dropped
    probed: bool = False

    def __str__(self) -> str:
        return str(self.path if self.member is None else f"{self.path}/{PurePosixPath(self.member)}")

    @cached_property
    def name(self) -> str:
        """The name in lower case, without folders and `.gz`."""
        return PurePosixPath(self.member or self.path.name).name.lower().removesuffix(".gz")

    @cached_property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def folder(self) -> PurePath:
        return (self.path if self.member is None else self.path / self.member.lstrip("/")).parent

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _named_errors(self), ExitStack() as stack:
            if self.archive is None or self.member is None:
                stream: Any = stack.enter_context(open(self.path, "rb"))
                packed_size = self.path.stat().st_size
            else:
                entry = self.archive.getinfo(self.member)
                # zipfile unpacks the other methods without any bound on memory.
                if entry.flag_bits & 1 or entry.compress_type not in (
                    zipfile.ZIP_STORED,
                    zipfile.ZIP_DEFLATED,
                ):
                    raise InputError(
                        f"{self}: is encrypted or unusually compressed; unpack the archive first"
                    )
                stream, packed_size = stack.enter_context(_member(self.archive, entry)), entry.compress_size
            if str(self).lower().endswith((".gz", ".graphmlz")):
                # Unpacking is far quicker than parsing, so a look ahead refuses most bombs before any is parsed.
                probe, buffer = _GuardedGzip(self, stream, packed_size), bytearray(1 << 16)
                while not self.probed and stream.tell() < _PROBED_BYTES and probe.readinto(buffer):
                    pass
                stream.seek(0)
                self.probed = True
                stream = io.BufferedReader(_GuardedGzip(self, stream, packed_size))
            yield stream

    def blocks(self, size: int | None = None) -> Iterator[tuple[int, str]]:
        """Runs of whole lines, each ended by LF, with the number of the first."""
        with self.open() as stream, io.TextIOWrapper(stream, "utf-8-sig") as text:
            line = 1
            while block := text.read(size or BLOCK_CHARACTERS):
                block += text.readline(MAX_LINE)
                if not block.endswith("\n"):
                    if len(block) >= MAX_LINE:
                        line += block.count("\n")
                        raise InputError(f"{self}, line {line}: is over the limit of {MAX_LINE:,} characters")
                    block += "\n"
                if "\0" in block:
                    raise InputError(f"{self}: is not UTF-8 text, as it holds null bytes")
                yield line, block
                line += block.count("\n")

    def lines(self) -> Iterator[tuple[int, str]]:
        """The lines that are not blank, with their numbers."""
        for first, block in self.blocks(_LINES_CHARACTERS):
            yield from (entry for entry in enumerate(block.split("\n"), first) if entry[1].strip())

    def content(self) -> bytes:
        with self.open() as stream:
            blocks = list(islice(iter(lambda: stream.read(1 << 20), b""), (MAX_DOCUMENT >> 20) + 1))
        if sum(map(len, blocks)) > MAX_DOCUMENT:
            raise InputError(
                f"{self}: is over this format's limit of {MAX_DOCUMENT >> 20} MB; use an edge list"
            )
        return b"".join(blocks)

    def text(self) -> str:
        with _named_errors(self):
            return io.TextIOWrapper(io.BytesIO(self.content()), "utf-8-sig").read()


@contextmanager
def _named_errors(place: object) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InputError(f"{place}: cannot be unpacked, and may be cut short ({error})") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{place}: is not UTF-8 text; save it with that encoding") from error


def _member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    try:
        return archive.open(entry)
    except (OSError, ValueError, OverflowError) as error:  # a damaged offset or name
        raise zipfile.BadZipFile(error) from error


class _GuardedGzip(io.RawIOBase):
    """A gzip file states no reliable size, so its expansion is checked as it is read."""

    def __init__(self, file: File, stream: IO[bytes], packed_size: int) -> None:
        self._file, self._stream, self._gzip = file, stream, gzip.GzipFile(fileobj=stream)
        self._packed_size, self._unpacked = packed_size, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._gzip.readinto(buffer)
        self._unpacked += count
        _check_expansion(self._file, min(self._stream.tell(), self._packed_size), self._unpacked)
        return count


def _check_expansion(place: object, packed: int, unpacked: int) -> None:
    if unpacked > max(_ALWAYS_UNPACKED, MAX_EXPANSION * packed):
        raise InputError(
            f"{place}: unpacks to more than {MAX_EXPANSION} times its size, which is the limit; "
            "if it is sound, unpack it yourself"
        )


def list_files(path: Path, archive: Path | IO[bytes] | None = None) -> list[File]:
    """The file at `path`, or those in that folder or zip archive, in natural order (2 before 10).

    `archive` is the content of a zip archive whose name does not tell. Its members keep their order.
    """
    if path.is_dir():
        files = []
        for folder, folders, names in os.walk(path, onerror=_raise):
            folders[:] = [name for name in folders if _visible(name)]
            files += [File(Path(folder, name)) for name in names if _visible(name)]
    elif archive or path.suffix.lower() == ".zip":
        with _named_errors(path):
            opened = zipfile.ZipFile(archive or path)
        members = [member for member in opened.infolist() if member.filename[-1:] not in "/"]
        _check_expansion(path, path.stat().st_size, sum(member.file_size for member in members))
        names = [member.filename for member in members]
        files = [File(path, name, opened) for name in names if all(map(_visible, PurePosixPath(name).parts))]
    else:
        if path.stat() and not path.is_file():
            raise InputError(f"{path}: is not a regular file; save the graphs to a file first")
        return [File(path)]
    return files if archive else sorted(files, key=_natural_key)


def _raise(error: OSError) -> None:
    raise error


def _visible(name: str) -> bool:
    return name == ".." or not (name.startswith(".") or name == "__MACOSX")


def _natural_key(file: File) -> tuple[list[Any], str]:
    parts = re.split("([0-9]+)", str(file).casefold())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], str(file)
