"""Turning a function into a command, with whole groups of options as single parameters."""

import functools
import inspect
from collections.abc import Callable, Coroutine
from typing import Any, get_args

import typer


class Taking:
    """In `Annotated[SomeDataclass, Taking("a", "b")]`: the command takes these fields as options.

    The other fields keep their defaults.
    """

    def __init__(self, *names: str) -> None:
        self.names = names


def command(function: Callable[..., Coroutine[Any, Any, int | None]]) -> Callable[..., None]:
    """Make a coroutine function a command; what it returns is the exit code."""
    own: list[inspect.Parameter] = []
    shared: list[inspect.Parameter] = []
    groups: dict[str, tuple[type, tuple[str, ...]]] = {}
    for parameter in inspect.signature(function).parameters.values():
        match get_args(parameter.annotation):
            case (kind, Taking(names=names)):
                groups[parameter.name] = kind, names
                shared += [inspect.signature(kind).parameters[name] for name in names]
            case _:
                own.append(parameter)
    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in own + shared]

    @functools.wraps(function, assigned=("__name__", "__doc__"))
    def run(**given: Any) -> None:
        import uvloop

        made = {key: kind(**{n: given.pop(n) for n in names}) for key, (kind, names) in groups.items()}
        raise typer.Exit(uvloop.run(function(**given, **made)) or 0)

    # Typer reads both of these.
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
