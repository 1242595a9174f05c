"""A prediction, shared out among the nodes of its graph.

The readout gives each feature its part of prediction − baseline. A feature is a compressed count of nodes, so
its part goes to the nodes that it counted. The rest, such as what the graph lacks, is spread evenly.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxwl._core.errors import InputError
from jaxwl._graphs import GraphSet
from jaxwl._predict.encoder import Encoder
from jaxwl._predict.readout import Readout

_NODES_AT_ONCE = 2**13  # each has a term for every feature


class Explanation(NamedTuple):
    scores: Float[np.ndarray, " nodes"]
    prediction: float
    baseline: float
    subject: str  # what was predicted, in words


def explained(
    encoder: Encoder,
    readout: Readout,
    names: Sequence[str],
    graphs: GraphSet,
    rows: Float[np.ndarray, "graphs features"],
    wanted: object,
) -> Iterator[Explanation]:
    """An explanation for each graph, of the class or of the target among `names` that is `wanted`."""
    if not encoder.counts_nodes:
        raise InputError(f"the model {encoder.ensemble.model!r} cannot explain; 'motifs' and 'features' can")
    encoder.require_room(graphs, int(graphs.sizes.max(initial=0)))
    classes = [] if readout.classes is None else readout.classes.tolist()
    target, code = 0, 1 if len(classes) == 2 else None
    if len(names) > 1 or (wanted is not None and not classes):
        target = _position(wanted, names, "target", numbered=True)
    elif wanted is not None:
        code = _position(wanted, classes, "class", numbered=False)
    name = "the prediction" if list(names) == ["0"] else names[target]

    predictions = readout.predictions(rows)[:, target].reshape(len(rows), max(len(classes), 1))
    codes = predictions.argmax(axis=1) if code is None else np.full(len(rows), code)
    values, baselines = predictions[np.arange(len(rows)), codes], np.ravel(readout.baseline()[target])[codes]
    unit = np.broadcast_to(readout.unit, len(names))[target]
    shares = _shared_out(encoder, graphs, readout.slopes(rows, target, codes) * rows)
    for scores, value, baseline, own in zip(shares, values.tolist(), baselines.tolist(), codes, strict=True):
        rest = value / unit - baseline / unit - scores.sum()
        subject = f"P({name if len(names) > 1 else classes[own]})" if classes else name
        yield Explanation(unit * (scores + rest / len(scores)), value, baseline, subject)


def _position(wanted: object, choices: Sequence[object], what: str, *, numbered: bool) -> int:
    texts = list(map(str, choices))
    if wanted in choices:
        return choices.index(wanted)
    if str(wanted) in texts:  # as the command line gives it
        return texts.index(str(wanted))
    if numbered and str(wanted) in map(str, range(len(choices))):
        return int(str(wanted))
    raise InputError(f"name the {what} to explain with --explain-target (target=), one of {', '.join(texts)}")


def _shared_out(
    encoder: Encoder, graphs: GraphSet, parts: Float[np.ndarray, "graphs features"]
) -> Iterator[Float[np.ndarray, " nodes"]]:
    """For each graph, the parts of its features, given to the nodes in proportion to how much each counted."""
    starts = np.unique(graphs.node_offsets[:-1] // _NODES_AT_ONCE, return_index=True)[1].tolist()
    for start, stop in pairwise([*starts, len(graphs)]):
        some = encoder.centered(graphs.slice(start, stop))
        terms = np.split(encoder.ensemble.embed_nodes(some, method="node_terms"), some.node_offsets[1:-1])
        for own, part in zip(terms, parts[start:stop], strict=True):
            counts = own.sum(axis=0, dtype=np.float64)
            yield np.einsum(
                "nf,f->n", own, np.divide(part, counts, out=np.zeros_like(counts), where=counts > 0)
            )
