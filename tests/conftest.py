import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from jaxtyping import install_import_hook

os.environ.setdefault("JAX_NUMPY_RANK_PROMOTION", "raise")

# The shapes in the engine's signatures are checked at every call. Numba cannot compile a checked function.
SHAPE_CHECKED = ["batch", "segments", "sorting", "tensors", "tree_batch"]
install_import_hook(
    ["jaxwl._models", *(f"jaxwl._device.{name}" for name in SHAPE_CHECKED)],
    "beartype.beartype(conf=beartype.BeartypeConf(is_pep484_tower=True))",
)

settings.register_profile(
    "quick", max_examples=25, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _own_cache_folder(tmp_path_factory):
    """Commands keep compiled code in the user's cache folder, which tests should leave alone.

    All workers and child processes of a run share one folder for JAX's, since compiling takes most of the time.
    """
    import jax

    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    run = tmp_path_factory.getbasetemp()
    shared = (run.parent if "PYTEST_XDIST_WORKER" in os.environ else run) / "compiled"
    for name, value in {
        "jax_compilation_cache_dir": str(shared),
        "jax_persistent_cache_min_compile_time_secs": 0,
    }.items():
        jax.config.update(name, value)
        os.environ[name.upper()] = str(value)


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets. Without it tests skip, unless JAXWL_REQUIRE_DATA is set."""
    folder = os.environ.get("JAXWL_DATA")
    if folder and Path(folder).is_dir():
        return Path(folder).resolve()
    if os.environ.get("JAXWL_REQUIRE_DATA"):
        pytest.fail(f"JAXWL_DATA={folder!r} is not a folder")
    pytest.skip("set JAXWL_DATA to run the tests on real data")


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run `jaxwl ARGS` in this process, and return its returncode, stdout and stderr."""
    from jaxwl._cli import main

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["jaxwl", *map(str, args)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        code = stop.value.code
        if isinstance(code, str):
            code, err = 1, f"{err}{code}\n"
        return subprocess.CompletedProcess(args, code or 0, out, err)

    return run
