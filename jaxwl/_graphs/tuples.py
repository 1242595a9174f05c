"""From `jraph.GraphsTuple`s. A long list of them is joined first and validated once."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs import bits
from jaxwl._graphs.arrays import bare_signals, named_columns, to_numpy
from jaxwl._graphs.build import Place, Places, build_graphs, shifted
from jaxwl._graphs.fields import CHOSEN_WEIGHTS, DEFAULTS, Fields, Names
from jaxwl._graphs.graph_set import EDGE_FIELDS, NODE_FIELDS, GraphSet, concatenate, offsets_of
from jaxwl._graphs.options import adjusted, unapplied, with_own_weights

_BARE = ""  # the key of `nodes` that are one array


class _Parts(NamedTuple):
    """The arrays of a GraphsTuple, by what they have a row for."""

    graphs: dict[str, np.ndarray]  # keywords of `build_graphs`, as are the ends
    ends: dict[str, np.ndarray]
    nodes: dict[str, np.ndarray]
    edges: dict[str, np.ndarray]
    options: Fields | None
    target_names: tuple[str, ...]


def from_tuples(tuples: list[Any], fields: Fields, place: Place) -> GraphSet:
    if len(tuples) == 1:
        return _built(_parts(tuples[0], lambda: place(0)), fields, place)
    parts: list[_Parts] = []
    for graphs in tuples:
        parts.append(_parts(graphs, lambda: place(sum(part.graphs["sizes"].size for part in parts))))
    sets, names, first = [], [], 0
    for layout, group in groupby(parts, _layout):
        run = list(group)
        for part in run if layout is None or len(run) == 1 else [_merged(run)]:
            names.append(place(first))
            sets.append(_built(part, fields, shifted(place, first)))
            first += len(sets[-1])
    return concatenate(sets, names)


def _parts(graphs: Any, place: Callable[[], str]) -> _Parts:
    sizes, targets = to_numpy(graphs.n_node), graphs.globals
    ends = {"senders": _indices(graphs.senders), "receivers": _indices(graphs.receivers)}
    of_graphs = {"sizes": sizes}
    if graphs.n_edge is not None:
        of_graphs["edge_counts"] = to_numpy(graphs.n_edge)
    if getattr(targets, "shape", ())[:1] == sizes.shape[:1] != ():
        of_graphs["targets"] = to_numpy(targets)
    for name in ("ids", "smiles"):
        if (names := getattr(graphs, name, None)) is not None:
            of_graphs[name] = names
    nodes = graphs.nodes if _is_named(graphs.nodes) else {_BARE: graphs.nodes}
    edges = graphs.edges if _is_named(graphs.edges) else {}
    parts = _Parts(
        of_graphs,
        ends,
        _arrays(nodes),
        _arrays(edges),
        getattr(graphs, "options", None),
        getattr(graphs, "target_names", ()),
    )
    if isinstance(targets, dict) and {"mask", "position"} <= targets.keys():
        raise InputError(
            f"{place()}: is a padded batch from Ensemble.pack; pass it to Ensemble.apply, "
            "or pass the graphs that were packed"
        )
    if sizes.ndim == 1 and len(sizes) > 1 and _is_padded(parts):
        raise InputError(
            f"{place()}: its batch ends in jraph's padding, or in a graph that has no nodes; "
            "call jraph.unpad_with_graphs first, or pass the batch to Ensemble.apply"
        )
    return parts


def _is_named(values: object) -> bool:
    return type(values) is dict or (values is not None and isinstance(values, Mapping))


def _indices(ends: Any) -> np.ndarray:
    return np.empty(0, np.int32) if ends is None else to_numpy(ends)


def _arrays(held: Mapping[str, Any]) -> dict[str, np.ndarray]:
    # A list may mix numbers and text, which NumPy would turn all into text.
    return {
        key: np.fromiter(value, object) if isinstance(value, (list, tuple)) else to_numpy(value)
        for key, value in held.items()
        if value is not None
    }


def _is_padded(parts: _Parts) -> bool:
    """jraph pads with a graph whose edges are all one loop at its first node, and then with empty graphs."""
    sizes, counts = parts.graphs["sizes"], parts.graphs.get("edge_counts")
    if (
        sizes.dtype.kind not in "iu"
        or counts is None
        or (counts.shape, counts.dtype.kind) != (sizes.shape, "i")
    ):
        return False
    if sizes[-1] == 0:
        return True
    first, ends = sizes[:-1].sum(), parts.ends.values()
    return counts[-1] > 1 and all(x.ndim == 1 and x.size and (x[-counts[-1] :] == first).all() for x in ends)


def _built(parts: _Parts, fields: Fields, place: Place) -> GraphSet:
    nodes, edges = parts.nodes, parts.edges
    ours = parts.options is not None or any(str(key).endswith(bits.SUFFIX) for key in (*nodes, *edges))
    if ours:
        fields = unapplied(fields, parts.options)
    values = _chosen(nodes, NODE_FIELDS, fields.node_names(), fields, place)
    values |= _chosen(edges, EDGE_FIELDS, fields.edge_names(), fields, place)
    if _BARE in nodes:
        values |= bare_signals(nodes[_BARE], fields)
    rules = fields
    if "weight" + bits.SUFFIX in edges and fields.weight is None:  # they have passed the rules before
        rules = CHOSEN_WEIGHTS if fields is DEFAULTS else replace(fields, weight=True)
    if rules.attribute_scale != 1:
        rules = replace(rules, attribute_scale=1.0)
    arrays: dict[str, Any] = parts.graphs | parts.ends | values
    graphs = build_graphs(**arrays, target_names=parts.target_names, fields=rules, places=Places(place))
    if ours:
        scale = 1.0 if fields.attributes is not None else _scale_of(nodes)
        if scale != 1 or parts.options is not None:
            graphs = replace(graphs, attribute_scale=scale, options=parts.options)
    graphs = with_own_weights(graphs)
    if fields is DEFAULTS:
        return graphs
    left = Fields(
        signals=fields.signals, attribute_scale=fields.attribute_scale, remembered=fields.remembered
    )
    return adjusted(graphs, unapplied(left, None), place(0))


def _scale_of(nodes: Mapping[str, np.ndarray]) -> float:
    held = nodes.get(bits.SCALE_KEY)
    if held is None or held.dtype != np.int32 or held.shape[1:] != (2,) or not len(held):
        return 1.0
    scale = float(bits.from_bits(held[:1], np.float64)[0])
    return scale if 0 < scale < np.inf else 1.0


def _chosen(
    held: dict[str, np.ndarray], known: dict[str, str], names: dict[str, Names], fields: Fields, place: Place
) -> dict[str, np.ndarray]:
    """The values under the canonical keys, and those that the user named, by keyword of `build_graphs`."""
    values, unknown = {}, []
    for key, array in held.items():
        if key in known:
            exact = held.get(key + bits.SUFFIX)
            values[known[key]] = array if exact is None else bits.exact(key, array, exact)
        elif key != _BARE and not str(key).endswith(bits.SUFFIX):
            unknown.append(key)
    if unknown and not names:
        raise InputError(
            f"{place(0)}: has the unknown key {unknown[0]!r}; "
            f"call it one of {', '.join(known)}, or name its role in jaxwl.as_graphs"
        )
    for key, name in names.items():
        canonical = isinstance(name, str) and known.get(name) == key
        if not (key in values and (canonical or (fields.remembered and not unknown))):
            values[key] = named_columns(held, name, key, lambda: place(0))
    return values


def _layout(parts: _Parts) -> list[object] | None:
    """What tuples must share to be joined; None unless the tuple is one graph whose counts agree."""
    try:
        nodes, edges = parts.graphs["sizes"].item(), parts.graphs["edge_counts"].item()
    except (KeyError, ValueError):
        return None
    layout: list[object] = [parts.options, _scale_of(parts.nodes)]
    for arrays, rows in zip(parts[:4], (1, edges, nodes, edges), strict=True):
        for key, array in arrays.items():
            if array.shape[:1] != (rows,):
                return None
            layout.append((key, array.dtype.kind if key == "ids" else array.dtype, array.shape[1:]))
        layout.append(len(arrays))
    counts = (parts.graphs["sizes"], parts.graphs["edge_counts"], *parts.ends.values())
    return layout if all(array.dtype.kind == "i" and array.ndim == 1 for array in counts) else None


def _merged(run: list[_Parts]) -> _Parts:
    graphs, ends, nodes, edges = (
        {key: np.concatenate([parts[at][key] for parts in run]) for key in run[0][at]}  # type: ignore[index, union-attr]
        for at in range(4)
    )
    shifts = np.repeat(offsets_of(graphs["sizes"])[:-1], graphs["edge_counts"])
    return _Parts(
        graphs,
        {key: array + shifts for key, array in ends.items()},
        nodes,
        edges,
        run[0].options,
        run[0].target_names,
    )
