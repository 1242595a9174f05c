"""Paths, archives, limits and downloads."""

import gzip
import io
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import jaxwl
from jaxwl import InputError
from jaxwl._readers import files
from tests.files import random_graphs, read, tu_parts, write, write_tu

PARTS = tu_parts(random_graphs(0))


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


TU_ZIP = zipped({f"SET/SET_{part}.txt": text for part, text in PARTS.items()})


def test_a_zip_of_mixed_files(tmp_path):
    path = write(
        tmp_path / "all.zip", zipped({"x/b10.edges": "0 1\n", "x/b9.g6": "Bw\nCh\n", "../A.s6": ":Fa@x^"})
    )
    graphs = read(path)
    assert graphs.sizes.tolist() == [7, 3, 4, 2]
    assert graphs.ids.tolist() == ["../A.s6", "x/b9.g6:0", "x/b9.g6:1", "x/b10.edges"]


def test_the_format_can_be_named(tmp_path):
    path = write(tmp_path / "graphs", "Bw\n")
    assert read(path, format="graph6").sizes.tolist() == read(tmp_path, format="graph6").sizes.tolist() == [3]
    for where in (path, tmp_path):
        with pytest.raises(InputError, match="--input-format"):
            read(where)


def test_paths_serve_wherever_graphs_do(tmp_path):
    first, second = write(tmp_path / "a.g6", "Bw\n"), write(tmp_path / "b.txt", "u v w\n0 1 0.5\n")
    assert jaxwl.as_graphs([first, str(second)]).n_node.tolist() == [3, 2]
    assert jaxwl.as_graphs(second, weight="w").edges["weight"].tolist() == [0.5, 0.5]
    with pytest.raises(FileNotFoundError):
        jaxwl.read(tmp_path / "absent.g6")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.zip", TU_ZIP[:-30], "cannot be unpacked"),
        ("a.zip", zipped({}), "holds no graph files"),
        ("a.zip", zipped({"a.g6": "Bw\n"}, zipfile.ZIP_BZIP2), "unusually compressed"),
        ("a.zip", zipped({"a.g6": "Bw\n" * 100_000}), "unpacks to more than 200 times"),
        ("a.g6.gz", gzip.compress(b"Bw\n" * 100)[:-6], "cannot be unpacked"),
        ("a.g6.gz", b"Bw\n", "cannot be unpacked"),
        ("a.g6.gz", gzip.compress(b"\n" * 10_000_000), "unpacks to more than 200 times"),
        ("a.g6", b"B" * 2_000_000, "line 1: is over the limit"),
        ("a.txt", "0 1\n".encode("utf-16-le"), "not UTF-8"),
    ],
    ids=range(9),
)
def test_damaged_and_oversized_files(tmp_path, monkeypatch, name, content, message):
    monkeypatch.setattr(files, "_ALWAYS_UNPACKED", 1000)
    monkeypatch.setattr(files, "MAX_LINE", 1000)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)


def test_reading_loads_no_heavy_library(tmp_path):
    paths = [
        write_tu(tmp_path / "tu", PARTS),
        write(tmp_path / "a.g6", "Bw\n"),
        write(tmp_path / "a.txt", "a b\n"),
    ]
    script = (
        "import sys; from jaxwl._inputs import to_graph_set\n"
        "for path in sys.argv[1:]: to_graph_set(path)\n"
        "print({'jax', 'numba', 'pandas', 'networkx', 'scipy', 'rdkit'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, *paths], text=True) == "set()\n"


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A loopback server in place of the TU site. Give it `(status, body, stated length)` for each request."""
    answers = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, length = answers.pop(0) if self.path == "/sets/SET.zip" else (404, b"", 0)
            self.send_response(status)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("JAXWL_TU_URL", f"http://127.0.0.1:{server.server_port}/sets/")
        monkeypatch.setenv("JAXWL_TU_CACHE", str(tmp_path / "tu"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield answers
        server.shutdown()


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((404, b"", 0), "answered 404"),
        ((200, TU_ZIP[:100], len(TU_ZIP)), "failed"),
        ((200, b"<html>", 6), "is damaged"),
        ((200, TU_ZIP[:60] + b"xx" + TU_ZIP[62:], len(TU_ZIP)), "is damaged"),
    ],
    ids=["absent", "cut", "page", "corrupt"],
)
def test_a_broken_download_is_not_kept_and_a_good_one_is(mirror, tmp_path, answer, message):
    mirror += [answer, (200, TU_ZIP, len(TU_ZIP))]
    with pytest.raises(InputError, match=f"tu:SET: .*{message}"):
        jaxwl.read("tu:SET")
    assert list((tmp_path / "tu").iterdir()) == []
    assert len(jaxwl.read("tu:SET").n_node) == 6
    assert not mirror
    assert len(jaxwl.read("tu:SET").n_node) == 6


def test_a_name_cannot_leave_the_cache(mirror):
    with pytest.raises(InputError, match="not the name of a TU data set"):
        jaxwl.read("tu:../SET")
