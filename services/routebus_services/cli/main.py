"""The `routebus` command. Each command imports what it needs when it runs, so that help is quick."""

import io
import sys
from typing import Annotated

import typer

from routebus.base.errors import ForbiddenError, InputError, RoutebusError
from routebus_services.cli import (
    access,
    audit,
    calling,
    demo,
    doctor,
    evaluate,
    learning,
    output,
    planning,
    serving,
    store,
    tools,
    waiting,
)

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

_START, _ROUTE, _OPERATE = "Start", "Route", "Operate"

app.command(rich_help_panel=_START)(demo.demo)
app.command(rich_help_panel=_START)(serving.up)
app.command(rich_help_panel=_START)(serving.serve)
app.command(rich_help_panel=_START)(serving.mcp)
app.command(rich_help_panel=_START)(doctor.doctor)
app.add_typer(tools.app, name="tools", rich_help_panel=_ROUTE)
app.command(rich_help_panel=_ROUTE)(planning.plan)
app.command(rich_help_panel=_ROUTE)(planning.run)
app.command(rich_help_panel=_ROUTE)(calling.call)
app.command(rich_help_panel=_ROUTE)(calling.result)
app.command(rich_help_panel=_ROUTE)(planning.feedback)
app.add_typer(calling.policy, name="policy", rich_help_panel=_OPERATE)
app.add_typer(waiting.approvals, name="approvals", rich_help_panel=_OPERATE)
app.add_typer(waiting.unknown, name="unknown", rich_help_panel=_OPERATE)
app.add_typer(store.app, name="store", rich_help_panel=_OPERATE)
app.command("dead-letters", rich_help_panel=_OPERATE)(waiting.dead_letters)
app.command("nats-config", rich_help_panel=_OPERATE)(access.nats_config)
app.add_typer(audit.app, name="audit", rich_help_panel=_OPERATE)
app.command("eval", rich_help_panel=_ROUTE)(evaluate.evaluate)
app.command(rich_help_panel=_ROUTE)(evaluate.calibrate)
app.command(rich_help_panel=_ROUTE)(learning.learn)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        output.say(f"routebus {version('routebus')}")
        raise typer.Exit


@app.callback()
def _before(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    from routebus_services import logs

    logs.configure("warning")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as JSON must be, whatever the locale
    try:
        app()
    except RoutebusError as error:
        output.warn(f"error: {error}", "red")
        codes = ((InputError, output.BAD_INPUT), (ForbiddenError, output.DENIED))
        sys.exit(next((code for kind, code in codes if isinstance(error, kind)), output.FAILED))
