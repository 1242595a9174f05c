"""The project installs from a wheel, and runs from outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def run(*arguments, **options):
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_wheel_runs_the_demo(tmp_path):
    run("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT)
    site = tmp_path / "site"
    run("-m", "pip", "install", "--no-deps", "--no-index", "--target", site, *tmp_path.glob("*.whl"))
    outside = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}}
    assert run("-c", "import jaxwl; print(jaxwl.__file__)", **outside).startswith(str(site))

    (tmp_path / "jaxwl-demo.png").write_text("an earlier plot")
    assert "over 1,225 pairs: median 0.9" in run(site / "bin" / "jaxwl", "demo", **outside)
    assert (tmp_path / "jaxwl-demo.png").read_text() == "an earlier plot"
    assert (tmp_path / "jaxwl-demo-2.png").read_bytes().startswith(b"\x89PNG")


def test_importing_loads_nothing_heavy():
    code = "import sys, jaxwl, jaxwl._cli; print({'jax', 'numba', 'scipy', 'sklearn'} & set(sys.modules))"
    assert run("-c", code) == "set()\n"
