"""The options that choose an ensemble, which every command that embeds shares."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxwl._cli.groups import option_group
from jaxwl._core.errors import InputError

if TYPE_CHECKING:
    from jaxwl._embed.ensemble import Ensemble


def _option(kind: Any, flag: str, about: str) -> Any:
    return Annotated[
        kind | None, typer.Option(flag, help=about, rich_help_panel="Ensemble", show_default=False)
    ]


Saved = Annotated[
    Path | None,
    typer.Option(
        "--ensemble", help="A saved ensemble, in place of its settings.", rich_help_panel="Ensemble"
    ),
]
_SETTINGS = {
    "model": (
        str,
        "certified or simplex for distances; motifs or features to predict; gin, graphconv, ign, ppgn.",
    ),
    "depth": (int, "Rounds of message passing; by default 3 for most models."),
    "seed": (int, "With the other settings, it fixes the weights. Default: 0."),
    "members": (int, "How many networks."),
    "width": (int, "How wide each network is."),
    "aggregation": (
        str,
        "normalized, or local for sparse graphs. gin and graphconv take normalized, sum or mean.",
    ),
    "order": (int, "For ign: 2 or 3."),
}
_OPTIONS = {name: (_option(kind, f"--{name}", about), None) for name, (kind, about) in _SETTINGS.items()}

# The command gets the keywords for `make_ensemble`.
with_ensemble_options = option_group("settings", {**_OPTIONS, "saved": (Saved, None)}, dict)


def cache_compilations() -> None:
    """Keep JAX's compiled code in the user's own cache folder. Only commands call this, never the library."""
    import jax
    import platformdirs

    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = platformdirs.user_cache_path("jaxwl") / "compiled"
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError:
            return
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def make_ensemble(
    saved: Path | None = None, *, default_model: str = "certified", **settings: Any
) -> "Ensemble":
    """The ensemble of a command's options: `model`, `depth`, `seed` and so on, with None for those not given."""
    from jaxwl._embed.ensemble import Ensemble

    cache_compilations()
    given = {name: value for name, value in settings.items() if value is not None}
    if saved is None:
        return Ensemble(**{"model": default_model, **given})
    if given:
        raise InputError(f"--{min(given)} cannot change a saved ensemble; leave out it or --ensemble")
    return Ensemble.load(saved)
