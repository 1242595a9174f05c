"""Which certified members bound which distance best."""

from typing import TYPE_CHECKING

from jaxwl._core.errors import InputError
from jaxwl._exact.settings import Settings
from jaxwl._graphs import Signals

if TYPE_CHECKING:
    from jaxwl._embed.ensemble import Ensemble


def tightest_ensemble(settings: Settings, signals: Signals) -> "Ensemble":
    from jaxwl._embed.ensemble import Ensemble

    if settings.aggregation == "local":
        return Ensemble(depth=settings.rounds, aggregation="local")
    return Ensemble("certified", settings.rounds)


def aggregation_of(ensemble: "Ensemble") -> str:
    """The aggregation of the δW that an ensemble certifies."""
    from jaxwl._embed.ensemble import Ensemble

    if not isinstance(ensemble, Ensemble) or ensemble.model not in ("certified", "simplex"):
        raise InputError(f'an index needs the bound of a "certified" or "simplex" Ensemble, not {ensemble!r}')
    return str(ensemble.settings.get("aggregation", "normalized"))
