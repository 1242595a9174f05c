"""The graph layer: one validated form for every input. It imports neither JAX nor Numba."""

from jaxwl._graphs.build import Places, build_graphs
from jaxwl._graphs.graph_set import GraphSet, Signals, concatenate, offsets_of, ranges
from jaxwl._graphs.options import finished

__all__ = ["GraphSet", "Places", "Signals", "build_graphs", "concatenate", "finished", "offsets_of", "ranges"]
