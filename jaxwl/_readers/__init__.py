"""Graph files. A reader yields validated chunks, and imports its libraries only when its format is met."""

from jaxwl._readers.formats import read_chunks, read_graphs, source_files
from jaxwl._readers.options import ReadOptions, Report

__all__ = ["ReadOptions", "Report", "read_chunks", "read_graphs", "source_files"]
