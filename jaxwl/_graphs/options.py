"""Input options on whole sets: remembering them, and applying them to graphs that are built already."""

from dataclasses import replace

from jaxwl._core.errors import InputError
from jaxwl._graphs.fields import DEFAULTS, Fields, listed, missing_name
from jaxwl._graphs.graph_set import GraphSet
from jaxwl._graphs.values import fitted_scale, scaled_attributes
from jaxwl._graphs.weights import checked_weights

_VERSION1 = Fields(version=1)


def finished(graphs: GraphSet, fields: Fields) -> GraphSet:
    """The last step of reading: fit an "auto" scale unless one is set, and remember the options."""
    if fields.attribute_scale == "auto" and graphs.attributes is not None and graphs.attribute_scale == 1:
        graphs = rescaled(graphs, fitted_scale(graphs.attributes))
    own = graphs.options
    return replace(graphs, options=fields if own is None or own is fields else _after(own, fields))


def _after(own: Fields, later: Fields) -> Fields:
    """The options that would read at once what `own` read and `later` then changed."""
    options = own.given() | later.given()
    if later.signals in ("auto", "all"):  # built graphs have no more to give
        options["signals"] = "auto" if later.node_names() else own.signals
    if later.signals in ("none", "attributes"):
        options["label"] = None
    if later.signals in ("none", "labels"):
        options["attributes"] = None
    if later.signals == "none":
        options["edge_label"] = later.edge_label
    # One of the two may hold the options of a file as well.
    return replace(later if type(own) is Fields else own, **options)


def with_own_weights(graphs: GraphSet) -> GraphSet:
    """Note that the weights are those of a matrix or a GraphsTuple, which version 1 read as well."""
    return graphs if graphs.weights is None or graphs.options else replace(graphs, options=_VERSION1)


def unapplied(fields: Fields, own: Fields | None) -> Fields:
    """`fields`, less the options that built graphs, which were read with `own`, have behind them."""
    if fields is DEFAULTS:
        return fields
    if fields.remembered:
        weight = False if fields.weight is False else None
        signals = "none" if fields.signals == "none" else "auto"
        return Fields(weight=weight, attribute_scale=fields.attribute_scale, signals=signals, remembered=True)
    done = {} if own is None else own.given()
    return Fields(
        **{name: x for name, x in fields.given().items() if name in vars(DEFAULTS) and done.get(name) != x}
    )


def adjusted(graphs: GraphSet, fields: Fields, place: str) -> GraphSet:
    """Built graphs under the scales, `signals` and `weight` of the `unapplied` options `fields`."""
    if fields is DEFAULTS:
        return graphs
    if names := fields.node_names() | fields.edge_names():
        raise missing_name(place, listed(next(iter(names.values())))[0], [])
    if fields.signals not in ("auto", "all"):
        held = (None if values is None else "held" for values in (graphs.labels, graphs.attributes))
        label, attributes = fields.node_signals(next(held), next(held), place)
        graphs = replace(
            graphs,
            labels=graphs.labels if label else None,
            attributes=graphs.attributes if attributes else None,
            edge_labels=graphs.edge_labels if fields.signals != "none" else None,
        )
    if fields.weight is False:
        graphs = replace(graphs, weights=None)
    elif fields.weight_scale != 1:
        if graphs.weights is None:
            raise InputError(
                f"{place}: has no weights left for weight_scale; pass it when you first read them"
            )
        weights = checked_weights(
            graphs.weights, graphs.neighbors, graphs.node_offsets, fields, lambda _: place
        )
        graphs = replace(graphs, weights=weights)
    return rescaled(graphs, fields.fixed_scale * (1 if fields.remembered else graphs.attribute_scale))


def rescaled(graphs: GraphSet, scale: float) -> GraphSet:
    """The graphs with their attributes at `scale` times those of their source."""
    if graphs.attributes is None or scale == graphs.attribute_scale:
        return graphs
    attributes = scaled_attributes(graphs.attributes, scale / graphs.attribute_scale, "node {}".format)
    return replace(graphs, attributes=attributes, attribute_scale=scale)
