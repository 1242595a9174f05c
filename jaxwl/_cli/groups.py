"""Groups of options that several commands share, and that reach a command as one argument."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

Command: TypeAlias = Callable[..., None]


def option_group(
    argument: str, options: Mapping[str, tuple[Any, Any]], build: Callable[[dict[str, Any]], Any]
) -> Callable[[Command], Command]:
    """A decorator that turns `options`, each an annotation and a default, into `argument` through `build`."""
    keyword = inspect.Parameter.KEYWORD_ONLY
    # The prefix keeps these clear of a command's own parameters.
    added = [
        inspect.Parameter(f"{argument}_{name}", keyword, default=default, annotation=annotation)
        for name, (annotation, default) in options.items()
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            given = {name: arguments.pop(f"{argument}_{name}") for name in options}
            command(**arguments, **{argument: build(given)})

        own = inspect.signature(command).parameters.values()
        parameters = [each.replace(kind=keyword) for each in own if each.name != argument] + added
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
        return wrapper

    return decorate
