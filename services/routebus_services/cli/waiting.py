"""What waits for a person: approvals, writes of unknown outcome, and dead letters."""

from collections.abc import Callable, Sequence
from datetime import datetime
from enum import StrEnum
from typing import Annotated, TypeVar

from typer import Argument, Option, Typer

from routebus_contracts.executions import Approval
from routebus_services.cli import options
from routebus_services.cli.command import command
from routebus_services.cli.output import DONE, compact, emit, plain, say
from routebus_services.cli.render import show_execution
from routebus_services.cli.target import open_target

T = TypeVar("T")

approvals = Typer(help="Calls that wait for a person.", no_args_is_help=True)
unknown = Typer(help="Writes that may or may not have taken effect.", no_args_is_help=True)

Id = Annotated[str, Argument(metavar="ID", help="As `list` shows it.", show_default=False)]
Note = Annotated[str, Option("--note", metavar="TEXT", help="Kept in the audit log.", show_default=False)]


class Settlement(StrEnum):
    ok = "ok"
    failed = "failed"
    not_sent = "not_sent"


def _local(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"


def _effect(approval: Approval) -> str:
    kinds = {True: "read", False: "write", None: "unclassified"}
    return "destructive" if approval.destructive else kinds[approval.read_only]


def _approval_lines(approval: Approval) -> list[str]:
    lines = [approval.id, f"{approval.caller} asks for {approval.route} {compact(approval.arguments)}"]
    if approval.description:
        lines.append(f"{_effect(approval)}: {approval.description}")
    if approval.request:
        lines.append(f"the request was {compact(approval.request)}")
    for found in approval.looked_up:
        value = "" if found.value is None else f"{compact(found.value)} is "
        lines.append(f"{found.argument}: {value}{found.meaning}")
    state = f"expires {_local(approval.expires_at)}" if approval.state == "pending" else approval.state
    by = f" by {approval.decided_by}" if approval.decided_by else ""
    note = f": {compact(approval.note)}" if approval.note else ""
    return [*lines, f"rule {approval.rule or 'approval_mode'}; {state}{by}{note}"]


def _show_all(items: Sequence[T], as_json: bool, lines: Callable[[T], Sequence[str]], none: str) -> None:
    """Not a table: whoever decides must see every argument whole."""
    for item in items:
        if as_json:
            emit(item)
        else:
            heading, *details = lines(item)
            say(plain(heading, "bold"))
            for detail in details:
                say(f"  {detail}")
    if not items and not as_json:
        say(none)


@approvals.command("list")
@command
async def list_approvals(where: options.Acting, as_json: options.Json = False) -> None:
    """The waiting calls that you may decide, oldest first."""
    async with open_target(where) as target:
        pending = await target.client.approvals()
    _show_all(pending, as_json, _approval_lines, "nothing awaits approval")


@approvals.command("show")
@command
async def show_approval(where: options.Acting, id: Id, as_json: options.Json = False) -> None:
    """One approval: what was asked, who decided what, and how the call ended."""
    async with open_target(where) as target:
        found = await target.client.approval(id)
    if as_json:
        emit(found)
        return
    _show_all(found.approvals, False, _approval_lines, "")
    if found.execution:
        show_execution(found.execution, False)


@approvals.command()
@command
async def approve(where: options.Calling, id: Id, note: Note = "", as_json: options.Json = False) -> int:
    """Let the call run, once, and show how it ended."""
    async with open_target(where) as target:
        return show_execution(await target.client.approve(id, note=note), as_json)


@approvals.command()
@command
async def reject(where: options.Acting, id: Id, note: Note = "", as_json: options.Json = False) -> int:
    """Refuse the call for good."""
    async with open_target(where) as target:
        show_execution(await target.client.reject(id, note=note), as_json)
    return DONE


@unknown.command("list")
@command
async def list_unknown(where: options.Acting, as_json: options.Json = False) -> None:
    """The writes that ended unknown and that nobody has settled."""
    async with open_target(where) as target:
        calls = await target.client.unknown_calls()
    _show_all(
        calls,
        as_json,
        lambda c: (c.id, f"{c.caller} called {c.route} {compact(c.arguments)} at {_local(c.accepted_at)}"),
        "no call is unsettled",
    )


@unknown.command()
@command
async def settle(
    where: options.Acting,
    id: Id,
    status: Annotated[Settlement, Argument(help="What the tool's own records show.", show_default=False)],
    note: Note = "",
) -> None:
    """Record what an unknown write turned out to have done. Nothing is sent."""
    async with open_target(where) as target:
        await target.client.settle(id, status.value, note=note)
    say(f"settled {id} as {status.value}")


@command
async def dead_letters(
    where: options.OnTheBus,
    limit: Annotated[int, Option("--limit", metavar="N", min=1, help="The newest N.")] = 50,
    as_json: options.Json = False,
) -> None:
    """Queue messages that no executor could handle."""
    from routebus.bus.work import newest_letters

    async with open_target(where) as target:
        assert target.nc
        letters = await newest_letters(target.nc, limit)
    _show_all(letters, as_json, lambda d: (_local(d.at), d.reason, d.body), "there are no dead letters")
