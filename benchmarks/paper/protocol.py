"""The authors' training and cross-validation."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import jax
import jraph
import numpy as np
import optax
from sklearn.model_selection import RepeatedKFold, train_test_split

from benchmarks.paper.batches import BATCH_SIZE, Dataset
from benchmarks.paper.network import Head, Network

FOLDS = 10
_EPOCHS, _FIRST_RATE, _LAST_RATE, _PATIENCE = 200, 0.01, 1e-6, 5
_ADAM = optax.scale_by_adam()


class Learning(NamedTuple):
    params: Any
    moments: Any
    key: jax.Array


def _descend(head: Head, rows_of: Any, state: Learning, classes: Any, real: Any, rate: Any) -> tuple:
    """One step of Adam. `rows_of` maps the parameters to the rows, and to a value that is handed on."""
    key, dropout = jax.random.split(state.key)

    def loss(params: Any) -> tuple:
        rows, handed_on = rows_of(params)
        logits = head.apply(params["head"], rows, True, rngs={"dropout": dropout})
        return optax.softmax_cross_entropy_with_integer_labels(logits, classes).mean(where=real), handed_on

    gradients, handed_on = jax.grad(loss, has_aux=True)(state.params)
    steps, moments = _ADAM.update(gradients, state.moments)
    params = jax.tree.map(lambda value, step: value - rate * step, state.params, steps)
    return Learning(params, moments, key), handed_on


@partial(jax.jit, static_argnums=(0, 1))
def _step(network: Network, head: Head, state: Learning, fixed: dict, batch: Any, rate: Any) -> tuple:
    """`fixed` has the network's variables. Parameters that are in `state` too are learnt."""

    def rows_of(params: Any) -> tuple:
        return network.apply(fixed | params["network"], batch, True, mutable="batch_stats")

    real = jraph.get_graph_padding_mask(batch)
    return _descend(head, rows_of, state, batch.globals["class"], real, rate)


@partial(jax.jit, static_argnums=0)
def _head_step(head: Head, state: Learning, rows: Any, classes: Any, real: Any, rate: Any) -> Learning:
    return _descend(head, lambda _: (rows, None), state, classes, real, rate)[0]


@partial(jax.jit, static_argnums=0)
def _apply(module: Network | Head, variables: dict, inputs: Any) -> jax.Array:
    return module.apply(variables, inputs)


class Run:
    """One network and head as they learn. A frozen network that does not follow the data runs only once."""

    def __init__(
        self,
        network: Network,
        data: Dataset,
        training: np.ndarray,
        seed: int,
        trained: bool,
        standardize: bool,
    ) -> None:
        self.network, self.head, self.data = network, Head(data.class_count), data
        keys = jax.random.split(jax.random.key(seed), 3)
        self.fixed = network.lazy_init(keys[0], jax.eval_shape(lambda: next(data.batches(training[:1]))))
        params = {
            "network": {"params": self.fixed["params"]} if trained else {},
            "head": self.head.init(keys[1], np.zeros((1, network.width), np.float32)),
        }
        self.state = Learning(params, _ADAM.init(params), keys[2])
        self.rows = None if trained or network.follows_data else self._embed(np.arange(len(data)))
        if standardize:
            spread = self.rows[training].std(axis=0)
            self.rows = (self.rows - self.rows[training].mean(axis=0)) / np.where(spread > 0, spread, 1)

    def _embed(self, positions: np.ndarray) -> np.ndarray:
        variables = self.fixed | self.state.params["network"]
        rows = [_apply(self.network, variables, batch) for batch in self.data.batches(positions)]
        return np.concatenate([np.asarray(part)[:BATCH_SIZE] for part in rows])[: len(positions)]

    def learn(self, order: np.ndarray, rate: float) -> None:
        """One epoch."""
        if self.rows is None:
            for batch in self.data.batches(order):
                self.state, statistics = _step(self.network, self.head, self.state, self.fixed, batch, rate)
                self.fixed |= statistics
        else:
            for at in np.pad(order, (0, -len(order) % BATCH_SIZE), constant_values=-1).reshape(
                -1, BATCH_SIZE
            ):
                self.state = _head_step(
                    self.head, self.state, self.rows[at], self.data.classes[at], at >= 0, rate
                )
        jax.block_until_ready(self.state)

    def accuracy(self, positions: np.ndarray) -> float:
        rows = self._embed(positions) if self.rows is None else self.rows[positions]
        logits = np.asarray(_apply(self.head, self.state.params["head"], rows))
        return 100 * float(np.mean(logits.argmax(axis=1) == self.data.classes[positions]))


class Outcome(NamedTuple):
    accuracy: float  # in %
    epoch_seconds: float


def _train(run: Run, training: np.ndarray, validation: np.ndarray, test: np.ndarray, seed: int) -> Outcome:
    """The test accuracy at the first epoch of the best validation accuracy.

    The authors' scheduler watches the validation accuracy for a new *minimum*. So the rate halves about every
    six epochs, and training ends after about ninety.
    """
    rng, rate, waited = np.random.default_rng(seed), _FIRST_RATE, 0
    best, worst, result, seconds = 0.0, np.inf, 0.0, []
    while rate >= _LAST_RATE and len(seconds) < _EPOCHS:
        start = time.perf_counter()
        run.learn(rng.permutation(training), rate)
        seconds.append(time.perf_counter() - start)
        accuracy = run.accuracy(validation)
        if accuracy > best:
            best, result = accuracy, run.accuracy(test)
        worst, waited = (accuracy, 0) if accuracy < worst else (worst, waited + 1)
        if waited > _PATIENCE:
            rate, waited = rate / 2, 0
    return Outcome(result, float(np.median(seconds)))


def cross_validate(
    network: Network, data: Dataset, folds: int, *, trained: bool = False, standardize: bool = False
) -> Iterator[Outcome]:
    """The first `folds` of ten times ten random folds, each with new weights.

    `standardize` is an ablation for a network that runs once: it scales the rows by the training graphs'.
    """
    splits = RepeatedKFold(n_splits=FOLDS, n_repeats=10, random_state=0).split(data.classes)
    for seed, (others, test) in enumerate(islice(splits, folds)):
        training, validation = train_test_split(others, test_size=0.1, random_state=seed)
        yield _train(
            Run(network, data, training, seed, trained, standardize), training, validation, test, seed
        )
