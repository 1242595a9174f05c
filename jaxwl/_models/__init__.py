"""One complete Flax module for each model."""

from jaxwl._models.certified import Certified
from jaxwl._models.classic import GIN, GraphConv
from jaxwl._models.features import Features
from jaxwl._models.ign import IGN
from jaxwl._models.member import Member
from jaxwl._models.motifs import Motifs
from jaxwl._models.ppgn import PPGN
from jaxwl._models.simplex import Simplex

MODELS: dict[str, type[Member]] = {
    "certified": Certified,
    "simplex": Simplex,
    "features": Features,
    "gin": GIN,
    "graphconv": GraphConv,
    "ign": IGN,
    "motifs": Motifs,
    "ppgn": PPGN,
}
