import pytest

from jaxwl._graphs import molecules
from jaxwl._readers import chunks, edges, files, table


@pytest.fixture(params=["whole", "chunked"], autouse=True)
def chunking(request, monkeypatch):
    """Every reader test runs again with blocks and chunks so small that each boundary is crossed.

    Python's `csv` parses those, and pyarrow the whole files.
    """
    if request.param == "whole":
        monkeypatch.setattr(table, "_SMALL_BLOCK", 0)
    if request.param == "chunked":
        if "data" in request.fixturenames:
            monkeypatch.setattr(chunks, "CHUNK_NODES", 5000)
            return
        monkeypatch.setattr(files, "BLOCK_CHARACTERS", 7)
        monkeypatch.setattr(chunks, "CHUNK_NODES", 3)
        monkeypatch.setattr(chunks, "_SPOOL_BYTES", 16)
        monkeypatch.setattr(edges, "_GRAPHS_IN_CHUNK", 2)
        monkeypatch.setattr(molecules, "BATCH_MOLECULES", 2)
        monkeypatch.setattr(molecules, "_FEW_BATCHES", 10**9)
