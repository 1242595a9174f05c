"""scikit-learn estimators. `X` is anything that `as_graphs` takes; splitters need a list or a `Graphs`."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import flax.linen as nn
import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from jaxwl._core.errors import InputError
from jaxwl._core.interrupts import prompt_interrupts
from jaxwl._core.storage import PathLike, load_record, naming_file, save_record
from jaxwl._embed.ensemble import Ensemble
from jaxwl._graphs import GraphSet, Signals
from jaxwl._graphs.labels import NO_EDGE_LABEL
from jaxwl._inputs.recipe import Recipe
from jaxwl._predict.encoder import DEFAULT_MODEL, Encoder, attribute_origin
from jaxwl._predict.explanation import Explanation, explained
from jaxwl._predict.groups import copies
from jaxwl._predict.in_batches import BATCH
from jaxwl._predict.readout import Readout
from jaxwl._predict.targets import Targets, Task, checked_targets
from jaxwl._predict.training import MAX_IN_MEMORY, MAX_STEPS, Trainer

_ENSEMBLE, _READOUT, _ORIGIN = "ensemble/", "readout/", "attribute_origin"


class _GraphEstimator(BaseEstimator):
    _kind: ClassVar[str]

    def __init__(
        self,
        model: str | nn.Module = DEFAULT_MODEL,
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.no_validation = False, True
        return tags

    @property
    def ensemble_(self) -> Ensemble:
        return self.encoder_.ensemble

    def _bind(self, recipe: Recipe, graphs: GraphSet, encoder: Encoder) -> None:
        """Remember how the training graphs were read. Later graphs must carry the same kinds of signal."""
        self.recipe_, self.encoder_, self.edge_labels_ = recipe, encoder, None
        if getattr(encoder.ensemble.member, "reads_edge_labels", False) and len(graphs.neighbors):
            unlabelled = np.True_ if graphs.edge_labels is None else graphs.edge_labels == NO_EDGE_LABEL
            self.edge_labels_ = False if unlabelled.all() else None if unlabelled.any() else True

    def _later(self, X: object) -> GraphSet:
        check_is_fitted(self)
        graphs = self.recipe_.apply(X, "these graphs")
        if len(graphs.neighbors) and self.edge_labels_ not in (None, graphs.edge_labels is not None):
            which = "the training graphs" if self.edge_labels_ else "these graphs"
            raise InputError(f"only {which} have edge labels; load both sets in the same way")
        return graphs

    def _record(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        header, weights = self.ensemble_.record()
        header |= {"signals": self.recipe_.signals, "edge_labels": self.edge_labels_}
        arrays = {_ENSEMBLE + name: array for name, array in weights.items()}
        if self.encoder_.origin is not None:
            arrays[_ORIGIN] = self.encoder_.origin
        return header | {"inputs": self.recipe_.to_json()}, arrays

    def _restore(
        self, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray], ensemble: Ensemble
    ) -> None:
        signals, origin = Signals(*header["signals"]), arrays.get(_ORIGIN)
        if origin is not None and not (
            origin.shape == (signals.attribute_width,) and np.isfinite(origin).all()
        ):
            raise InputError("the origin of its attributes is damaged")
        self.recipe_ = Recipe.from_json(header.get("inputs"), signals)
        self.encoder_, self.edge_labels_ = Encoder(ensemble, origin), header["edge_labels"]

    def save(self, path: PathLike, *, overwrite: bool = True) -> None:
        """Write the fitted estimator, with its input options, to an `.npz` file, whole or not at all."""
        check_is_fitted(self)
        save_record(path, self._kind, *self._record(), overwrite=overwrite)

    @classmethod
    def load(cls, path: PathLike, *, module: nn.Module | None = None) -> Self:
        """Read what `save` wrote. `module` is needed only if the model was a custom Flax module."""
        return cls._from_record(path, *load_record(path, cls._kind), module)

    @classmethod
    def _from_record(
        cls,
        path: PathLike,
        header: Mapping[str, Any],
        arrays: Mapping[str, np.ndarray],
        module: nn.Module | None,
    ) -> Self:
        with naming_file(path):
            ensemble = Ensemble.from_record(header, _under(_ENSEMBLE, arrays), module=module)
            estimator = cls._like(ensemble)
            estimator._restore(header, arrays, ensemble)
        return estimator

    @classmethod
    def _like(cls, ensemble: Ensemble) -> Self:
        settings = dict(ensemble.settings)
        if settings.pop("module", None):
            settings["model"] = ensemble.member
        return cls(**{name: settings[name] for name in cls().get_params() if name in settings})


def _under(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


class GraphEmbedder(TransformerMixin, _GraphEstimator):
    """Graphs to rows, as a step of a `Pipeline`. The parameters are those of `Ensemble`.

    >>> import networkx as nx
    >>> GraphEmbedder(members=2).fit_transform([nx.path_graph(3), nx.cycle_graph(4)]).shape[0]
    2
    """

    _kind = "embedder"

    def fit(self, X: object, y: object = None) -> Self:
        """Learn only how the graphs were read, and where their attributes lie."""
        self._fit(X)
        return self

    def _fit(self, X: object) -> GraphSet:
        recipe, graphs = Recipe.fit(X, signals="all")
        origin = attribute_origin(graphs, np.arange(len(graphs)))
        self._bind(recipe, graphs, Encoder(Ensemble(**self.get_params(deep=False)), origin))
        self.ensemble_.weights(graphs.signals)  # a custom module's width depends on the signals
        return graphs

    def transform(self, X: object) -> Float[np.ndarray, "graphs features"]:
        graphs = self._later(X)
        return self.encoder_.rows(graphs, progress=None)

    def fit_transform(self, X: object, y: object = None, **_: object) -> Float[np.ndarray, "graphs features"]:
        # A generator can be read only once. And `transform` would give the rows an index that is not X's.
        graphs = self._fit(X)
        return self.encoder_.rows(graphs, progress=None)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array([f"graph{column}" for column in range(self.ensemble_.n_features)], object)


class GraphPredictor(_GraphEstimator):
    """What the classifier and the regressor share."""

    _task: ClassVar[Task]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(
        self,
        X: object,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        max_steps: int = MAX_STEPS,
    ) -> Self:
        """Embed the graphs and train the readout.

        Args:
            y: a target, or a row of targets with NaN for blanks, for each graph; by default the graphs' own.
            sample_weight: how much each graph counts, relative to the others.
            max_steps: the most steps of the solver.
        """
        recipe, graphs = Recipe.fit(X, signals="all")
        targets = checked_targets(graphs, y, self._task, sample_weight)
        return self._train(recipe, graphs, targets, Ensemble(**self.get_params(deep=False)), max_steps)

    @prompt_interrupts()
    def _train(
        self, recipe: Recipe, graphs: GraphSet, targets: Targets, ensemble: Ensemble, max_steps: int
    ) -> Self:
        known = targets.known()
        encoder = Encoder(ensemble, attribute_origin(graphs, known))
        encoder.require_room(graphs, min(len(known), MAX_IN_MEMORY))

        def rows_at(positions: np.ndarray) -> np.ndarray:
            return encoder.rows(graphs.take(positions), None if len(known) <= MAX_IN_MEMORY else False)

        trainer = Trainer(rows_at, targets, copies(graphs), not encoder.counts_nodes)
        self.readout_ = trainer.fit(known, ensemble.seed or 0, max_steps, progress=None)
        self.flat_, self.target_names_ = targets.flat, targets.names
        self._bind(recipe, graphs, encoder)
        if not self.converged_:
            message = f"the readout did not converge in {max_steps} steps; raise max_steps"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    @property
    def converged_(self) -> bool:
        return self.readout_.converged

    def _batches(self, X: object) -> Iterator[tuple[GraphSet, np.ndarray]]:
        """The graphs a batch at a time, with their rows. There is always one batch."""
        graphs = self._later(X)
        for start in range(0, max(len(graphs), 1), BATCH):
            part = graphs.slice(start, start + BATCH)
            yield part, self.encoder_.rows(part)

    def _predictions(self, X: object) -> Float[np.ndarray, "graphs targets *classes"]:
        return np.concatenate([self.readout_.predictions(rows) for _, rows in self._batches(X)])

    def _shaped(self, predictions: np.ndarray) -> np.ndarray:
        """Predictions without the axes that the user's targets did not have."""
        raise NotImplementedError

    @property
    def baseline_(self) -> np.ndarray:
        """The training graphs' mean target, or the shares of their classes, shaped like one prediction."""
        return self._shaped(self.readout_.baseline()[None])[0]

    def explain(self, X: object, target: object = None) -> list[Float[np.ndarray, " nodes"]]:
        """For each graph, a score for each node. A graph's scores add up to its prediction less `baseline_`.

        The prediction is a value, or the probability of a class. Symmetric nodes get equal scores.

        Args:
            target: the class to explain; by default the second of two, and the predicted one of more. For
                several targets it is the name or the position of one, and must be given.

        >>> import networkx as nx
        >>> graphs = [make(n) for n in range(5, 15) for make in (nx.cycle_graph, nx.star_graph)]
        >>> classifier = GraphClassifier().fit(graphs, ["cycle", "star"] * 10)
        >>> (scores,) = classifier.explain(nx.star_graph(6))
        >>> expected = classifier.predict_proba(nx.star_graph(6))[0, 1] - classifier.baseline_[1]
        >>> len(scores), bool(abs(scores.sum() - expected) < 1e-6)
        (7, True)
        """
        return [each.scores for each in explanations(self, X, target)]

    def _record(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        header, arrays = super()._record()
        arrays |= {_READOUT + name: array for name, array in self.readout_.arrays().items()}
        return header | {"flat": self.flat_, "targets": self.target_names_}, arrays

    def _restore(
        self, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray], ensemble: Ensemble
    ) -> None:
        super()._restore(header, arrays, ensemble)
        self.readout_, self.flat_ = (
            Readout.from_arrays(_under(_READOUT, arrays), ensemble.n_features),
            header["flat"],
        )
        count = self.readout_.target_count
        self.target_names_ = tuple(map(str, header.get("targets", range(count))))
        if len(self.target_names_) != count or (self.readout_.classes is None) != (
            self._task == "regression"
        ):
            raise InputError("the readout does not fit its targets")


class GraphClassifier(ClassifierMixin, GraphPredictor):
    """A frozen ensemble and a linear readout with calibrated probabilities. The parameters are `Ensemble`'s.

    It learns one target of any number of classes, or several targets that share two.

    >>> import networkx as nx
    >>> graphs = [make(n) for n in range(5, 15) for make in (nx.cycle_graph, nx.star_graph)]
    >>> GraphClassifier().fit(graphs, ["cycle", "star"] * 10).predict(nx.star_graph(16)).tolist()
    ['star']
    """

    _kind, _task = "classifier", "classification"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @property
    def classes_(self) -> np.ndarray:
        assert self.readout_.classes is not None
        return self.readout_.classes

    def predict(self, X: object) -> np.ndarray:
        """The likeliest class of each graph; for several targets, a column for each."""
        codes = self._predictions(X).argmax(axis=2)
        return self.classes_[codes[:, 0] if codes.shape[1] == 1 else codes]

    def predict_proba(self, X: object) -> Float[np.ndarray, "graphs columns"]:
        """A column for each of `classes_`; for several targets, each one's probability of the second class."""
        return self._shaped(self._predictions(X))

    def _shaped(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities[:, 0] if probabilities.shape[1] == 1 else probabilities[:, :, 1]


class GraphRegressor(RegressorMixin, GraphPredictor):
    """A frozen ensemble and a linear readout for one or several values. The parameters are `Ensemble`'s.

    Predictions stay within the range of the training targets, widened by a tenth on each side.

    >>> import networkx as nx
    >>> paths = [nx.path_graph(n) for n in range(4, 40, 2)]
    >>> GraphRegressor().fit(paths, [len(path) for path in paths]).predict(nx.path_graph(21)).round().tolist()
    [21.0]
    """

    _kind, _task = "regressor", "regression"

    def predict(self, X: object) -> np.ndarray:
        """A value, or a row of values, for each graph."""
        return self._shaped(self._predictions(X))

    def _shaped(self, values: np.ndarray) -> np.ndarray:
        return values[:, 0] if self.flat_ else values


_PREDICTORS: tuple[type[GraphPredictor], ...] = (GraphClassifier, GraphRegressor)


def train(graphs: GraphSet, ensemble: Ensemble, task: str, sample_weight: ArrayLike | None) -> GraphPredictor:
    """The predictor that suits the graphs' own targets, fitted on this very ensemble."""
    recipe, graphs = Recipe.fit(graphs)
    targets = checked_targets(graphs, None, task, sample_weight)
    if targets.classes is not None and targets.classes.dtype.kind == "f":  # a column with blanks holds floats
        targets = targets._replace(classes=targets.classes.astype(np.int64))
    kind = next(kind for kind in _PREDICTORS if kind._task == targets.task)
    return kind._like(ensemble)._train(recipe, graphs, targets, ensemble, MAX_STEPS)


def load_predictor(path: PathLike) -> GraphPredictor:
    """A stored classifier or regressor."""
    header, arrays = load_record(path, None)
    for kind in _PREDICTORS:
        if kind._kind == header.get("kind"):
            return kind._from_record(path, header, arrays, None)
    raise InputError(f"{path}: is a jaxwl {header.get('kind')} file, not a model that `jaxwl train` wrote")


def explanations(predictor: GraphPredictor, X: object, wanted: object) -> Iterator[Explanation]:
    for graphs, rows in predictor._batches(X):
        yield from explained(
            predictor.encoder_, predictor.readout_, predictor.target_names_, graphs, rows, wanted
        )


def prediction_columns(predictor: GraphPredictor, graphs: GraphSet) -> dict[str, list[object]]:
    """A table of values, or of classes and probabilities, by the names of its columns."""
    found, classes, names = (
        predictor._predictions(graphs),
        predictor.readout_.classes,
        predictor.target_names_,
    )
    if len(names) > 1:
        kind = "prediction" if classes is None else "probability"
        columns = {f"{kind}_{name}": x for name, x in zip(names, predictor._shaped(found).T, strict=True)}
    elif classes is None:
        columns = {"prediction": found[:, 0]}
    else:
        columns = {"prediction": classes[found[:, 0].argmax(axis=1)]}
        columns |= {f"probability_{name}": x for name, x in zip(classes.tolist(), found[:, 0].T, strict=True)}
    return {name: values.tolist() for name, values in columns.items()}
