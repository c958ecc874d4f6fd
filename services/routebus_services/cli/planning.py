"""`plan`, `run` and `feedback`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from routebus.base.errors import InputError
from routebus_contracts.plans import RUN_CALLS
from routebus_services.cli import listing, options, typed
from routebus_services.cli.calling import Key, Wait, awaited
from routebus_services.cli.command import command
from routebus_services.cli.output import DONE, NO_ROUTE, say
from routebus_services.cli.render import show_execution, show_plan
from routebus_services.cli.target import open_target

if TYPE_CHECKING:
    from routebus.client import Client
    from routebus_contracts.plans import ExecutionPlan

_QUERY = Argument(metavar="QUERY", help="The request, in plain words.", show_default=False)
Only = Annotated[
    list[str] | None, Option("--only", metavar="PATTERN", help="Keep to these routes. Repeatable.")
]
MaxCalls = Annotated[int, Option("--max-calls", metavar="N", help="Allow a call for each clause.")]


async def _plan(client: "Client", query: str, pairs: list[str] | None, **request: Any) -> "ExecutionPlan":
    texts = typed.split_pairs(pairs)
    guess = typed.guessed(texts)
    made = await client.plan(query, arguments=guess, **request)
    arguments = await typed.typed_for(client, [call.route for call in made.calls], texts)
    return made if arguments == guess else await client.plan(query, arguments=arguments, **request)


@command
async def plan(
    where: options.Planning,
    query: Annotated[str | None, _QUERY] = None,
    arg: typed.Pairs = None,
    only: Only = None,
    max_calls: MaxCalls = 1,
    top_k: Annotated[int, Option("--top-k", metavar="N", help="How many candidates to list.")] = 5,
    batch: Annotated[
        str | None,
        Option(
            "--batch", metavar="FILE", help="JSON Lines of requests (- for standard input); a plan a line."
        ),
    ] = None,
    as_json: options.Json = False,
) -> int:
    """Choose the call for a request, and run nothing."""
    if (query is None) == (batch is None):
        raise InputError("give a request in quotes, or --batch FILE")
    request: dict[str, Any] = {"only": only or [], "max_calls": max_calls, "top_k": top_k}
    async with open_target(where) as target:
        if batch is not None:
            from routebus_services.cli.batch import plan_batch

            request["arguments"] = typed.guessed(typed.split_pairs(arg))
            return await plan_batch(target.client, batch, request)
        made = await _plan(target.client, query or "", arg, **request)
    show_plan(made, as_json)
    return DONE if made.executable else NO_ROUTE


@command
async def run(
    where: options.Running,
    query: Annotated[str, _QUERY],
    arg: typed.Pairs = None,
    only: Only = None,
    max_calls: MaxCalls = RUN_CALLS,
    field: listing.Fields = None,
    idempotency_key: Key = None,
    wait: Wait = False,
    as_json: options.Json = False,
) -> int:
    """Plan a request, then execute it. Where nothing can run, the plan is printed instead."""
    from routebus.base import tracing

    async with open_target(where) as target:
        with tracing.span("run"):
            asked = [query, arg, only, max_calls, field]
            if found := await target.client.earlier(query, asked, idempotency_key):
                return show_execution(await awaited(target.client, found[1], wait), as_json)
            made = await _plan(target.client, query, arg, only=only or [], max_calls=max_calls, runnable=True)
            if not made.executable:
                show_plan(made, as_json)
                return NO_ROUTE
            if not as_json:
                show_plan(made, candidates=False)
            execution = await target.client.execute(
                made, fields=field or (), idempotency_key=idempotency_key, asked=asked
            )
            return show_execution(await awaited(target.client, execution, wait), as_json)


@command
async def feedback(
    where: options.Acting,
    plan_id: Annotated[str, Argument(metavar="PLAN_ID", help="One of your plans.")],
    right: Annotated[bool, Option("--right/--wrong", help="Was it the right route?", show_default=False)],
    route: Annotated[
        str | None, Option("--route", metavar="ROUTE", help="The right one. Leave out if none was.")
    ] = None,
) -> None:
    """Mark a plan right or wrong."""
    async with open_target(where) as target:
        await target.client.feedback(plan_id, correct=right, route=route)
    say(f"recorded {plan_id} as {'right' if right else 'wrong'}")
