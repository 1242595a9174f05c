"""Collections in memory, whose text may be paths or SMILES, and data frames."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._core.storage import PathLike
from jaxwl._graphs import GraphSet
from jaxwl._graphs.build import shifted
from jaxwl._graphs.convert import from_memory
from jaxwl._graphs.fields import Fields, listed, missing_name
from jaxwl._graphs.molecules import from_molecules, is_molecule
from jaxwl._readers import ReadOptions, read_graphs

# Atoms, bonds, branches and ring closures, and then perhaps a CXSMILES block. No usual file name fits.
_ATOM = r"(?:\[[^\[\]]+\]|Cl|Br|[BCNOPSFIbcnops*])"
_SMILES = re.compile(rf"\s*{_ATOM}(?:{_ATOM}|[-=#$:/\\.()%0-9<>~])*+(?:\s+\|.*\|)?\s*")


def is_path(data: object) -> bool:
    return _is_path_type(type(data))  # type: ignore[arg-type]


@lru_cache(maxsize=64)
def _is_path_type(kind: type) -> bool:
    return issubclass(kind, str) or hasattr(kind, "__fspath__")


def is_smiles(data: object) -> bool:
    """Whether `data` is text that is spelled like SMILES and names no file."""
    return isinstance(data, str) and bool(_SMILES.fullmatch(data)) and not os.path.lexists(data)


def from_path(path: PathLike, fields: Fields) -> GraphSet:
    options = ReadOptions(**fields.given())
    try:
        return read_graphs(path, options)
    except (InputError, OSError):
        if is_smiles(path):
            raise InputError(f"{path}: no such file or folder; if it is SMILES, pass it in a list") from None
        raise


def holds_molecules(items: Sequence[Any]) -> bool:
    """One item that is plainly a molecule makes all text SMILES, so that a bad one is reported as such."""
    return any(is_smiles(item) or is_molecule(item) for item in items)


def from_items(items: Sequence[Any], fields: Fields, first: int = 0) -> GraphSet:
    """Graphs, paths or molecules. Errors count positions from `first`."""
    kinds = set(map(type, items))
    if not any(map(_is_special, kinds)):
        return from_memory(items, fields, first)
    if holds_molecules(items):
        options, place = ReadOptions(**fields.given()), shifted("molecule {}".format, first)
        if all(map(_may_be_molecule, kinds)):
            graphs = from_molecules(items, fields, place, skip_invalid=options.skip_invalid)
            return replace(graphs, options=options)
        items = [
            from_items([x], fields, first + at) if holds_molecules([x]) else x for at, x in enumerate(items)
        ]
    unfitted = replace(fields, attribute_scale=fields.fixed_scale)  # one scale must serve all files
    return from_memory([from_path(x, unfitted) if is_path(x) else x for x in items], fields, first)


@lru_cache(maxsize=64)
def _is_special(kind: type) -> bool:
    return _is_path_type(kind) or hasattr(kind, "GetAtomWithIdx")


def _may_be_molecule(kind: type) -> bool:
    """Text, a molecule, or what stands for a missing one in a column."""
    return (
        issubclass(kind, str | float | None) or hasattr(kind, "GetAtomWithIdx") or kind.__name__ == "NAType"
    )


def is_frame(data: Any) -> bool:
    """Whether `data` is a table with a column of graphs or molecules. A table of numbers is a matrix."""
    if type(data) is np.ndarray:
        return data.ndim == 2 and data.shape[1] == 1 and data.dtype.kind in "OUT"
    return hasattr(type(data), "columns") and hasattr(type(data), "dtypes") and bool(_other_columns(data))


def _other_columns(frame: Any) -> list[Any]:
    """The columns that do not hold numbers."""
    return [name for name in frame.columns if np.asarray(frame[name][:1]).dtype.kind not in "biuf"]


def frame_column(frame: Any, options: ReadOptions) -> list[Any]:
    """The graphs or molecules of a frame."""
    if isinstance(frame, np.ndarray):
        return frame[:, 0].tolist()
    if options.smiles_column is not None:
        return list(_column(frame, options.smiles_column))
    names = _other_columns(frame)
    others = [name for name in names if name not in (options.id_column, *listed(options.target))]
    found = (
        [name for name in names if str(name).lower() == "smiles"]
        or [name for name in names if "smiles" in str(name).lower()]
        or [name for name in others if not any(isinstance(cell, str) for cell in frame[name][:1])]
        or others
    )
    if len(found) != 1:
        raise InputError(
            f"the frame has the columns {', '.join(map(repr, frame.columns))}; "
            "pass the one that holds the graphs or molecules, or name it as smiles_column="
        )
    return list(_column(frame, found[0]))


def from_frame(frame: Any, fields: Fields) -> GraphSet:
    options = ReadOptions(**fields.given())
    items = frame_column(frame, options)
    for_paths = replace(options, target=None, id_column=None, smiles_column=None)
    graphs = from_items(items, for_paths if isinstance(fields, ReadOptions) else fields)
    if options.target is None and options.id_column is None:
        return graphs
    rows = np.arange(len(items))
    if options.skip_invalid and graphs.smiles is not None:
        rows = graphs.graph_ids()
    if len(rows) != len(graphs):
        raise InputError(f"the frame has {len(items):,} rows, but they hold {len(graphs):,} graphs")
    if options.id_column is not None:
        graphs = replace(graphs, ids=np.asarray(_column(frame, options.id_column))[rows])
    if names := listed(options.target):
        columns = [np.asarray(_column(frame, name))[rows] for name in names]
        targets = columns[0] if len(names) == 1 else np.stack(columns, axis=1)
        graphs = replace(graphs, targets=targets, target_names=tuple(map(str, names)))
    return graphs


def _column(frame: Any, name: str) -> Any:
    names = list(getattr(frame, "columns", ()))
    if name not in names:
        raise missing_name("the frame", name, names)
    if names.count(name) > 1:
        raise InputError(f"the frame has several columns called {name!r}")
    return frame[name]
