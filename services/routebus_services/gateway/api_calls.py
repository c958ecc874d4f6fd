"""The operations that plan, call and approve."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from routebus_contracts.base import Message
from routebus_contracts.discovery import Tools, ToolsRequest
from routebus_contracts.executions import Approvals, Execution, Id, Ruling
from routebus_contracts.plans import MAX_CALLS, MAX_QUERY_CHARS, RUN_CALLS, ExecutionPlan, PlanRequest
from routebus_contracts.selections import MAX_LOOKUPS, MAX_TESTS, Lookup, Select, Where
from routebus_services.gateway.identity import Identity
from routebus_services.gateway.operations import ApiOperation, Visit

# Python and JSON Schema disagree on whether the characters after \s are blank.
_Query = Annotated[str, Meta(max_length=MAX_QUERY_CHARS, pattern=r"[^\s\x1c-\x1f\x85\ufeff]")]
_Test = Annotated[str, Meta(pattern=r"^[^=!<>~]*[A-Za-z0-9][^=!<>~]*(!=|!~|[=<>~])")]
_Key = Annotated[str, Meta(min_length=1, max_length=512)]


class PlanBody(PlanRequest, kw_only=True, forbid_unknown_fields=True):
    """A request in plain words. `only` holds route patterns; `runnable` keeps to reachable tools."""

    query: _Query


class RunBody(PlanBody, kw_only=True):
    """A request to plan and run. Repeating it with the same `idempotency_key` repeats no write."""

    max_calls: Annotated[int, Meta(ge=1, le=MAX_CALLS)] = RUN_CALLS
    fields: list[str] = []
    idempotency_key: _Key | None = None


class Run(Message, kw_only=True):
    """`execution` is null when there is no route, an argument is missing, or words are unplaced."""

    plan: ExecutionPlan
    execution: Execution | None


class ExplainBody(Struct, kw_only=True, forbid_unknown_fields=True):
    route: Annotated[str, Meta(min_length=1)]
    arguments: dict[str, Any] = {}


class CallBody(ExplainBody, kw_only=True):
    """`where`, `order`, `limit` and `count` apply to all pages of a list; a plan has them in `select`."""

    fields: list[str] = []
    where: Annotated[list[_Test | Where], Meta(max_length=MAX_TESTS)] = []
    order: Annotated[list[str], Meta(max_length=MAX_TESTS)] = []
    limit: Annotated[int, Meta(ge=1)] | None = None
    count: bool = False
    select: Select | None = None
    all: bool = False
    cursor: str | None = None
    lookups: Annotated[list[Lookup], Meta(max_length=MAX_LOOKUPS)] = []
    condition: Lookup | None = None
    idempotency_key: _Key | None = None


class VerdictBody(Struct, kw_only=True, forbid_unknown_fields=True):
    note: Annotated[str, Meta(max_length=2_000)] = ""


class ResultQuery(Struct, kw_only=True, forbid_unknown_fields=True):
    wait: Annotated[int, Meta(ge=0, le=30, description="Seconds to wait for an approval.")] = 0


class ToolsQuery(ToolsRequest, kw_only=True, forbid_unknown_fields=True):
    pass


async def me(visit: Visit) -> Identity:
    """The caller and the roles that this token stands for."""
    return visit.identity


async def plan(visit: Visit, body: PlanBody) -> ExecutionPlan:
    """Choose a route and its arguments. Nothing is sent."""
    return await visit.client.plan(body)


async def run(visit: Visit, body: RunBody) -> Run:
    """Plan, then execute under policy."""
    request = msgspec.convert(body, PlanRequest, from_attributes=True)
    planned, execution = await visit.client.run(
        request, fields=body.fields, idempotency_key=body.idempotency_key
    )
    return Run(plan=planned, execution=execution)


async def call(visit: Visit, body: CallBody) -> Execution:
    """Call one route by name. A denial or a tool's failure is a result, with status 200."""
    return await visit.client.call(**msgspec.structs.asdict(body))


async def explain(visit: Visit, body: ExplainBody) -> Ruling:
    """What policy would say to a call. Nothing is sent."""
    return await visit.client.explain(body.route, body.arguments)


async def result(visit: Visit, id: Id, query: ResultQuery) -> Execution:
    """One of this caller's executions, by its id or an approval's."""
    return await visit.client.result(id, wait=query.wait)


async def tools(visit: Visit, query: ToolsQuery) -> Tools:
    """A page of the routes that this caller may see."""
    return await visit.client.tools(query.only, schemas=query.schemas, offset=query.offset, limit=query.limit)


async def approvals(visit: Visit) -> Approvals:
    """The calls that await approval, oldest first."""
    return Approvals(approvals=await visit.client.approvals())


async def approve(visit: Visit, id: Id, body: VerdictBody) -> Execution:
    """Let another caller's call run, once."""
    return await visit.client.approve(id, note=body.note)


async def reject(visit: Visit, id: Id, body: VerdictBody) -> Execution:
    """End a waiting call as denied."""
    return await visit.client.reject(id, note=body.note)


OPERATIONS = (
    ApiOperation("GET", "/v1/me", me),
    ApiOperation("POST", "/v1/plan", plan),
    ApiOperation("POST", "/v1/run", run),
    ApiOperation("POST", "/v1/call", call),
    ApiOperation("POST", "/v1/explain", explain),
    ApiOperation("GET", "/v1/results/{id}", result),
    ApiOperation("GET", "/v1/tools", tools),
    ApiOperation("GET", "/v1/approvals", approvals, "approver"),
    ApiOperation("POST", "/v1/approvals/{id}/approve", approve, "approver"),
    ApiOperation("POST", "/v1/approvals/{id}/reject", reject, "approver"),
)
