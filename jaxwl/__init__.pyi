from . import reference as reference
from ._ensemble.ensemble import Ensemble as Ensemble
from ._errors import InputError as InputError
from ._exact.coupling import Coupling as Coupling
from ._exact.distances import distance as distance
from ._exact.distances import node_coupling as node_coupling
from ._exact.distances import pairwise_distances as pairwise_distances
from ._graphons import sample_graphs as sample_graphs
from ._graphons import step_graphon as step_graphon
from ._inputs import as_graphs as as_graphs
from ._inputs import read as read
from ._search.duplicates import Duplicate as Duplicate
from ._search.duplicates import find_duplicates as find_duplicates
from ._search.index import Index as Index
from ._search.index import Neighbors as Neighbors
from ._shards.distances import load_distances as load_distances
from ._shards.distances import write_distances as write_distances
from ._shards.embeddings import embed_stream as embed_stream
from ._shards.embeddings import write_embeddings as write_embeddings
from ._trees.couplings import TreeDistance as TreeDistance
from ._trees.distance import tree_distance as tree_distance
from ._wl import wl_classes as wl_classes
from ._wl import wl_colors as wl_colors
from ._wl import wl_distinguishes as wl_distinguishes

__version__: str
