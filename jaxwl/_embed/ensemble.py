"""The public `Ensemble`."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import flax.linen as nn
import jax
import jraph
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array, Float

from jaxwl._core.errors import InputError, check_integer
from jaxwl._core.progress import progress_bar
from jaxwl._core.storage import PathLike, load_record, naming_file, save_record
from jaxwl._core.stored_rows import load_rows
from jaxwl._device.devices import run_batches
from jaxwl._device.packing import require_packed, with_positions
from jaxwl._embed.registry import built_in_runner, checked_settings, member_settings
from jaxwl._embed.rows import allowances
from jaxwl._embed.runner import Runner, Weights
from jaxwl._graphs import Signals, build_graphs, concatenate
from jaxwl._inputs import to_graph_set, to_one_graph

_CUSTOM = "custom"


class Ensemble:
    """Frozen random networks that turn each graph into a row of floats.

    Args:
        model: "certified", "features", "gin", "graphconv", "ign" or "ppgn"; or a Flax module that maps a
            packed batch to a row for each graph.
        depth: rounds of message passing; 3 for most models. The certificate is for δW at this depth.
        seed: with the other settings, it fixes the weights. They never depend on the data.
        members, width: how many networks, and how wide each is. Each model has its own defaults.
        **settings: `aggregation` for "gin" and "graphconv", `order` for "ign".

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
        seed: int = 0,
        *,
        members: int | None = None,
        width: int | None = None,
        **settings: Any,
    ) -> None:
        self.seed = check_integer("seed", seed, maximum=2**63 - 1)
        settings = checked_settings({"depth": depth, "members": members, "width": width, **settings})
        if isinstance(model, nn.Module):
            self.model, self._runner = _CUSTOM, Runner(model, settings.pop("members", 1))
            if settings:
                raise InputError(f"set {min(settings)} on your module, not on the ensemble")
        else:
            self.model, self._runner = model, built_in_runner(model, settings)
        # One entry for a built-in model. A custom module's shapes may depend on the signals: one for each kind.
        self._weights: dict[str, Weights] = {}

    def __repr__(self) -> str:
        return f"Ensemble({', '.join(f'{name}={value!r}' for name, value in self.settings.items())})"

    @property
    def member(self) -> nn.Module:
        """The Flax module that every member shares."""
        return self._runner.member

    @property
    def members(self) -> int:
        return self._runner.members

    @property
    def depth(self) -> int:
        return self._runner.member.depth

    @property
    def width(self) -> int:
        return self._runner.member.width

    @property
    def settings(self) -> dict[str, Any]:
        """All settings, with the defaults filled in."""
        own = (
            {"module": type(self.member).__name__} if self.model == _CUSTOM else member_settings(self.member)
        )
        return {"model": self.model, **own, "members": self.members, "seed": self.seed}

    @cached_property
    def n_features(self) -> int:
        """The length of a row."""
        signals = Signals(*json.loads(next(iter(self._weights), "[]")))
        return jax.eval_shape(self._runner.jitted, self.weights(signals), self._example(signals)).shape[1]

    def weights(self, signals: Signals = Signals()) -> Weights:  # noqa: B008
        """The Flax `params` of all members, stacked along the first axis. Only a custom module needs `signals`."""
        signals = Signals(*signals) if self.model == _CUSTOM else Signals()
        key = json.dumps(signals)
        if key not in self._weights:
            self._weights[key] = self._runner.draw(self.seed, self._example(signals))
        return self._weights[key]

    def _example(self, signals: Signals) -> jraph.GraphsTuple:
        labels = [0] if signals.labels else None
        graph = build_graphs([1], [0], [0], labels=labels, attributes=np.zeros((1, signals.attribute_width)))
        return next(self._runner.pack(graph))

    def embed(self, graphs: Any, *, progress: bool | None = None) -> Float[np.ndarray, "graphs features"]:
        """A float32 row for each graph, in input order. `progress=None` shows a bar on a terminal."""
        graphs = to_graph_set(graphs)
        if not len(graphs):
            return np.empty((0, self.n_features), np.float32)
        rows = None
        with progress_bar("Embedding", len(graphs), progress) as advance:
            for positions, part in self._runner.embed(self.weights(graphs.signals), graphs):
                if rows is None:
                    rows = np.empty((len(graphs), part.shape[1]), np.float32)
                if not np.isfinite(part.sum(axis=1)).all():
                    position = positions[np.isfinite(part.sum(axis=1)).argmin()]
                    raise InputError(
                        f"graph {position}: its row overflows float32; lower the depth or the scale"
                    )
                rows[positions] = part
                advance(len(positions))
        assert rows is not None
        return rows

    def embed_nodes(self, graphs: Any) -> Float[np.ndarray, "nodes features"]:
        """The members' last states: a row for each node, graph after graph."""
        graphs = to_graph_set(graphs)
        batches = self._runner.pack(graphs) if len(graphs) else [self._example(graphs.signals)]
        jobs = with_positions(batches)
        parts = sorted(
            run_batches(self._runner.apply_nodes, self.weights(graphs.signals), jobs),
            key=lambda part: part[0][0],
        )
        return np.concatenate([rows[: graphs.sizes[at[: len(graphs)]].sum()] for at, rows in parts])

    def pack(self, graphs: Any) -> Iterator[jraph.GraphsTuple]:
        """Validated, padded batches of few shapes, for `apply`.

        `batch.globals["mask"]` marks the real graphs, and `batch.globals["position"]` places them in the input.
        """
        graphs = to_graph_set(graphs)
        return self._runner.pack(graphs) if len(graphs) else iter(())

    def apply(
        self, batch: jraph.GraphsTuple, weights: Weights | None = None
    ) -> Float[Array, "graphs features"]:
        """The rows of a batch from `pack`, padding included. Pure: it works under jit, vmap and grad.

        Other `weights` than the ensemble's own void the certificate.
        """
        require_packed(batch)
        if weights is None:
            nodes: Any = batch.nodes
            width = nodes["attributes"].shape[-1] if "attributes" in nodes else 0
            weights = self.weights(Signals("label" in nodes, width))
        return self._runner.jitted(weights, batch)

    def lower_bound(self, rows: Any, other_rows: Any = None) -> Float[np.ndarray, "n m"]:
        """For each pair of rows, a float32 value that never exceeds δW of their graphs at this depth."""
        rows = self._checked_rows(rows, "rows")
        other_rows = rows if other_rows is None else self._checked_rows(other_rows, "other_rows")
        return self._runner.lower_bound(self.weights(), rows, other_rows)

    def allowance(self, rows: Any) -> Float[np.ndarray, " n"]:
        """How far rounding can have moved each certified row: ‖row − other‖₂ ≤ δW + both allowances."""
        if self.model != "certified":
            raise InputError("only the rows of model='certified' carry a rounding allowance")
        return allowances(self._checked_rows(rows, "rows"))

    def _checked_rows(self, rows: Any, name: str) -> np.ndarray:
        try:
            rows = np.atleast_2d(rows)
        except ValueError:  # ragged, as a list of graphs is
            rows = np.empty(0, object)
        if rows.dtype.kind != "f" or rows.shape[1:] != (self.n_features,):
            raise InputError(f"{name} must be rows of {self.n_features} floats from this ensemble's embed")
        if rows.dtype.itemsize < 4:
            raise InputError(
                f"{name} are {rows.dtype}, which has lost digits that the bound needs; keep float32"
            )
        rows = np.ascontiguousarray(rows, np.float32)
        if not (finite := np.isfinite(rows @ np.ones(self.n_features, np.float32))).all():
            raise InputError(f"{name}, row {finite.argmin()}: holds NaN or infinite values")
        return rows

    def distinguishes(self, g: Any, h: Any) -> bool:
        """Whether the ensemble tells two graphs apart by more than rounding. Never true for isomorphic graphs."""
        pair = concatenate([to_one_graph(g, "g"), to_one_graph(h, "h")], ["g", "h"])
        return self._runner.distinguishes(self.weights(pair.signals), pair, self.embed(pair))

    def fingerprint(self, signals: Signals = Signals()) -> str:  # noqa: B008
        """A digest of the settings, the weights and the kinds of signal. Rows compare only if it is equal."""
        digest = hashlib.sha256(json.dumps([self.settings, list(signals)], sort_keys=True).encode())
        for name, array in sorted(flatten_dict(self.weights(signals), sep="/").items()):
            digest.update(name.encode() + np.asarray(array, "<f4").tobytes())
        return digest.hexdigest()[:32]

    def record(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The ensemble as a JSON header and arrays, for `from_record`."""
        if self.model != _CUSTOM:
            self.weights()
        stacks = {f"weights{number}": weights for number, weights in enumerate(self._weights.values())}
        return {"settings": self.settings, "weight_keys": list(self._weights)}, flatten_dict(stacks, sep="/")

    @classmethod
    def from_record(
        cls, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray], *, module: nn.Module | None = None
    ) -> "Ensemble":
        settings = dict(header["settings"])
        if settings["model"] == _CUSTOM:
            if type(module).__name__ != (name := settings.pop("module")):
                raise InputError(f"the ensemble's members are a custom {name}; pass one as module=")
            settings["model"] = module
        ensemble = cls(**settings)
        stacks = unflatten_dict(dict(arrays), sep="/")
        for number, key in enumerate(header["weight_keys"]):
            stored = stacks.get(f"weights{number}", {})
            if jax.tree.map(np.shape, stored) != jax.tree.map(np.shape, ensemble.weights(json.loads(key))):
                raise InputError("the stored weights do not fit the model")
            ensemble._weights[key] = stored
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
