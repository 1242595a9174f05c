"""`jaxwl train`, `jaxwl predict` and `jaxwl evaluate`."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import jaxwl
from jaxwl import GraphClassifier
from tests.files import lines, write
from tests.predict.samples import MOLECULES, SMALL, write_molecules
from tests.readers.test_ogb import write_ogb

ENSEMBLE = [f"--{name}={value}" for name, value in SMALL.items()]


def table(done):
    assert done.returncode == 0, done.stderr
    return pd.read_csv(io.StringIO(done.stdout))


@pytest.fixture
def molecules(tmp_path):
    return write_molecules(tmp_path / "molecules.csv")


def test_train_predict_and_explain(cli, molecules, tmp_path):
    model, new, picture = tmp_path / "model.npz", tmp_path / "new.csv", tmp_path / "why.svg"
    train = ("train", molecules, "-o", model, "--target=alcohol", "--label=element", *ENSEMBLE)
    assert "a classifier of 2 classes" in cli(*train).stderr and "already exists" in cli(*train).stderr
    new.write_text("name,smiles\n$\\frac$,OCCCCCc1ccccc1\n<b>,ClCCCCCc1ccccc1\n")

    found = table(cli("predict", model, new, "--id-column=name"))
    assert list(found) == ["id", "smiles", "prediction", "probability_no", "probability_yes"]
    assert found["id"].tolist() == ["$\\frac$", "<b>"] and found["prediction"].tolist() == ["yes", "no"]
    np.testing.assert_allclose(found.iloc[:, 3:], GraphClassifier.load(model).predict_proba(new))

    nodes = table(cli("predict", model, new, "--id-column=name", "--explain", "--picture", picture))
    sums = nodes.groupby("id")["score"].sum().to_numpy()
    np.testing.assert_allclose(sums, found["probability_yes"] - nodes["baseline"][0])
    assert nodes.loc[nodes["score"].idxmax(), "atom"] == "O" and "<b>" not in picture.read_text()

    refused = cli("predict", model, new, "--label=aromatic")
    assert refused.returncode == 1 and not refused.stdout and "label='element'" in refused.stderr


def test_values_of_plain_graphs(cli, tmp_path):
    records = [
        {
            "nodes": [{"id": at} for at in range(n)],
            "edges": [{"source": 0, "target": 1}],
            "graph": {"y": n / 2},
        }
        for n in range(2, 30)
    ]
    (path := tmp_path / "graphs.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert cli("train", path, "-o", tmp_path / "model.npz", "--target=y", *ENSEMBLE).returncode == 0
    found = json.loads(cli("predict", tmp_path / "model.npz", path, "--format=json").stdout)
    assert found[10] == {"id": 10, "prediction": pytest.approx(6, abs=0.2)}
    path.write_text(json.dumps(records[2]))
    assert len(table(cli("predict", tmp_path / "model.npz", path, "--picture", tmp_path / "why.png"))) == 4
    assert (tmp_path / "why.png").read_bytes().startswith(b"\x89PNG")


def test_evaluate(cli, molecules, tmp_path):
    def evaluate(*options, path=molecules):
        return cli("evaluate", path, "--target=alcohol", "--folds=3", *ENSEMBLE, *options)

    found = table(evaluate("--split=scaffold")).set_index("metric")
    assert found.index.tolist() == ["accuracy", "roc_auc", "average_precision"] and found["mean"].min() > 0.9
    first = write_molecules(tmp_path / "first.csv", MOLECULES[:40])
    done = evaluate(
        "--test", write_molecules(tmp_path / "rest.csv", MOLECULES[40:]), "--metric=roc_auc", path=first
    )
    assert "one test set" in done.stderr and done.stdout.splitlines()[1] == "roc_auc,1.0,,0.5"
    assert "choose only one" in evaluate("--split=random", "--groups=core").stderr


def test_columns_stay_aligned_and_are_no_targets(cli, tmp_path):
    rows = [("nonsense", True, "-"), *MOLECULES]
    frame = pd.read_csv(write_molecules(path := tmp_path / "molecules.csv", rows))
    frame = frame.assign(
        a=frame.pop("alcohol").eq("yes") * 1, b=(frame.pop("length") > 10) * 1.0, fold=frame.index % 3
    )
    frame.loc[::7, "b"] = np.nan
    frame.to_csv(path, index=False)
    common = (path, "--target=all", "--skip-invalid", *ENSEMBLE)
    found = table(cli("evaluate", *common, "--split-column=fold", "--each-target", "--metric=roc_auc"))
    assert found["target"].tolist() == ["a", "b"] and found["mean"].min() > 0.85
    done = cli("evaluate", path, "--target=a", "--skip-invalid", "--groups=core", "--folds=6", *ENSEMBLE)
    assert "1 x 6 group folds" in done.stderr and "identical" not in done.stderr
    assert cli("train", *common, "--sample-weight=fold", "-o", tmp_path / "model.npz").returncode == 0
    found = table(cli("predict", tmp_path / "model.npz", path, "--skip-invalid"))
    assert list(found) == ["id", "smiles", "probability_a", "probability_b"]
    assert ((found["probability_a"] > 0.5) == frame["a"][found["id"]].to_numpy()).all()


@pytest.mark.filterwarnings("ignore::jaxwl._core.errors.InputWarning")
def test_the_split_of_an_ogb_folder(cli, tmp_path):
    write_ogb(tmp_path, {"graph-label": "0.5\n1.5\n9\n2\n4\n2.5\n"})
    for role, positions in {"train": [0, 1, 5], "valid": [2], "test": [3, 4]}.items():
        write(tmp_path / "split" / "scaffold" / f"{role}.csv.gz", lines(positions))
    done = cli("evaluate", tmp_path, "--split=ogb", "--metric=mae", *ENSEMBLE)
    assert table(done)["baseline"][0] == 1.5 and "left out the 1 validation graphs" in done.stderr
    found = jaxwl.evaluate(tmp_path, split="ogb", ensemble=jaxwl.Ensemble("motifs", **SMALL))
    assert found.scores["mae"].mean == pytest.approx(table(done)["mean"][0])
