"""Which certified members bound which distance best."""

from typing import TYPE_CHECKING

from jaxwl._core.errors import InputError
from jaxwl._embed.rows import Layout
from jaxwl._exact.settings import Settings
from jaxwl._graphs import Signals

if TYPE_CHECKING:
    from jaxwl._embed.ensemble import Ensemble

# One simplex member splits its vector between attributes and structure. Three also see each of them alone.
_WITH_ATTRIBUTES = {"members": 3, "width": 1021}


def tightest_ensemble(settings: Settings, signals: Signals) -> "Ensemble":
    from jaxwl._embed.ensemble import Ensemble

    if settings.aggregation == "local" and signals.attribute_width:
        return Ensemble("simplex", settings.rounds, aggregation="local", **_WITH_ATTRIBUTES)
    if settings.aggregation == "local" or signals == Signals(labels=True):
        return Ensemble("simplex", settings.rounds, aggregation=settings.aggregation)
    return Ensemble("certified", settings.rounds)


def layout_of(ensemble: "Ensemble") -> Layout:
    if not isinstance(layout := getattr(ensemble, "layout", None), Layout):
        raise InputError(f'an index needs the bound of a "certified" or "simplex" Ensemble, not {ensemble!r}')
    return layout


def aggregation_of(ensemble: "Ensemble") -> str:
    """The aggregation of the δW that an ensemble certifies."""
    layout_of(ensemble)
    return str(ensemble.settings.get("aggregation", "normalized"))
