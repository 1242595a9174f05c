"""The peer for molecules: Morgan counts and scikit-learn's random forest, one for each target."""

import sys
from collections.abc import Iterable

import numpy as np
import pandas as pd
from rdkit import Chem
from rdkit.Chem import rdFingerprintGenerator
from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.model_selection import GroupKFold


def score(
    molecules: list[Chem.Mol], targets: np.ndarray, folds: Iterable[tuple[np.ndarray, np.ndarray]], trees: int
) -> float:
    """The mean ROC-AUC of targets that are 0 or 1, or else the mean RMSE. NaN is a blank."""
    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048)
    counts = sparse.csr_array(np.array([morgan.GetCountFingerprintAsNumPy(x) for x in molecules], np.float32))
    is_binary, scores = np.isin(targets[~np.isnan(targets)], (0, 1)).all(), []
    for fold in folds:
        for y in targets.reshape(len(molecules), -1).T:
            training, test = (part[~np.isnan(y[part])] for part in fold)
            if is_binary:
                forest = RandomForestClassifier(trees, n_jobs=-1, random_state=0).fit(
                    counts[training], y[training]
                )
                scores.append(roc_auc_score(y[test], forest.predict_proba(counts[test])[:, 1]))
            else:
                forest = RandomForestRegressor(trees, max_features=1 / 3, n_jobs=-1, random_state=0)
                predicted = forest.fit(counts[training], y[training]).predict(counts[test])
                scores.append(root_mean_squared_error(y[test], predicted))
    return float(np.mean(scores))


if __name__ == "__main__":  # TABLE TREES: three scaffold folds, with every column of numbers as a target
    table = pd.read_csv(sys.argv[1])
    table["molecule"] = [Chem.MolFromSmiles(text) for text in table["smiles"]]
    table = table.dropna(subset="molecule")
    scaffolds = [MurckoScaffoldSmiles(mol=molecule) for molecule in table["molecule"]]
    folds = GroupKFold(3).split(table, groups=scaffolds)
    print(score(list(table["molecule"]), table.select_dtypes("number").to_numpy(), folds, int(sys.argv[2])))
