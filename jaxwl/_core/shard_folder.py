"""A folder of shards. A file has its name only once it is whole, and `_job.json` says when all are there."""

import json
import os
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._core.storage import (
    FORMAT_VERSION,
    PARTIAL,
    PathLike,
    atomic_write,
    check_header,
    locked,
    read_array,
    storable,
)

# Parquet readers pass over names that start with _ or a dot.
MANIFEST = "_job.json"
_JOURNAL = "_checksums"
_REPLACEMENT = "_replacement"
_SHARD = re.compile(r"(embeddings|ids|distances)-([0-9-]+|rows|columns)\.(npy|parquet)")
_DIFFERENCES = {
    "kind": "another kind of job",
    "input": "another input",
    "options": "other input options",
    "settings": "other settings",
    "fingerprint": "another ensemble",
}


class ShardSummary(NamedTuple):
    """What a job left in its folder: how many `graphs` in how many `shards`, of which `resumed` were there."""

    graphs: int
    shards: int
    resumed: int


class ShardFolder:
    """Each file has a checksum: in the journal while its job runs, and then in the manifest."""

    def __init__(self, path: Path, manifest: dict[str, Any]) -> None:
        self.path, self.manifest = path, manifest
        self._sound: set[str] = set()
        stated = manifest.get("checksums")
        self._checksums = dict(stated) if isinstance(stated, dict) else {}
        with suppress(FileNotFoundError):
            journal = (path / _JOURNAL).read_text("ascii", errors="replace")
            self._checksums |= dict(re.findall(r"^(\S+) ([0-9a-f]{8})$", journal, re.MULTILINE))

    def has(self, name: str) -> bool:
        """Whether the file is there and undamaged."""
        if name not in self._sound:
            with suppress(InputError), self.open(name):
                if not self.has_checksum(name) and name.endswith(".npy"):
                    self.read_array(name)
                self._sound.add(name)
        return name in self._sound

    def has_checksum(self, name: str) -> bool:
        """Files of format version 1 have none."""
        return name in self._checksums

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        """The file, if it matches its checksum."""
        if not (self.path / name).is_file():
            raise self.damaged(name)
        with open(self.path / name, "rb") as file:
            exempt = self.manifest.get("format_version") == 1 and not self.has_checksum(name)
            if not exempt and _checksum(file) != self._checksums.get(name):
                raise self.damaged(name)
            file.seek(0)
            yield file

    def write(self, name: str, save: Callable[[IO[bytes]], object]) -> None:
        with atomic_write(self.path / name, overwrite=True, tidy=False) as file:
            save(file)
            self._checksums[name] = _checksum(file)
            # A line that a crash loses or tears only has its file computed again.
            with open(self.path / _JOURNAL, "a", encoding="ascii") as journal:
                journal.write(f"\n{name} {self._checksums[name]}")
        self._sound.add(name)

    def write_array(self, name: str, array: np.ndarray) -> None:
        def save(file: IO[bytes]) -> None:
            # np.save would report a full disk without the cause or the file.
            np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
            file.write(array.ravel().view(np.uint8).data)

        array = np.ascontiguousarray(storable(array))
        self.write(name, save)

    def read_array(self, name: str) -> np.ndarray:
        with self.open(name) as file:
            try:
                return read_array(file, os.fstat(file.fileno()).st_size)
            except ValueError as error:
                raise self.damaged(name) from error

    def damaged(self, name: str) -> InputError:
        return InputError(f"{self.path / name}: is missing or damaged; run the job again to redo it")

    def note(self, *, complete: bool) -> None:
        self.manifest |= {"complete": complete, "checksums": self._checksums}
        with atomic_write(self.path / MANIFEST, overwrite=True, tidy=False) as file:
            file.write(json.dumps(self.manifest, indent=1).encode())
        (self.path / _JOURNAL).unlink(missing_ok=True)


def _checksum(file: IO[bytes]) -> str:
    file.seek(0)
    value = 0
    while block := file.read(1 << 20):
        value = zlib.crc32(block, value)
    return f"{value:08x}"


def open_complete(path: PathLike, kind: str) -> ShardFolder:
    if (manifest := read_manifest(Path(path))) is None:
        raise InputError(f"{path}: is not a folder of jaxwl {kind}, as it has no {MANIFEST}")
    check_header(path, manifest, kind)
    if not manifest.get("complete"):
        raise InputError(f"{path}: its job did not finish; run it again to resume")
    return ShardFolder(Path(path), manifest)


def check_folder(path: PathLike) -> None:
    """Refuse a destination that holds anything but a job of ours. Call it before long work, too."""
    path = Path(path)
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist")
    if path.exists() and not path.is_dir():
        raise InputError(f"{path}: is a file, where a folder for the shards is needed")
    ours = not path.exists() or (path / MANIFEST).exists() or (path / _REPLACEMENT / MANIFEST).exists()
    if not ours and not all(PARTIAL.fullmatch(name) for name in os.listdir(path)):
        raise InputError(f"{path}: holds other files; name a new or empty folder")


@contextmanager
def open_job(
    path: PathLike,
    kind: str,
    job: Mapping[str, Any],
    *,
    overwrite: bool,
    version1: Mapping[str, Any] | None = None,
) -> Iterator[ShardFolder]:
    """The folder for `job`, new or resumed, marked complete on a clean exit.

    With `overwrite`, another job's shards stay until their replacement is complete. `version1` holds other
    values by which a manifest of format version 1 may describe this same job.
    """
    check_folder(path)
    (path := Path(path)).mkdir(exist_ok=True)
    job = json.loads(json.dumps({"kind": kind, "format_version": FORMAT_VERSION, **job}))
    with locked(path) as free:
        if free is False:
            raise InputError(f"{path}: another job is writing there")
        home, staged = path, path / _REPLACEMENT
        difference = _difference(read_manifest(path), job, version1)
        if difference or (not (path / MANIFEST).exists() and (staged / MANIFEST).exists()):
            if not overwrite:
                raise InputError(
                    f"{path}: was started with {difference or '--overwrite'}, so this job cannot resume it; "
                    "name another folder, or pass --overwrite (overwrite=True)"
                )
            (home := staged).mkdir(exist_ok=True)
            if _difference(read_manifest(staged), job):
                _remove_job(staged)
        _remove(home, PARTIAL)
        folder = ShardFolder(home, read_manifest(home) or job)
        if not (home / MANIFEST).exists():
            _remove(home, _SHARD)
            folder.note(complete=False)
        yield folder
        folder.note(complete=True)
        if home is staged:
            _remove_job(path)
            for name in [*filter(_SHARD.fullmatch, os.listdir(staged)), MANIFEST]:
                os.replace(staged / name, path / name)
            folder.path = path
            with suppress(OSError):
                staged.rmdir()


def read_manifest(path: Path) -> dict[str, Any] | None:
    try:
        return dict(json.loads((path / MANIFEST).read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path / MANIFEST}: is damaged; name another folder") from error


def _difference(
    manifest: Mapping[str, Any] | None, job: Mapping[str, Any], version1: Mapping[str, Any] | None = None
) -> str | None:
    if manifest is None:
        return None
    same = {"settings"} if "fingerprint" in job else set()  # which covers them, whatever a release calls them
    if manifest.get("format_version") == 1:
        manifest = {"aggregation": "normalized", **manifest}
        same |= {"format_version", *(key for key, x in (version1 or {}).items() if manifest.get(key) == x)}
    keys = [key for key in job if key not in same and manifest.get(key) != job[key]]
    return _DIFFERENCES.get(keys[0], f"another {keys[0].replace('_', ' ')}") if keys else None


def _remove(path: Path, pattern: re.Pattern[str]) -> None:
    for name in filter(pattern.fullmatch, os.listdir(path)):
        (path / name).unlink()


def _remove_job(path: Path) -> None:
    (path / MANIFEST).unlink(missing_ok=True)
    (path / _JOURNAL).unlink(missing_ok=True)
    _remove(path, _SHARD)
    _remove(path, PARTIAL)
