from . import reference as reference
from ._errors import InputError as InputError
from ._inputs import as_graphs as as_graphs
from ._inputs import read as read

__version__: str
