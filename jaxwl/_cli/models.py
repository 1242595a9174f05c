"""The options that choose an ensemble, which every command that embeds shares."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxwl._errors import InputError

if TYPE_CHECKING:
    from jaxwl._ensemble.ensemble import Ensemble


def _option(about: str, *flags: str) -> Any:
    return typer.Option(*flags, help=about, rich_help_panel="Ensemble", show_default=False)


Model = Annotated[str | None, _option("certified, features, gin, graphconv, ign or ppgn.")]
Depth = Annotated[int | None, _option("Rounds of message passing; by default 3 for most models.")]
Seed = Annotated[int | None, _option("With the other settings, it fixes the weights. Default: 0.")]
Members = Annotated[int | None, _option("How many networks.")]
Width = Annotated[int | None, _option("How wide each network is.")]
Aggregation = Annotated[str | None, _option("For gin and graphconv: normalized, sum or mean.")]
Order = Annotated[int | None, _option("For ign: 2 or 3.")]
Saved = Annotated[Path | None, _option("A saved ensemble, in place of the settings above.", "--ensemble")]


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
    from jaxwl._ensemble.ensemble import Ensemble

    cache_compilations()
    given = {name: value for name, value in settings.items() if value is not None}
    if saved is None:
        return Ensemble(**{"model": default_model, **given})
    if given:
        raise InputError(f"--{min(given)} cannot change a saved ensemble; leave out it or --ensemble")
    return Ensemble.load(saved)
