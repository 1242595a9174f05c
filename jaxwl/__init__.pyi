from . import reference as reference
from ._ensemble.ensemble import Ensemble as Ensemble
from ._errors import InputError as InputError
from ._exact.distances import distance as distance
from ._exact.distances import pairwise_distances as pairwise_distances
from ._graphons import sample_graphs as sample_graphs
from ._graphons import step_graphon as step_graphon
from ._inputs import as_graphs as as_graphs
from ._inputs import read as read
from ._wl import wl_classes as wl_classes
from ._wl import wl_colors as wl_colors
from ._wl import wl_distinguishes as wl_distinguishes

__version__: str
