"""scikit-learn estimators. `X` is anything that `as_graphs` takes; scikit-learn's splitters need a list."""

import warnings
from dataclasses import fields
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from jaxwl._core.errors import InputError
from jaxwl._core.storage import PathLike, load_record, naming_file, save_record
from jaxwl._embed.ensemble import Ensemble
from jaxwl._graphs import GraphSet, Signals
from jaxwl._inputs import to_graph_set
from jaxwl._predict.readout import (
    MAX_STEPS,
    Readout,
    Task,
    Trainer,
    check_size,
    checked_targets,
    one_blas_thread,
)

_ENSEMBLE, _READOUT = "ensemble/", "readout/"


class _GraphEstimator(BaseEstimator):
    _kind: ClassVar[str]

    def __init__(
        self,
        model: Any = "features",
        *,
        depth: int | None = None,
        seed: int = 0,
        members: int | None = None,
        width: int | None = None,
        aggregation: str | None = None,
        order: int | None = None,
    ) -> None:
        self.model = model
        self.depth = depth
        self.seed = seed
        self.members = members
        self.width = width
        self.aggregation = aggregation
        self.order = order

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.no_validation = False, True
        return tags

    def _bind(self, graphs: GraphSet) -> None:
        """Nothing is learnt from the graphs but their kinds of signal, which later graphs must share."""
        self.ensemble_ = Ensemble(**self.get_params(deep=False))
        self.signals_ = graphs.signals
        reads_them = getattr(self.ensemble_.member, "reads_edge_labels", False) and len(graphs.neighbors)
        self.edge_labels_ = graphs.edge_labels is not None if reads_them else None

    def _embed(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        graphs = to_graph_set(X)
        if len(graphs):
            self.signals_.require(graphs.signals, "the training graphs", "these graphs")
        if len(graphs.neighbors) and self.edge_labels_ not in (None, graphs.edge_labels is not None):
            which = "the training graphs" if self.edge_labels_ else "these graphs"
            raise InputError(f"only {which} have edge labels; load both sets in the same way")
        return self.ensemble_.embed(graphs)

    def _record(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        header, arrays = self.ensemble_.record()
        header |= {"signals": self.signals_, "edge_labels": self.edge_labels_}
        return header, {_ENSEMBLE + name: array for name, array in arrays.items()}

    def _restore(self, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        self.signals_, self.edge_labels_ = Signals(*header["signals"]), header["edge_labels"]

    def save(self, path: PathLike, *, overwrite: bool = True) -> None:
        """Write the fitted estimator to an `.npz` file, whole or not at all."""
        check_is_fitted(self)
        save_record(path, self._kind, *self._record(), overwrite=overwrite)

    @classmethod
    def load(cls, path: PathLike, *, module: Any = None) -> Self:
        """Read what `save` wrote. `module` is needed only if the model was a custom Flax module."""
        header, arrays = load_record(path, cls._kind)
        with naming_file(path):
            ensemble = Ensemble.from_record(header, _under(_ENSEMBLE, arrays), module=module)
            settings = {name: value for name, value in ensemble.settings.items() if name != "module"}
            estimator = cls(**settings | ({"model": module} if "module" in ensemble.settings else {}))
            estimator.ensemble_ = ensemble
            estimator._restore(header, arrays)
        return estimator


def _under(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


class GraphEmbedder(TransformerMixin, _GraphEstimator):
    """Graphs to rows, as a step of a `Pipeline`. The parameters are those of `Ensemble`."""

    _kind = "embedder"

    def fit(self, X: Any, y: Any = None) -> Self:
        self._bind(to_graph_set(X))
        return self

    def transform(self, X: Any) -> np.ndarray:
        return self._embed(X)

    def fit_transform(self, X: Any, y: Any = None, **_: Any) -> np.ndarray:
        graphs = to_graph_set(X)  # a generator can be read only once
        return self.fit(graphs).transform(graphs)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array([f"graph{column}" for column in range(self.ensemble_.n_features)], object)


class _GraphPredictor(_GraphEstimator):
    _task: ClassVar[Task]

    def fit(self, X: Any, y: Any = None, *, max_steps: int = MAX_STEPS) -> Self:
        """Embed the graphs and train the readout. `y` defaults to the graphs' own targets."""
        graphs = to_graph_set(X)
        targets = checked_targets(graphs.targets if y is None else y, len(graphs), self._task, graphs.ids)
        self._bind(graphs)
        self.ensemble_.weights(graphs.signals)
        check_size(len(graphs), self.ensemble_.n_features)
        trainer = Trainer(self._embed(graphs), targets, self._task)
        with one_blas_thread():
            self.readout_ = trainer.fit(np.arange(len(graphs)), self.seed, max_steps)
        self.flat_ = targets.ndim == 1
        if not self.converged_:
            message = f"the readout did not converge in {max_steps} steps; raise max_steps"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    @property
    def converged_(self) -> bool:
        return self.readout_.converged

    def _record(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        header, arrays = super()._record()
        values = {field.name: getattr(self.readout_, field.name) for field in fields(Readout)}
        arrays |= {_READOUT + name: np.asarray(value) for name, value in values.items() if value is not None}
        return header | {"flat": self.flat_}, arrays

    def _restore(self, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        super()._restore(header, arrays)
        values = {name: x if x.ndim else x.item() for name, x in _under(_READOUT, arrays).items()}
        self.readout_, self.flat_ = Readout(**values), header["flat"]


class GraphClassifier(ClassifierMixin, _GraphPredictor):
    """A frozen ensemble and a linear readout with calibrated probabilities. The parameters are `Ensemble`'s.

    >>> import networkx as nx
    >>> graphs = [make(n) for n in range(5, 15) for make in (nx.cycle_graph, nx.star_graph)]
    >>> GraphClassifier().fit(graphs, ["cycle", "star"] * 10).predict(nx.star_graph(16)).tolist()
    ['star']
    """

    _kind, _task = "classifier", "classification"

    @property
    def classes_(self) -> Any:
        return self.readout_.classes

    def predict(self, X: Any) -> np.ndarray:
        rows = self._embed(X)
        return self.readout_.predict(rows)

    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`."""
        rows = self._embed(X)
        return self.readout_.probabilities(rows)


class GraphRegressor(RegressorMixin, _GraphPredictor):
    """A frozen ensemble and a linear readout for one or several values. The parameters are `Ensemble`'s."""

    _kind, _task = "regressor", "regression"

    def predict(self, X: Any) -> np.ndarray:
        rows = self._embed(X)
        values = self.readout_.predict(rows)
        return values[:, 0] if self.flat_ else values
