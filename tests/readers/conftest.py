import pytest

from jaxwl._readers import chunks, edges, files, smiles


@pytest.fixture(params=["whole", "chunked"], autouse=True)
def chunking(request, monkeypatch):
    """Every reader test runs again with blocks and chunks so small that each boundary is crossed."""
    if request.param == "chunked":
        if "data" in request.fixturenames:
            monkeypatch.setattr(chunks, "CHUNK_NODES", 5000)
            return
        monkeypatch.setattr(files, "BLOCK_CHARACTERS", 7)
        monkeypatch.setattr(chunks, "CHUNK_NODES", 3)
        monkeypatch.setattr(chunks, "_SPOOL_BYTES", 16)
        monkeypatch.setattr(edges, "_GRAPHS_IN_CHUNK", 2)
        monkeypatch.setattr(smiles, "_MOLECULES_IN_CHUNK", 2)
