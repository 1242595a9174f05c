"""A `GraphSet` as the arrays of a stored file, and back."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._core.storage import storable
from jaxwl._graphs.build import build_graphs
from jaxwl._graphs.fields import CHOSEN_WEIGHTS, Fields
from jaxwl._graphs.graph_set import GraphSet
from jaxwl._graphs.labels import Codes


def arrays_of(graphs: GraphSet) -> dict[str, np.ndarray]:
    """Arrays that need no pickle: Python objects among ids and targets become text. SMILES are left out."""
    arrays = {name: storable(array) for name, array in replace(graphs, smiles=None).arrays().items()}
    return arrays | (
        {} if graphs.attributes is None else {"attribute_scale": np.array(graphs.attribute_scale)}
    )


def graphs_from_arrays(arrays: Mapping[str, np.ndarray]) -> GraphSet:
    """Stored arrays pass the input rules again, since compiled loops trust what they are given."""
    values = dict(arrays)
    scale = Fields(attribute_scale=float(values.pop("attribute_scale", 1))).fixed_scale
    structure = [values.pop(name) for name in ("node_offsets", "arc_offsets", "neighbors")]
    codes = [name for name in ("labels", "edge_labels") if name in values]
    if any((x.ndim, x.dtype.kind) != (1, "i") for x in structure) or any(
        (values[name].ndim, values[name].dtype) != (1, np.int64) for name in codes
    ):
        raise InputError("is damaged: its graphs are not lists of integers")
    sizes, degrees, neighbors = np.diff(structure[0]), np.diff(structure[1]), structure[2]
    if (degrees < 0).any() or degrees.sum(dtype=np.float64) != len(neighbors):
        raise InputError("is damaged: its nodes and edges do not belong together")
    values |= {name: values[name].view(Codes) for name in codes}
    owners = np.repeat(np.arange(len(degrees), dtype=np.int32), degrees)
    graphs = build_graphs(sizes, neighbors, owners, fields=CHOSEN_WEIGHTS, **values)  # type: ignore[arg-type]
    return replace(graphs, attribute_scale=scale)
