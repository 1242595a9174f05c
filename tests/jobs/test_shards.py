"""Streaming, resuming and clusters. Every result must equal the plain one."""

import errno
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import jraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxwl
from jaxwl import Graphs, InputError
from jaxwl._core import shard_folder
from jaxwl._inputs import to_graph_set
from jaxwl._jobs import embeddings, runner, source
from tests.files import random_graphs, tu_parts, write, write_tu

GRAPHS = random_graphs(5, 40)
SMALL = {"depth": 1, "members": 2, "width": 8}
FLAGS = [f"--{name}={value}" for name, value in SMALL.items()]


@pytest.fixture(scope="module")
def ensemble():
    return jaxwl.Ensemble(**SMALL)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_tu(tmp_path_factory.mktemp("input"), tu_parts(GRAPHS))


@pytest.fixture(scope="module")
def plain(ensemble):
    return ensemble.embed(jaxwl.as_graphs(GRAPHS, label="label"))


@pytest.fixture(autouse=True)
def no_compilation_cache(monkeypatch):
    monkeypatch.setattr("jaxwl._cli.models.cache_compilations", lambda: None)


def shard_files(output):
    return {file.name: (file.stat().st_ino, file.stat().st_mtime_ns) for file in output.glob("embeddings-*")}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@given(step=st.integers(1, 45), size=st.integers(1, 45), elements=st.integers(1, 200))
def test_shards_are_full_and_do_not_depend_on_the_readers_chunks(step, size, elements):
    graphs = to_graph_set(GRAPHS)
    expected = [[]]
    for cost in (graphs.sizes + graphs.arc_counts).tolist():
        if expected[-1] and (len(expected[-1]) == size or sum(expected[-1]) + cost > elements):
            expected.append([])
        expected[-1].append(cost)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "SHARD_ELEMENTS", elements)
        shards = list(source._recut((graphs.slice(at, at + step) for at in range(0, 40, step)), size))
    assert [(shard.sizes + shard.arc_counts).tolist() for shard in shards] == expected


def test_the_iterator(ensemble, path, plain):
    for graphs, options, first in ((path, {}, 1), (iter(GRAPHS), {"label": "label"}, 0)):
        ids, rows = zip(*jaxwl.embed_stream(graphs, ensemble, batch_size=16, **options), strict=True)
        assert list(map(len, rows)) == [16, 16, 8]
        assert np.array_equal(np.concatenate(rows), plain)
        assert np.concatenate(ids).tolist() == list(range(first, first + 40))


def test_an_endless_source_is_read_only_as_needed_and_errors_keep_their_position(ensemble):
    assert len(next(jaxwl.embed_stream(iter(lambda: GRAPHS[0], None), ensemble, batch_size=3)).rows) == 3
    with pytest.raises(InputError, match="graph 300: has no nodes"):
        list(jaxwl.embed_stream([GRAPHS[0]] * 300 + [nx.Graph()], ensemble))


def test_one_file(cli, ensemble, path, plain, tmp_path, monkeypatch):
    monkeypatch.setattr(embeddings, "_SPOOL_BYTES", 100)
    done = cli("embed", path, "-o", output := tmp_path / "rows.npz", "--shard-size", 16, *FLAGS)
    assert "40 graphs (tu); using node labels" in done.stderr
    assert np.array_equal(ensemble.load_embeddings(output), plain)
    with np.load(output) as stored:
        assert stored["ids"].tolist() == list(range(1, 41))
    before = output.read_bytes()
    bad = write(tmp_path / "bad.g6", "Bw\n\x1b[31m\n")
    for arguments, message in (
        ([path], "already exists"),
        ([bad, "--overwrite"], "line 2: '\\x1b[31m' is not"),
    ):
        done = cli("embed", *arguments, "-o", output)
        assert (done.returncode, done.stderr.count("\n"), output.read_bytes()) == (1, 1, before)
        assert message in done.stderr
    assert sorted(file.name for file in tmp_path.iterdir()) == ["bad.g6", "rows.npz"]


def test_numpy_and_pandas_open_the_shards(cli, ensemble, path, plain, tmp_path):
    for name in ("rows", "rows.parquet"):
        assert cli("embed", path, "-o", tmp_path / name, "--shard-size", 16, *FLAGS).returncode == 0
        assert np.array_equal(ensemble.load_embeddings(tmp_path / name), plain)
    table = pd.read_parquet(tmp_path / "rows.parquet")
    assert np.array_equal(np.stack(table["embedding"]), plain)
    assert table["id"].tolist() == list(range(1, 41))
    assert np.array_equal(np.load(tmp_path / "rows" / "embeddings-000002.npy"), plain[32:])
    assert np.load(tmp_path / "rows" / "ids-000002.npy").tolist() == list(range(33, 41))
    with pytest.raises(InputError, match="another ensemble"):
        jaxwl.Ensemble(**SMALL, seed=1).load_embeddings(tmp_path / "rows")


@pytest.mark.parametrize("shard_format", ["npy", "parquet"])
def test_a_full_disk_loses_no_shard(ensemble, path, plain, tmp_path, monkeypatch, shard_format):
    write_rows = embeddings.write_rows
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_the_disk(stored, number, *batch):
        # The kernel then cuts a write short and fails the next, as it does on a full disk.
        resource.setrlimit(resource.RLIMIT_FSIZE, (500 if number == 2 else limits[0], limits[1]))
        try:
            write_rows(stored, number, *batch)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    def run():
        return jaxwl.write_embeddings(path, tmp_path, ensemble, shard_size=10, shard_format=shard_format)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="embeddings-000002") as error:
        patch.setattr(embeddings, "write_rows", fill_the_disk)
        run()
    assert error.value.errno == errno.EFBIG
    assert len(finished := shard_files(tmp_path)) == 2
    with pytest.raises(InputError, match="did not finish"):
        ensemble.load_embeddings(tmp_path)
    assert run() == (40, 4, 2)
    assert finished.items() < shard_files(tmp_path).items()
    assert np.array_equal(ensemble.load_embeddings(tmp_path), plain)
    assert run() == (40, 4, 4)


_STALLS_IN_THE_THIRD_SHARD = """
import os, sys, time
from jaxwl._cli import main
def fsync(descriptor):
    if any(name.startswith(".embeddings-000002") for name in os.listdir(sys.argv[-1])):
        os.ftruncate(descriptor, 200)
        time.sleep(120)
os.fsync = fsync
main()
"""


def test_a_killed_job_resumes(cli, ensemble, path, plain, tmp_path):
    output = tmp_path / "rows"
    arguments = ["embed", str(path), *FLAGS, "--shard-size", "10", "-o", str(output)]
    with subprocess.Popen([sys.executable, "-c", _STALLS_IN_THE_THIRD_SHARD, *arguments]) as job:
        try:
            wait_until(lambda: job.poll() is not None or list(output.glob(".embeddings-000002*")))
            assert "another job is writing there" in cli(*arguments).stderr
        finally:
            job.kill()
    assert len(finished := shard_files(output)) == 2
    assert "2 kept from an earlier run" in cli(*arguments).stderr
    assert finished.items() < shard_files(output).items()
    assert not list(output.glob(".*"))
    assert np.array_equal(ensemble.load_embeddings(output), plain)


def test_another_job_is_refused_and_replaces_only_when_complete(ensemble, path, plain, tmp_path):
    output = tmp_path / "rows"
    jaxwl.write_embeddings(path, output, ensemble, shard_size=10)
    other = write_tu(tmp_path / "other", tu_parts(GRAPHS[::-1]))
    for arguments, options, cause in (
        ((other, output, ensemble), {}, "another input"),
        ((path, output, jaxwl.Ensemble(**SMALL, seed=1)), {}, "another ensemble"),
        ((path, output, ensemble), {"signals": "none"}, "other input options"),
        ((path, output, ensemble), {"shard_size": 11}, "another shard size"),
        ((path, other, ensemble), {"overwrite": True}, "holds other files"),
        ((other, other / "rows", ensemble), {}, "within the input"),
    ):
        with pytest.raises(InputError, match=cause):
            jaxwl.write_embeddings(*arguments, **{"shard_size": 10, **options})
    with (
        pytest.raises(KeyboardInterrupt),
        shard_folder.open_job(output, "embeddings", {"input": 1}, overwrite=True),
    ):
        raise KeyboardInterrupt
    assert np.array_equal(ensemble.load_embeddings(output), plain)
    jaxwl.write_embeddings(other, output, ensemble, overwrite=True)
    assert np.array_equal(ensemble.load_embeddings(output), plain[::-1])
    assert sorted(os.listdir(output)) == ["_job.json", "embeddings-000000.npy", "ids-000000.npy"]


def zero_the_data(file):
    content = file.read_bytes()
    file.write_bytes(content[:128] + bytes(len(content) - 128))


DAMAGE = {
    "zeros": zero_the_data,
    "short": lambda file: os.truncate(file, 140),
    "gone": os.unlink,
    "swapped": lambda file: shutil.copy(str(file).replace("000001", "000002"), file),
}


@pytest.mark.parametrize("name", ["embeddings-000001.npy", "ids-000001.npy", "embeddings-000001.parquet"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_shard_is_named_and_redone(ensemble, path, plain, tmp_path, name, damage):
    options = {"shard_size": 10, "shard_format": name.split(".")[1]}
    jaxwl.write_embeddings(path, tmp_path, ensemble, **options)
    DAMAGE[damage](tmp_path / name)
    with pytest.raises(InputError, match=f"{name}: is missing or damaged"):
        ensemble.load_embeddings(tmp_path)
    assert jaxwl.write_embeddings(path, tmp_path, ensemble, **options).resumed == 3
    assert np.array_equal(ensemble.load_embeddings(tmp_path), plain)


@pytest.mark.parametrize("damage", ["zeros", "short", "gone"])
def test_version_1_folders_resume(tmp_path, damage):
    stored = shutil.copytree(Path(__file__).parents[1] / "stored" / "version1", tmp_path / "stored")
    ensemble, molecules = jaxwl.Ensemble.load(stored / "ensemble.npz"), stored / "molecules.csv"
    rows, matrix = (
        ensemble.load_embeddings(stored / "shards"),
        jaxwl.load_distances(stored / "distance_blocks"),
    )
    DAMAGE[damage](stored / "shards" / "embeddings-000001.npy")
    with pytest.raises(InputError, match="damaged"):
        ensemble.load_embeddings(stored / "shards")
    assert jaxwl.write_embeddings(molecules, stored / "shards", ensemble, shard_size=10) == (16, 2, 1)
    assert not ensemble.lower_bound(ensemble.load_embeddings(stored / "shards"), rows).diagonal().any()
    assert jaxwl.write_distances(molecules, stored / "distance_blocks").resumed == 1
    assert np.array_equal(jaxwl.load_distances(stored / "distance_blocks"), matrix)


def test_a_stream_applies_its_options_to_graphs_in_memory(ensemble):
    labelled, bare = (
        jaxwl.as_graphs(GRAPHS, label="label"),
        ensemble.embed(jaxwl.as_graphs(GRAPHS, signals="none")),
    )
    for graphs in ([labelled], jraph.unbatch_np(labelled), Graphs(labelled)):
        assert np.array_equal(next(jaxwl.embed_stream(graphs, ensemble, signals="none")).rows, bare)
    with pytest.raises(InputError, match="give a number"):
        jaxwl.embed_stream(GRAPHS, ensemble, attribute_scale="auto")


def test_a_worker_of_another_version_refuses(monkeypatch):
    task = runner._Call(abs, (-1,))
    assert task() == 1
    monkeypatch.setattr(jaxwl, "__version__", "99")
    with pytest.raises(InputError, match="a worker has jaxwl 99"):
        task()


@pytest.mark.parametrize("others", [None, GRAPHS[:7]])
def test_distance_blocks(tmp_path, others):
    def run(**options):
        return jaxwl.write_distances(GRAPHS, tmp_path, others=others, block_size=16, **options)

    blocks = run().shards
    assert blocks == (3 if others else 6)
    zero_the_data(block := min(tmp_path.glob("distances-*")))
    with pytest.raises(InputError, match=f"{block.name}: is missing or damaged"):
        jaxwl.load_distances(tmp_path)
    assert run().resumed == blocks - 1
    np.testing.assert_allclose(
        jaxwl.load_distances(tmp_path), jaxwl.pairwise_distances(GRAPHS, others), atol=1e-12
    )
    with pytest.raises(InputError, match="other settings"):
        run(depth=2)


@pytest.fixture(scope="module")
def cluster():
    """A scheduler and two worker processes on loopback. Nothing restarts a worker."""
    from distributed import Client, LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with ExitStack() as stack:
        scheduler = stack.enter_context(
            LocalCluster(n_workers=0, processes=False, scheduler_kwargs={"dashboard": False}, **loopback)
        )
        command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
        command += ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--no-dashboard", "--no-nanny"]
        workers = []
        for _ in range(2):
            workers.append(
                stack.enter_context(subprocess.Popen([*command, "--nthreads=1"], stderr=subprocess.DEVNULL))
            )
            stack.callback(workers[-1].kill)
        client = stack.enter_context(Client(scheduler, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield scheduler.scheduler_address, client, workers


def test_a_cluster_gives_the_plain_result_though_a_worker_dies(
    cli, cluster, ensemble, path, plain, tmp_path, monkeypatch
):
    address, client, workers = cluster
    # A stopped worker takes shards and finishes none, so it is sure to hold some when it is killed.
    workers[0].send_signal(signal.SIGSTOP)
    finished = runner._finished

    def kill_then_wait(*task):
        if workers[0].poll() is None:
            wait_until(lambda: sum(map(bool, client.processing().values())) == 2 or client.who_has())
            workers[0].kill()
            workers[0].wait()
        return finished(*task)

    monkeypatch.setattr(runner, "_finished", kill_then_wait)
    done = cli("embed", path, "-o", tmp_path / "rows", "--shard-size", 4, "--scheduler", address, *FLAGS)
    assert done.returncode == 0, done.stderr
    assert len(client.nthreads()) == 1
    assert np.array_equal(ensemble.load_embeddings(tmp_path / "rows"), plain)

    for name in ("blocks", "matrix.npz"):
        done = cli("distance", path, "-o", tmp_path / name, "--block-size", 16, "--scheduler", address)
        assert done.returncode == 0, done.stderr
    with np.load(tmp_path / "matrix.npz") as stored:
        for matrix in (jaxwl.load_distances(tmp_path / "blocks"), stored["distances"]):
            np.testing.assert_allclose(matrix, jaxwl.pairwise_distances(path), atol=1e-12)
    assert np.array_equal(next(jaxwl.embed_stream(path, ensemble, scheduler=client)).rows, plain)


def test_a_scheduler_that_does_not_answer(cli, path, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        done = cli(
            "distance",
            path,
            "-o",
            tmp_path / "d",
            "--scheduler",
            f"tcp://127.0.0.1:{silent.getsockname()[1]}",
        )
    assert done.returncode == 1
    assert "no dask scheduler answers there" in done.stderr
    assert not list(tmp_path.iterdir())
