"""A folder of shards. A file has its name only once it is whole, and `_job.json` says when all are there."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._core.storage import FORMAT_VERSION, PathLike, atomic_write, check_header

# Parquet readers pass over names that start with _ or a dot.
MANIFEST = "_job.json"
_REPLACEMENT = "_replacement"
_SHARD = re.compile(r"(embeddings|ids|distances)-([0-9-]+|rows|columns)\.(npy|parquet)")
_PARTIAL = re.compile(r"\..+\.[0-9a-f]{8}\.partial")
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
    def __init__(self, path: Path, manifest: dict[str, Any]) -> None:
        self.path, self.manifest = path, manifest

    def has(self, name: str) -> bool:
        return (self.path / name).is_file()

    def write(self, name: str, save: Callable[[IO[bytes]], object]) -> None:
        with atomic_write(self.path / name, overwrite=True) as file:
            save(file)

    def write_array(self, name: str, array: np.ndarray) -> None:
        def save(file: IO[bytes]) -> None:
            # np.save would report a full disk without the cause or the file.
            np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
            file.write(array.ravel().view(np.uint8).data)

        array = np.ascontiguousarray(array)
        self.write(name, save)

    def read_array(self, name: str) -> np.ndarray:
        try:
            return np.load(self.path / name, allow_pickle=False)
        except (ValueError, EOFError, FileNotFoundError) as error:
            raise self.damaged(name) from error

    def damaged(self, name: str) -> InputError:
        return InputError(f"{self.path / name}: is missing or damaged; remove it, and run the job again")

    def note(self, **facts: Any) -> None:
        self.manifest |= facts
        self.write(MANIFEST, lambda file: file.write(json.dumps(self.manifest, indent=1).encode()))


def open_complete(path: PathLike, kind: str) -> ShardFolder:
    if (manifest := _manifest(Path(path))) is None:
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
    if not ours and not all(_PARTIAL.fullmatch(name) for name in os.listdir(path)):
        raise InputError(f"{path}: holds other files; name a new or empty folder")


@contextmanager
def open_job(path: PathLike, kind: str, job: Mapping[str, Any], *, overwrite: bool) -> Iterator[ShardFolder]:
    """The folder for `job`, new or resumed, marked complete on a clean exit.

    With `overwrite`, another job's shards stay until their replacement is complete.
    """
    check_folder(path)
    (path := Path(path)).mkdir(exist_ok=True)
    job = json.loads(json.dumps({"kind": kind, "format_version": FORMAT_VERSION, **job}))
    with _locked(path):
        home, staged = path, path / _REPLACEMENT
        difference = _difference(_manifest(path), job)
        if difference or (not (path / MANIFEST).exists() and (staged / MANIFEST).exists()):
            if not overwrite:
                raise InputError(
                    f"{path}: was started with {difference or '--overwrite'}, so this job cannot resume it; "
                    "name another folder, or pass --overwrite (overwrite=True)"
                )
            (home := staged).mkdir(exist_ok=True)
            if _difference(_manifest(staged), job):
                _remove_job(staged)
        _remove(home, _PARTIAL)
        folder = ShardFolder(home, _manifest(home) or job)
        if not folder.has(MANIFEST):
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


def _manifest(path: Path) -> dict[str, Any] | None:
    try:
        return dict(json.loads((path / MANIFEST).read_bytes()))
    except FileNotFoundError:
        return None
    except (ValueError, TypeError) as error:
        raise InputError(f"{path / MANIFEST}: is damaged; name another folder") from error


def _difference(manifest: Mapping[str, Any] | None, job: Mapping[str, Any]) -> str | None:
    keys = [key for key in job if manifest is not None and manifest.get(key) != job[key]]
    return _DIFFERENCES.get(keys[0], f"another {keys[0].replace('_', ' ')}") if keys else None


def _remove(path: Path, pattern: re.Pattern[str]) -> None:
    for name in filter(pattern.fullmatch, os.listdir(path)):
        (path / name).unlink()


def _remove_job(path: Path) -> None:
    (path / MANIFEST).unlink(missing_ok=True)
    _remove(path, _SHARD)
    _remove(path, _PARTIAL)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """One job at a time. The lock ends with its process; a file system without locks goes unguarded."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            stack.callback(os.close, descriptor := os.open(path, os.O_RDONLY))
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"{path}: another job is writing there") from None
            except OSError:
                pass
        yield
