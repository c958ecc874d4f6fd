"""The `routebus` command. Only the command that runs is loaded, and it imports what it needs."""

import atexit
import gc
import io
import sys
from importlib import import_module
from typing import Annotated

import typer

from routebus.base.errors import ForbiddenError, InputError, RoutebusError
from routebus_services.cli import output

_START, _ROUTE, _OPERATE = "Start", "Route", "Operate"

# Each command or group: its panel in the help, its module here, and its name in that module.
_COMMANDS = {
    "demo": (_START, "demo", "demo"),
    "up": (_START, "serving", "up"),
    "serve": (_START, "serving", "serve"),
    "mcp": (_START, "serving", "mcp"),
    "doctor": (_START, "doctor", "doctor"),
    "tools": (_ROUTE, "tools", "app"),
    "plan": (_ROUTE, "planning", "plan"),
    "run": (_ROUTE, "planning", "run"),
    "call": (_ROUTE, "calling", "call"),
    "result": (_ROUTE, "calling", "result"),
    "feedback": (_ROUTE, "planning", "feedback"),
    "policy": (_OPERATE, "calling", "policy"),
    "approvals": (_OPERATE, "waiting", "approvals"),
    "unknown": (_OPERATE, "waiting", "unknown"),
    "store": (_OPERATE, "store", "app"),
    "dead-letters": (_OPERATE, "waiting", "dead_letters"),
    "nats-config": (_OPERATE, "access", "nats_config"),
    "audit": (_OPERATE, "audit", "app"),
    "eval": (_ROUTE, "evaluate", "evaluate"),
    "calibrate": (_ROUTE, "evaluate", "calibrate"),
    "learn": (_ROUTE, "learning", "learn"),
}

# Imports and catalogs make many objects and little garbage. By default a fifth of the time goes to looking.
_OBJECTS_PER_COLLECTION = 50_000


def application(wanted: str = "") -> typer.Typer:
    """With only the `wanted` command, if there is such a one."""
    app = typer.Typer(
        name="routebus",
        help="Turn a request in plain words into a typed, policy-checked, audited call on the right tool.",
        epilog="Exit codes: 0 done; 1 failed, not sent or unknown; 2 bad usage or input; "
        "3 no route, or arguments missing; 4 denied or awaiting approval.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # they print local variables, which may be secrets
        rich_markup_mode="markdown",
    )
    app.callback()(_before)
    for name in [wanted] if wanted in _COMMANDS else _COMMANDS:
        panel, module, attribute = _COMMANDS[name]
        found = getattr(import_module(f"routebus_services.cli.{module}"), attribute)
        if isinstance(found, typer.Typer):
            app.add_typer(found, name=name, rich_help_panel=panel)
        else:
            app.command(name, rich_help_panel=panel)(found)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        output.say(f"routebus {version('routebus')}")
        raise typer.Exit


def _before(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    from routebus_services import logs

    logs.configure("warning")


def main() -> None:
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)  # nothing is gained by collecting on the way out
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as JSON must be, whatever the locale
    try:
        application(*sys.argv[1:2])()
    except RoutebusError as error:
        output.warn(f"error: {error}", "red")
        codes = ((InputError, output.BAD_INPUT), (ForbiddenError, output.DENIED))
        sys.exit(next((code for kind, code in codes if isinstance(error, kind)), output.FAILED))
