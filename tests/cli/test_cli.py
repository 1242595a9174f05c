"""`jaxwl info`, `jaxwl evaluate` and the shared output."""

import csv
import json

import pytest

from jaxwl import Ensemble
from jaxwl._cli.output import Format, print_rows


def test_info(cli, data, tmp_path):
    assert "devices" in cli("info").stdout
    text = cli("info", data / "tu" / "IMDB-BINARY.zip").stdout
    assert "mean 19.77" in text and "mean 96.53" in text and "2 classes: 0 (500), 1 (500)" in text
    Ensemble(depth=2).save(tmp_path / "ensemble.npz")
    assert ["depth", "2"] in [
        line.split() for line in cli("info", tmp_path / "ensemble.npz").stdout.splitlines()
    ]


def test_evaluate_regression(cli, data):
    path, target = data / "molecules" / "delaney-processed.csv", "measured log solubility in mols per litre"
    done = cli(
        "evaluate", path, "--target", target, "--repeats=1", "--folds=3", "--members=8", "--format=json"
    )
    rmse = json.loads(done.stdout)[0]
    assert rmse["metric"] == "rmse" and rmse["mean"] < 1 and rmse["baseline"] == pytest.approx(2.1, abs=0.02)


def test_errors_are_one_line(cli, tmp_path):
    (tmp_path / "graphs.g6").write_text("Bw\nBg\n")
    for arguments, cause in [
        (("evaluate", tmp_path / "graphs.g6"), "graphs.g6: the graphs have no targets"),
        (("info", tmp_path / "missing.npz"), "missing.npz: No such file"),
        (("demo", "-o", tmp_path / "plot.doc"), "must be one of png"),
    ]:
        done = cli(*arguments)
        last = done.stderr.splitlines()[-1]
        assert done.returncode == 1 and last.startswith("error: ") and cause in last


def test_names_stay_text(capsys):
    rows = [["=1+1", -1.5], ["[red]a\x1b[2J\nb", 2]]
    print_rows(["name", "value"], rows, Format.csv)
    assert list(csv.reader(capsys.readouterr().out.splitlines()))[1:] == [
        ["'=1+1", "-1.5"],
        [r"[red]a\x1b[2J\nb", "2"],
    ]
    print_rows(["name", "value"], rows, Format.table)
    assert r"[red]a\x1b[2J\nb" in capsys.readouterr().out
