"""The trained rows of Tables 1, 3, 4 and 5, and the times of Table 2. The members train as plain Flax modules."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

import jaxwl
from benchmarks.harness import Options, print_table
from benchmarks.paper.published import ACCURACY, EPOCH_MILLISECONDS, beside, chosen_sets, networks
from jaxwl._device import packing
from jaxwl._graphs import GraphSet
from jaxwl._inputs import to_graph_set
from jaxwl._predict.evaluation import splits

ROOM = packing.Capacity(nodes=4096, arcs=16384, graphs=129)
MOST_CLASSES = 8  # one head for every set, so that they share compilations
OPTIMIZER = optax.adam(1e-3)


class Classifier(nn.Module):
    """A member, then a two-layer head. The rows are standardised over the graphs that are being learnt."""

    member: nn.Module

    def setup(self) -> None:
        self.hidden, self.output = nn.Dense(self.member.width), nn.Dense(MOST_CLASSES)

    def rows(self, batch: Any) -> jax.Array:
        return self.member(batch)

    def head(self, rows: jax.Array, learnt: jax.Array) -> jax.Array:
        shares = learnt / jnp.maximum(learnt.sum(), 1)
        centered = rows - (shares[:, None] * rows).sum(axis=0)
        return self.output(nn.relu(self.hidden(centered * jax.lax.rsqrt(shares @ centered**2 + 1e-9))))

    def __call__(self, batch: Any, learnt: jax.Array, frozen: bool = False) -> jax.Array:
        rows = self.rows(batch)
        return self.head(jax.lax.stop_gradient(rows) if frozen else rows, learnt)


@partial(jax.jit, static_argnums=(0, 1))
def _step(model: Classifier, frozen: bool, state: Any, batch: Any, classes: Any, learnt: Any) -> Any:
    def loss(params: Any) -> jax.Array:
        logits = model.apply(params, batch, learnt, frozen)
        return learnt @ optax.softmax_cross_entropy_with_integer_labels(logits, classes) / ROOM.graphs

    updates, memory = OPTIMIZER.update(jax.grad(loss)(state[0]), state[1])
    return optax.apply_updates(state[0], updates), memory


@partial(jax.jit, static_argnums=0)
def _rows(model: Classifier, params: Any, batch: Any) -> jax.Array:
    return model.apply(params, batch, method="rows")


class Prepared(NamedTuple):
    """A set packed once, in a shuffled order. Slot i of the joined batches holds graph `positions[i]`."""

    batches: list[Any]
    positions: np.ndarray
    classes: np.ndarray
    node_count: int

    @classmethod
    def of(cls, graphs: GraphSet) -> "Prepared":
        order = np.random.default_rng(0).permutation(len(graphs))
        shuffled = graphs.take(order)
        batches = [
            packing.pack(shuffled.slice(a, b), order[a:b], room)
            for a, b, room in packing.split(shuffled, ROOM)
        ]
        positions = np.concatenate([batch.globals["position"] for batch in batches])
        classes = np.unique(graphs.targets, return_inverse=True)[1].astype(np.int32)
        return cls(jax.device_put(batches), positions, classes, graphs.node_count)


def _predictions(model: Classifier, params: Any, data: Prepared, learnt: np.ndarray) -> np.ndarray:
    """The head runs on the host: its input has another shape for each set, and would compile each time."""
    rows = np.concatenate(jax.device_get([_rows(model, params, batch) for batch in data.batches]))
    with jax.default_device(jax.devices("cpu")[0]):
        return np.asarray(model.apply(jax.device_get(params), rows, learnt, method="head")).argmax(axis=1)


def _train(
    model: Classifier,
    data: Prepared,
    training: np.ndarray,
    test: np.ndarray,
    epochs: int,
    frozen: bool = False,
) -> tuple[float, float]:
    """Test accuracy at the epoch that does best on a tenth of the training graphs; and seconds an epoch."""
    rng = np.random.default_rng(0)
    validation = rng.permutation(training)[: len(training) // 10]
    learnt = np.isin(data.positions, np.setdiff1d(training, validation)).astype(np.float32)
    classes = data.classes[data.positions]
    parts = jax.device_put([list(array.reshape(-1, ROOM.graphs)) for array in (classes, learnt)])
    steps = list(zip(data.batches, *parts, strict=True))
    params = _initial(model, jax.random.key(int(test[0])), steps[0][0], steps[0][2])
    state, times, results = (params, OPTIMIZER.init(params)), [], []
    for epoch in range(1, epochs + 1):
        start = time.perf_counter()
        for index in rng.permutation(len(steps)):
            state = _step(model, frozen, state, *steps[index])
        jax.block_until_ready(state)
        times.append(time.perf_counter() - start)
        if epoch % 5 == 0:
            right = _predictions(model, state[0], data, learnt) == classes
            results.append([right[np.isin(data.positions, part)].mean() for part in (validation, test)])
    return max(reversed(results), key=lambda result: result[0])[1], float(np.median(times[1:]))


@partial(jax.jit, static_argnums=0)
def _initial(model: Classifier, key: jax.Array, batch: Any, learnt: jax.Array) -> Any:
    return model.init(key, batch, learnt)


def _folds(data: Prepared, count: int) -> list[tuple[np.ndarray, np.ndarray]]:
    return list(islice(splits(data.classes, "classification", 10, 1, 0), count))


def run(options: Options) -> None:
    sets = {name: Prepared.of(to_graph_set(options.tu(name))) for name in chosen_sets(options)}
    epochs, node_budget = (5, 7_000) if options.quick else (40, 250_000)
    # Larger sets run fewer of their ten folds, since a fold's cost grows with the nodes.
    folds = {name: int(np.clip(node_budget // data.node_count, 1, 10)) for name, data in sets.items()}

    def epoch_rows() -> Iterator[list[Any]]:
        for _, name, settings in islice(networks(), 2):
            model = Classifier(jaxwl.Ensemble(**settings).member)
            for kind in ("trained", "untrained"):
                cells = []
                for set_name, data in sets.items():
                    seconds = _train(model, data, *_folds(data, 1)[0], 5, frozen=kind == "untrained")[1]
                    cells.append(beside(1e3 * seconds, EPOCH_MILLISECONDS[name, kind], set_name))
                yield [name, kind, *cells]

    def accuracy_rows() -> Iterator[list[Any]]:
        for table, name, settings in networks():
            model, cells = Classifier(jaxwl.Ensemble(**settings).member), []
            for set_name, data in sets.items():
                scores = [_train(model, data, *split, epochs)[0] for split in _folds(data, folds[set_name])]
                cells.append(beside(100 * np.mean(scores), ACCURACY[table, name, "trained"], set_name))
            yield [table, name, *cells]

    title = f"Table 2: ms an epoch on {jax.devices()[0].device_kind} (published in brackets, on an RTX A5000)"
    print_table(title, ["Model", "Network", *sets], epoch_rows())
    title = f"Trained networks: accuracy in %, {epochs} epochs (published in brackets)"
    columns = ["Table", "Model", *(f"{name}, {folds[name]} of 10 folds" for name in sets)]
    print_table(title, columns, accuracy_rows())
