"""`call`, `result` and `policy explain`."""

import math
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from routebus_services.cli import listing, options, typed
from routebus_services.cli.command import command
from routebus_services.cli.output import DENIED, DONE, emit, plain, say, warn
from routebus_services.cli.render import show_execution
from routebus_services.cli.target import open_target

if TYPE_CHECKING:
    from routebus.client import Client
    from routebus_contracts.executions import Execution

Route = Annotated[str, Argument(metavar="ROUTE", help="tool.endpoint", show_default=False)]
Wait = Annotated[bool, Option("--wait", help="If it needs approval, wait for the verdict and the result.")]
Key = Annotated[
    str | None,
    Option(
        "--idempotency-key", metavar="K", help="Repeating a key returns that call's state; nothing is resent."
    ),
]

policy = Typer(help="Ask the policy in force.", no_args_is_help=True)


async def awaited(client: "Client", execution: "Execution", wait: bool) -> "Execution":
    pending = next((r.approval_id for r in execution.results if r.status == "pending_approval"), None)
    if not (wait and pending):
        return execution
    warn(f"waiting for a person to decide on the approval {pending}")
    return await client.result(execution.id, wait=math.inf)


async def _arguments(
    client: "Client", route: str, whole: str | None, pairs: list[str] | None
) -> dict[str, Any]:
    return typed.read_object(whole) | await typed.typed_for(client, [route], typed.split_pairs(pairs))


@command
async def call(
    where: options.Calling,
    route: Route,
    args: typed.Object = None,
    arg: typed.Pairs = None,
    field: listing.Fields = None,
    tests: listing.Tests = None,
    order: listing.Order = None,
    limit: listing.Limit = None,
    count: listing.Count = False,
    every_page: listing.EveryPage = False,
    cursor: listing.Cursor = None,
    idempotency_key: Key = None,
    wait: Wait = False,
    as_json: options.Json = False,
) -> int:
    """Call one route by name, under the same checks and policy as a plan."""
    async with open_target(where) as target:
        client = target.client
        arguments = await _arguments(client, route, args, arg)
        execution = await client.call(
            route,
            arguments,
            fields=field or (),
            where=tests or (),
            order=order or (),
            limit=limit,
            count=count,
            all=every_page,
            cursor=cursor,
            idempotency_key=idempotency_key,
        )
        return show_execution(await awaited(client, execution, wait), as_json)


@command
async def result(
    where: options.Calling,
    id: Annotated[str, Argument(metavar="ID", help="An execution's id, or an approval's.")],
    wait: Wait = False,
    as_json: options.Json = False,
) -> int:
    """Fetch the current state of one of your executions."""
    async with open_target(where) as target:
        return show_execution(await awaited(target.client, await target.client.result(id), wait), as_json)


@policy.command()
@command
async def explain(
    where: options.Browsing,
    route: Route,
    args: typed.Object = None,
    arg: typed.Pairs = None,
    as_json: options.Json = False,
) -> int:
    """Say what policy would do with a call. Nothing is sent."""
    from routebus.policy.authority import Authority

    async with open_target(where) as target:
        ruling = await target.client.explain(route, await _arguments(target.client, route, args, arg))
    if target.config.path and ruling.policy_version != Authority.from_config(target.config).version:
        warn(
            f"this is the running executor's policy, which is not that of {target.config.path}; "
            "to try the file, add --db or --catalog"
        )
    if as_json:
        emit(ruling)
    else:
        say(plain(ruling.effect, "bold"), f"{ruling.route}: {ruling.reason}")
        if ruling.approvers:
            say(f"  {' or '.join(ruling.approvers)} decides")
        say(plain(ruling.policy_version, "dim"))
    return DONE if ruling.effect == "allow" else DENIED
