"""The public `Ensemble`."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array, Float

from jaxwl._core.errors import InputError, check_integer
from jaxwl._core.forks import refuse_forked_jax
from jaxwl._core.progress import progress_bar
from jaxwl._core.storage import PathLike, load_record, naming_file, save_record
from jaxwl._core.stored_rows import load_rows
from jaxwl._device.executor import Job, Weights, gather_rows
from jaxwl._device.packing import chosen_capacity
from jaxwl._device.policy import current_policy, local_devices
from jaxwl._device.tuples import as_tuple, numeric_tuple
from jaxwl._embed.euclidean import differences, tells_apart
from jaxwl._embed.network import CUSTOM, Network, chosen_network, member_settings, signals_in
from jaxwl._embed.rows import Layout, allowances, stamp_of
from jaxwl._graphs import GraphSet, Signals, concatenate
from jaxwl._inputs import to_graph_set, to_one_graph
from jaxwl._models.classic import Classic
from jaxwl._models.dense import Dense
from jaxwl._models.member import CertifiedMember

_MAX_SEED = 2**63 - 1
_NO_SIGNALS = Signals()


@jax.tree_util.register_pytree_node_class
class Ensemble:
    """Frozen random networks that turn each graph into a row of floats. It is a pytree of their weights.

    For the certified models, `lower_bound(row(G), row(H)) ≤ δW(G, H)` at the ensemble's depth, for any seed
    (Böker, Levie, Huang, Villar and Morris, 2023, define δW).

    Args:
        model: "certified" or "simplex" to bound a distance, "motifs" or "features" to predict, "gin",
            "graphconv", "ign" or "ppgn"; or a Flax module that maps a packed batch to a row for each graph.
        depth: rounds of message passing; 3 for most models.
        seed: an integer or a JAX PRNG key. With the other settings it fixes the weights, which never depend on
            the data. `jax.random.key(n)` gives the weights of the seed n.
        members, width: how many networks, and how wide each is. Each model has its own defaults.
        **settings: `aggregation="local"` gives "simplex" members that bound local δW. "gin" and "graphconv"
            take the aggregations "normalized", "sum" and "mean", and "ign" takes an `order`.

    >>> import networkx as nx
    >>> ensemble = Ensemble()
    >>> rows = ensemble.embed([nx.path_graph(4), nx.star_graph(3)])
    >>> bool(0.15 < ensemble.lower_bound(rows)[0, 1] <= 0.207)  # δW,3 is 0.207
    True
    """

    def __init__(
        self,
        model: str | nn.Module = "certified",
        depth: int | None = None,
        seed: int | Array = 0,
        *,
        members: int | None = None,
        width: int | None = None,
        **settings: Any,
    ) -> None:
        self.model, self._network = chosen_network(
            model, {"depth": depth, "members": members, "width": width, **settings}
        )
        if self.depth and self.depth > (limit := getattr(self.member, "stable_depth", None) or self.depth):
            raise InputError(
                f"depth is {self.depth}, but past {limit} the model {self.model!r} amplifies rounding until copies "
                "of one graph get different rows; 'gin', 'graphconv' and jaxwl.wl_classes go deeper"
            )
        # One entry for a built-in model. A custom module's shapes may depend on the signals: one for each kind.
        self._weights: dict[str, Weights] = {}
        self._key = seed if isinstance(seed, jax.core.Tracer) else None
        self.seed = None if self._key is not None else _integer_seed(seed)

    def tree_flatten(self) -> tuple[tuple[dict[str, Weights]], tuple[Network, str, int | None]]:
        if self._network.built_in:
            self.weights()
        return (self._weights,), (self._network, self.model, self.seed)

    @classmethod
    def tree_unflatten(cls, static: tuple[Network, str, int | None], leaves: Any) -> "Ensemble":
        ensemble = cls.__new__(cls)
        (ensemble._network, ensemble.model, ensemble.seed), ensemble._key = static, None
        (ensemble._weights,) = leaves
        return ensemble

    def __reduce__(self) -> tuple[Any, ...]:
        leaves, static = self.tree_flatten()
        return self.tree_unflatten, (static, jax.tree.map(np.asarray, leaves))

    def __repr__(self) -> str:
        return f"Ensemble({', '.join(f'{name}={value!r}' for name, value in self.settings.items())})"

    @property
    def member(self) -> nn.Module:
        """The Flax module that every member shares."""
        return self._network.member

    @property
    def members(self) -> int:
        return self._network.members

    @property
    def depth(self) -> Any:
        """None for a custom module that has no such field."""
        return getattr(self.member, "depth", None)

    @property
    def width(self) -> Any:
        return getattr(self.member, "width", None)

    @property
    def settings(self) -> dict[str, Any]:
        """All settings, with the defaults filled in."""
        own = {"module": type(self.member).__name__} if self.model == CUSTOM else member_settings(self.member)
        return {"model": self.model, **own, "members": self.members, "seed": self.seed}

    @cached_property
    def layout(self) -> Layout | None:
        """Where the blocks of a certified row lie; None for other models."""
        if not isinstance(self.member, CertifiedMember):
            return None
        return Layout(self.members, self.width, stamp_of(self.settings) if self.member.stamped else None)

    @cached_property
    def n_features(self) -> int:
        """The length of a row."""
        if self.layout:
            return self.layout.length
        if self._network.built_in and self.member.row_width:
            return self.members * self.member.row_width
        signals = Signals(*json.loads(next(iter(self._weights), "[]")))
        return jax.eval_shape(self._rows, self.weights(signals), self._network.example(signals)).shape[1]

    def weights(self, signals: Signals = _NO_SIGNALS) -> Weights:
        """The Flax `params` of all members, stacked and read-only. Only a custom module needs `signals`."""
        key = self._weights_key(signals)
        if key not in self._weights:
            signals = Signals(*json.loads(key))
            if self.seed is not None:
                self._weights[key] = self._network.draw(self.seed, signals)
            elif self._key is not None:
                self._weights[key] = self._network.draw_traced(self._key, signals, _integer_seed)
            else:
                raise InputError(f"this ensemble came from a traced key, and has no weights for {signals}")
        return jax.tree.map(_read_only, self._weights[key])

    def _weights_key(self, signals: Signals) -> str:
        return json.dumps(_NO_SIGNALS if self._network.built_in else Signals(*signals))

    def _checked_weights(self, signals: Signals = _NO_SIGNALS) -> Weights:
        weights = jax.tree.map(np.asarray, self.weights(signals))
        if self._network.built_in:
            self.member.check_weights(weights)
        return weights

    @cached_property
    def _replicas(self) -> dict[tuple[Any, ...], list[Weights]]:
        """The weights on each device, kept from call to call."""
        return {}

    def _rows(self, weights: Weights, batch: Any, method: str | None = None) -> Array:
        return self._network.rows(weights, batch, self.layout and self.layout.stamp, method)

    def _run(
        self, graphs: GraphSet, jobs: Iterable[Job], count: int, method: str | None = None, **options: Any
    ) -> Any:
        devices, policy = local_devices(), current_policy()
        function = partial(
            self._network.streamed(policy), stamp=self.layout and self.layout.stamp, method=method
        )
        with jax.core.eval_context():  # a caller may be tracing, though the graphs are not traced
            if (key := (graphs.signals, *devices)) not in self._replicas:
                weights = self._checked_weights(graphs.signals)
                self._replicas[key] = [jax.device_put(weights, device) for device in devices]
            return gather_rows(function, self._replicas[key], jobs, count, policy, **options)

    def _checked_graphs(self, graphs: Any) -> GraphSet:
        self._network.check(graphs := to_graph_set(graphs))
        return graphs

    def embed(self, graphs: Any, *, progress: bool | None = None, on_device: bool = False) -> Any:
        """A float32 row for each graph, in input order.

        Args:
            graphs: all that `as_graphs` takes, on the host or on a device. They are validated.
            progress: whether to show a bar; by default, on a terminal.
            on_device: leave the rows on the device as a JAX array, in place of fetching them into NumPy.

        >>> import networkx as nx
        >>> Ensemble("gin", members=2, width=8).embed([nx.path_graph(4), nx.star_graph(3)]).shape
        (2, 16)
        """
        graphs = self._checked_graphs(graphs)
        if not len(graphs):
            return (jnp if on_device else np).zeros((0, self.n_features), np.float32)
        with progress_bar("Embedding", len(graphs), progress) as advance:
            jobs = self._network.jobs(graphs, current_policy())
            rows = self._run(graphs, jobs, len(graphs), advance=advance, on_device=on_device)
        if not self.layout and not (finite := abs(rows.sum(axis=1)) < np.inf).all():
            raise InputError(
                f"graph {finite.argmin()}: its row overflows float32; lower the depth or the scale"
            )
        return rows

    __call__ = embed

    def embed_nodes(self, graphs: Any, *, method: str = "node_states") -> Float[np.ndarray, "nodes features"]:
        """The members' last states, or what their `method` gives: a row for each node, graph after graph."""
        if not hasattr(self.member, method):
            raise InputError(f"this model's members have no {method}; those of 'features' do")
        graphs, function = self._checked_graphs(graphs), partial(self._rows, method=method)
        if not len(graphs):
            example = self._network.example(graphs.signals)
            return np.empty(
                (0, jax.eval_shape(function, self.weights(graphs.signals), example).shape[1]), np.float32
            )
        jobs = []
        for job in self._network.packed(graphs, current_policy()):
            start, stop = graphs.node_offsets[[job.positions.start, job.positions.stop]].tolist()  # type: ignore[union-attr]
            jobs.append(Job(slice(start, stop), stop - start, job.batch))
        return self._run(graphs, jobs, graphs.node_count, method)

    def pack(
        self, graphs: Any, n_node: int | None = None, n_edge: int | None = None, n_graph: int | None = None
    ) -> Iterator[jraph.GraphsTuple]:
        """Validated batches of few shapes for `apply`, padded by jraph's rules.

        `batch.globals["mask"]` marks the real graphs, and `batch.globals["position"]` places them in the input.

        Args:
            n_node, n_edge, n_graph: the size of every batch, as in `jraph.dynamically_batch`: one node and one
                graph are padding, and an edge counts twice. Those not given follow from the others.

        >>> import networkx as nx
        >>> batches = Ensemble().pack([nx.path_graph(4)] * 3, n_node=10, n_edge=16, n_graph=4)
        >>> [batch.n_node.tolist() for batch in batches]
        [[4, 4, 2, 0], [4, 6, 0, 0]]
        """
        graphs, policy = self._checked_graphs(graphs), current_policy()
        jobs = (
            self._network.packed(graphs, policy, chosen_capacity(graphs, n_node, n_edge, n_graph))
            if len(graphs)
            else []
        )
        return (as_tuple(job.batch(), job.positions.start) for job in jobs)  # type: ignore[union-attr]

    def apply(
        self, batch: jraph.GraphsTuple, weights: Weights | None = None
    ) -> Float[Array, "graphs features"]:
        """A row for each graph of a batch, padding included. Pure: it works under jit, vmap and grad.

        Args:
            batch: a GraphsTuple that lists each edge once in each direction, as from `pack`, `jraph.batch`,
                `jraph.pad_with_graphs` or `jraph.dynamically_batch`. Its values are not validated.
            weights: in place of the ensemble's own. Other weights void the certificate.

        >>> import networkx as nx
        >>> from jaxwl import as_graphs
        >>> batch = jraph.pad_with_graphs(as_graphs(nx.path_graph(4)), n_node=8, n_edge=8)
        >>> jax.jit(Ensemble().apply)(batch).shape
        (2, 1022)
        """
        refuse_forked_jax()
        batch = numeric_tuple(batch, strict=self._network.built_in)
        return self._rows(self.weights(signals_in(batch.nodes)) if weights is None else weights, batch)

    def lower_bound(self, rows: Any, other_rows: Any = None) -> Any:
        """For each pair of rows, a float32 value that never exceeds δW of their graphs at this depth.

        For certified rows it is the largest ℓ1 distance of two members' blocks, less both rounding allowances.
        Traced rows give a traced matrix, so it works under jit, vmap and grad.

        Args:
            rows, other_rows: from this ensemble's `embed` or `apply`. By default `rows` meet each other.

        >>> import networkx as nx
        >>> ensemble = Ensemble()
        >>> rows = ensemble.embed([nx.path_graph(4), nx.star_graph(3), nx.complete_graph(4)])
        >>> jax.jit(ensemble.lower_bound)(rows[:1], rows).shape
        (1, 3)
        """
        weights = self.weights() if isinstance(self.member, Classic) else {}
        traced = any(isinstance(x, jax.core.Tracer) for x in (rows, other_rows, *weights.values()))
        rows = self._checked_rows(rows, "rows", traced)
        other_rows = rows if other_rows is None else self._checked_rows(other_rows, "other_rows", traced)
        if self.layout:
            from jaxwl._embed.bound import lower_bounds, traced_bounds  # it loads Numba, which takes a while

            return (traced_bounds if traced else lower_bounds)(rows, other_rows, self.layout)
        if isinstance(self.member, Classic) and self.member.aggregation == "normalized":
            return (
                differences(rows, other_rows) / self.member.lemma3_constant(weights, self.members)
            ).astype(np.float32)
        raise InputError(
            "this model has no certificate, so it bounds nothing; model='certified' has one, "
            "and 'gin' and 'graphconv' have a loose one under aggregation='normalized'"
        )

    def allowance(self, rows: Any) -> Any:
        """How far rounding can have moved each certified row: ‖row − other‖₂ ≤ δW + both allowances.

        For "simplex" rows the same holds in ℓ1, and there it is tight.
        """
        if not self.layout:
            raise InputError("only the rows of a certified model carry a rounding allowance")
        traced = isinstance(rows, jax.core.Tracer)
        return allowances(self._checked_rows(rows, "rows", traced)).astype(
            np.float32 if traced else np.float64
        )

    def _checked_rows(self, rows: Any, name: str, traced: bool) -> Any:
        try:
            rows = (jnp if traced else np).atleast_2d(rows)
        except (ValueError, TypeError):  # ragged, as a list of graphs is
            rows = np.empty(0, object)
        if not jnp.issubdtype(rows.dtype, jnp.floating) or rows.shape[1:] != (self.n_features,):
            raise InputError(f"{name} must be rows of {self.n_features} floats from this ensemble's embed")
        if rows.dtype.itemsize < 4:
            raise InputError(
                f"{name} are {rows.dtype}, which has lost digits that the bound needs; keep float32"
            )
        if traced:
            return rows.astype(jnp.float32)
        rows = np.ascontiguousarray(rows, np.float32)
        if not (finite := np.isfinite(rows @ np.ones(self.n_features, np.float32))).all():
            raise InputError(f"{name}, row {finite.argmin()}: holds NaN or infinite values")
        return rows

    def distinguishes(self, g: Any, h: Any) -> bool:
        """Whether the ensemble tells two graphs apart by more than rounding. Never true for isomorphic graphs."""
        pair = concatenate([to_one_graph(g, "g"), to_one_graph(h, "h")], ["g", "h"])
        rows = self.embed(pair)
        if self.layout:
            return bool(self.lower_bound(*rows).item())
        if isinstance(self.member, Dense):  # its arithmetic is exact, so any difference counts
            return not np.array_equal(*rows)
        return tells_apart(self.member, pair, rows)

    def fingerprint(self, signals: Signals = _NO_SIGNALS) -> str:
        """A digest of the settings, the weights and the kinds of signal. Rows compare only if it is equal."""
        digest = hashlib.sha256(json.dumps([self.settings, list(signals)], sort_keys=True).encode())
        for name, array in sorted(flatten_dict(self.weights(signals), sep="/").items()):
            digest.update(name.encode() + np.asarray(array, "<f4").tobytes())
        return digest.hexdigest()[:32]

    def record(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The ensemble as a JSON header and arrays, for `from_record`."""
        keys = list(self.tree_flatten()[0][0])
        stacks = {f"weights{at}": self._checked_weights(json.loads(key)) for at, key in enumerate(keys)}
        return {"settings": self.settings, "weight_keys": keys}, flatten_dict(stacks, sep="/")

    @classmethod
    def from_record(
        cls, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray], *, module: nn.Module | None = None
    ) -> "Ensemble":
        settings = dict(header["settings"])
        model, seed = settings.pop("model"), settings.pop("seed")  # the seed is None if its key was traced
        if model == CUSTOM and type(module).__name__ != (name := settings.pop("module")):
            raise InputError(f"the ensemble's members are a custom {name}; pass one as module=")
        # Not by the constructor, whose limit on the depth is younger than some stored ensembles.
        model, network = chosen_network(module if module and model == CUSTOM else model, settings)
        ensemble = cls.tree_unflatten((network, model, seed and _integer_seed(seed)), [{}])
        stacks = unflatten_dict(dict(arrays), sep="/")
        for number, key in enumerate(header["weight_keys"]):
            stored, drawn = stacks.get(f"weights{number}", {}), network.draw(0, Signals(*json.loads(key)))
            if jax.tree.map(_form, stored) != jax.tree.map(_form, drawn):
                raise InputError("the stored weights do not fit the model")
            ensemble._weights[ensemble._weights_key(json.loads(key))] = stored
            ensemble._checked_weights(json.loads(key))
        return ensemble

    def save(self, path: PathLike, *, overwrite: bool = True) -> None:
        """Write the settings and the weights to an `.npz` file, whole or not at all."""
        save_record(path, "ensemble", *self.record(), overwrite=overwrite)

    @classmethod
    def load(cls, path: PathLike, *, module: nn.Module | None = None) -> "Ensemble":
        """Read what `save` wrote. No code is stored, so an ensemble of a custom module needs `module`."""
        record = load_record(path, "ensemble")
        with naming_file(path):
            return cls.from_record(*record, module=module)

    def save_embeddings(
        self, path: PathLike, rows: Any, *, signals: Signals, ids: Any = None, overwrite: bool = False
    ) -> None:
        """Write `rows` of graphs with these `signals`, with their ids and the fingerprint, as `jaxwl embed` does."""
        header = {"settings": self.settings, "signals": signals, "fingerprint": self.fingerprint(signals)}
        arrays = {
            "embeddings": rows,
            "ids": np.arange(len(rows)) if ids is None else np.asarray(ids),
            "fingerprint": np.array(header["fingerprint"]),
        }
        save_record(path, "embeddings", header, arrays, overwrite=overwrite)

    def load_embeddings(self, path: PathLike) -> Float[np.ndarray, "graphs features"]:
        """The rows that `jaxwl embed` wrote. Refuses those of another ensemble."""
        if os.path.isdir(path):
            return load_rows(path, self.require_fingerprint)
        header, arrays = load_record(path, "embeddings")
        with naming_file(path):
            self.require_fingerprint(header)
            return arrays["embeddings"]

    def require_fingerprint(self, header: Mapping[str, Any]) -> None:
        """Refuse a stored header whose `signals` and `fingerprint` are not of this ensemble."""
        if header["fingerprint"] != self.fingerprint(Signals(*header["signals"])):
            theirs = ", ".join(f"{name}={value!r}" for name, value in header["settings"].items())
            raise InputError(f"made by another ensemble ({theirs}), so its rows do not compare with {self!r}")


def _integer_seed(seed: Any) -> int:
    """The seed that a PRNG key was made from, or that it stands for."""
    if isinstance(seed, jax.Array) and jnp.issubdtype(seed.dtype, jax.dtypes.prng_key) and not seed.shape:
        with jax.ensure_compile_time_eval():
            seed = jax.random.key_data(seed)
    if getattr(seed, "dtype", None) == np.uint32 and seed.shape in ((2,), (4,)):
        return int.from_bytes(np.asarray(seed)[-2:].astype(">u4").tobytes()) & _MAX_SEED
    return check_integer("seed", seed, maximum=_MAX_SEED)


def _read_only(array: Any) -> Any:
    if isinstance(array, np.ndarray):
        array.flags.writeable = False
    return array


def _form(array: np.ndarray) -> str:
    return f"{array.dtype.name} {array.shape}"
