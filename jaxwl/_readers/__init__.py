"""Graph files. A reader yields validated chunks, and imports its libraries only when its format is met."""

from jaxwl._readers.options import ReadOptions, Report
from jaxwl._readers.sources import read_chunks, read_column, read_graphs, source_files

__all__ = ["ReadOptions", "Report", "read_chunks", "read_column", "read_graphs", "source_files"]
