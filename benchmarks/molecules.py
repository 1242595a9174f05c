"""ESOL's solubility from SMILES, beside Morgan fingerprints with ridge regression on the same folds."""

import csv

import numpy as np
from rdkit import Chem
from rdkit.Chem import rdFingerprintGenerator
from sklearn.linear_model import RidgeCV

import jaxwl
from benchmarks.harness import Options, print_table
from jaxwl._predict.evaluation import splits

TARGET = "measured log solubility in mols per litre"


def run(options: Options) -> None:
    path, repeats = options.data / "molecules" / "delaney-processed.csv", 1 if options.quick else 10
    graphs = jaxwl.read(path, target=TARGET)
    ours = jaxwl.evaluate(graphs, repeats=repeats).scores["rmse"]
    rows = [["jaxwl, features", ours.mean]]

    with open(path, newline="") as file:
        molecules = [Chem.MolFromSmiles(row["smiles"].strip()) for row in csv.DictReader(file)]
    morgan, y = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048), graphs.globals
    for name, encode in (
        ("bits", morgan.GetFingerprintAsNumPy),
        ("counts", morgan.GetCountFingerprintAsNumPy),
    ):
        prints, errors = np.array([encode(molecule) for molecule in molecules], float), []
        for training, test in splits(y, "regression", 10, repeats, 0):
            ridge = RidgeCV(np.geomspace(0.01, 1000, 11)).fit(prints[training], y[training])
            errors.append(np.sqrt(np.mean((ridge.predict(prints[test]) - y[test]) ** 2)))
        rows.append([f"Morgan {name} (radius 2, 2,048) and ridge", float(np.mean(errors))])
    print_table(f"ESOL, {repeats} x 10 folds", ["Method", "RMSE"], [*rows, ["The mean", ours.baseline]])
