"""The built-in models, by name."""

import dataclasses
from functools import lru_cache
from importlib import import_module
from typing import Any, NamedTuple

from jaxwl._core.errors import InputError, check_choice, check_integer
from jaxwl._embed.runner import Runner


class Recipe(NamedTuple):
    """Classes are named as `module.Class`, and imported on use: some need Numba, which is slow to load."""

    member: str  # under jaxwl._models
    runner: str  # under jaxwl._embed
    members: int


MODELS = {
    "certified": Recipe("certified.Certified", "certified.CertifiedRunner", 12),
    "features": Recipe("features.Features", "trees.TreeRunner", 56),
    "gin": Recipe("classic.GIN", "trees.TreeRunner", 4),
    "graphconv": Recipe("classic.GraphConv", "trees.TreeRunner", 4),
    "ign": Recipe("ign.IGN", "dense.DenseRunner", 4),
    "ppgn": Recipe("ppgn.PPGN", "dense.DenseRunner", 8),
}

# The least and the most of each integer setting.
LIMITS = {"members": (1, 4096), "depth": (0, 64), "width": (1, 8192)}


def _load(package: str, path: str) -> Any:
    module, name = path.split(".")
    return getattr(import_module(f"jaxwl.{package}.{module}"), name)


def member_settings(member: Any) -> dict[str, Any]:
    """The settings of a built-in member, or the defaults of its class."""
    names = [field.name for field in dataclasses.fields(member) if field.name not in ("parent", "name")]
    return {name: getattr(member, name) for name in names}


def checked_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that were given, within their limits."""
    given = {name: value for name, value in settings.items() if value is not None}
    for name in given.keys() & LIMITS.keys():
        given[name] = check_integer(name, given[name], minimum=LIMITS[name][0], maximum=LIMITS[name][1])
    return given


def built_in_runner(model: str, settings: dict[str, Any]) -> Runner:
    recipe = MODELS[check_choice("model", model, MODELS)]
    member_class = _load("_models", recipe.member)
    known = {"members": recipe.members, **member_settings(member_class)}
    if unknown := settings.keys() - known.keys():
        raise InputError(f"model {model!r} has no setting {min(unknown)!r}; it has {', '.join(known)}")
    settings = known | settings
    members = settings.pop("members")
    return _shared_runner(_load("_embed", recipe.runner), member_class(**settings), members)


@lru_cache(maxsize=64)
def _shared_runner(runner_class: type[Runner], member: Any, members: int) -> Runner:
    """Ensembles that differ only in their seed share a runner, and with it their compiled code."""
    return runner_class(member, members)
