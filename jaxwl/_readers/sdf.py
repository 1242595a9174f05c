"""SD files and mol files, as a table of mol blocks, names and data fields."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from jaxwl._core.errors import InputError
from jaxwl._graphs import GraphSet
from jaxwl._readers.cells import Batch, batch_of
from jaxwl._readers.files import MAX_LINE, File
from jaxwl._readers.options import ReadOptions, Report
from jaxwl._readers.smiles import read_smiles
from jaxwl._readers.table import Row, Table

_END = re.compile(r"\n\$\$\$\$[ \t]*\n")
_FIELD = re.compile(r"\n>[^<\n]*<(.+)>.*((?:\n.+)*)")


class SdfTable(Table):
    def scan(self) -> None:
        self.options = replace(self.options, smiles_column="1")
        fields = {
            match[1]: None for _, block in self.file.blocks() for match in _FIELD.finditer("\n" + block)
        }
        title = "title" if "name" in map(str.lower, fields) else "name"
        self.header = Row(0, ["mol block", title, *fields])
        self.sample = [self.header]

    def batches(self, width: int, kind: str = "string", blanks: bool = False) -> Iterator[Batch]:
        rest, line = "", 1
        for _, block in chain(self.file.blocks(), [(0, "\n$$$$\n")]):
            *records, rest = _END.split(rest + block)
            if len(rest) > MAX_LINE:
                raise InputError(
                    f"{self.place(line)}: the record is over the limit of {MAX_LINE:,} characters"
                )
            rows = []
            for record in records:
                if record.strip():
                    molecule, end, data = record.partition("\nM  END")
                    fields = {name: text.strip() for name, text in _FIELD.findall(data)}
                    values = (fields.get(name, "") for name in self.sample[0].cells[2:])
                    rows.append([line, f"{molecule}{end}\n", record.partition("\n")[0].strip(), *values])
                line += record.count("\n") + 2
            if rows:
                yield batch_of(rows)


def read_sdf(file: File, options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    return read_smiles(SdfTable(file, options), report)
