"""Parquet, read by pyarrow: a table of molecules or edges, or one graph a row as Hugging Face stores them."""

from collections.abc import Iterator
from itertools import repeat
from typing import TYPE_CHECKING

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs import GraphSet
from jaxwl._readers.cells import Batch, Cells, cells_of
from jaxwl._readers.documents import parsing
from jaxwl._readers.json_graphs import from_records
from jaxwl._readers.options import Report
from jaxwl._readers.table import SAMPLE_ROWS, Row, Table

if TYPE_CHECKING:
    import pyarrow

_INDEX = "__index_level_0__"
_TABLE_ROWS = 1 << 16
_GRAPH_ROWS = 1 << 10


class ParquetTable(Table):
    def scan(self) -> None:
        for _, batch in self.stored(SAMPLE_ROWS):
            self.header = Row(0, batch.schema.names)
            rows = zip(*(_text(column).to_pylist() for column in batch.columns), strict=True)
            self.sample = [self.header, *(Row(line, list(cells)) for line, cells in enumerate(rows, 1))]
            break

    def place(self, line: int) -> str:
        return f"{self.file}, row {line}"

    def stored(self, size: int) -> Iterator[tuple[np.ndarray, "pyarrow.RecordBatch"]]:
        from pyarrow.parquet import ParquetFile

        with self.file.open() as stream, parsing(self.file, "Parquet"):
            done = 1
            for batch in filter(len, ParquetFile(stream).iter_batches(size, use_threads=False)):
                batch.validate(full=True)
                if _INDEX in (names := batch.schema.names):  # first and nameless, as pandas puts it in CSV
                    names.remove(_INDEX)
                    batch = batch.select([_INDEX, *names]).rename_columns(["", *names])
                yield np.arange(done, done := done + len(batch)), batch

    def batches(self, width: int, kind: str = "string", blanks: bool = False) -> Iterator[Batch]:
        return (Batch(rows, list(map(_text, batch.columns))) for rows, batch in self.stored(_TABLE_ROWS))


def _text(column: Cells) -> Cells:
    """As a CSV file would hold the column, so that one set of rules serves both. Lists and bytes are blank."""
    try:
        text = column.cast("string")
    except (ValueError, NotImplementedError):
        return cells_of(repeat("", len(column)))
    return text.fill_null(cells_of([""])[0])


def has_records(table: Table) -> bool:
    return table.header is not None and "edge_index" in table.header.cells


def read_records(table: Table, report: Report) -> Iterator[GraphSet]:
    if not isinstance(table, ParquetTable):
        raise InputError(f"{table.file}: only Parquet files hold records; for JSON, pass --input-format json")
    batches = table.stored(_GRAPH_ROWS)
    records = (
        x for rows, batch in batches for x in zip(map(table.place, rows), batch.to_pylist(), strict=True)
    )
    with parsing(table.file, "Parquet"):
        yield from from_records(records, table.options, report)
