"""Training-free graph embeddings on JAX, with a certified lower bound on the graph metric δW."""

import lazy_loader

from jaxwl._core import forks as _forks  # noqa: F401  (it must watch for forks from the start)

# Names load on first use, so that exact distances never wait for JAX. `__init__.pyi` lists them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.2.0"
