"""Graph files. A reader yields validated chunks, and imports its libraries only when its format is met."""

import importlib
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxwl._errors import InputError, check_choice
from jaxwl._graphs import GraphSet, concatenate
from jaxwl._graphs.build import check_size
from jaxwl._readers.files import File, list_files
from jaxwl._readers.options import ReadOptions, Report
from jaxwl._storage import PathLike

__all__ = ["ReadOptions", "Report", "read_chunks", "read_graphs"]


def read_graphs(
    path: PathLike,
    options: ReadOptions = ReadOptions(),  # noqa: B008
    report: Report | None = None,
) -> GraphSet:
    """Every graph at `path`, with its id."""
    return concatenate(list(read_chunks(path, options, report or Report())))


def read_chunks(path: PathLike, options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    from jaxwl._readers import tu

    report.format = "tu"
    return tu.read(list_files(Path(path)), options, report)
