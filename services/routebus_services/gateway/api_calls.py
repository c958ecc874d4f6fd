"""The operations that plan, call and approve."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from routebus.config.gateway import Role
from routebus_contracts.base import Message
from routebus_contracts.discovery import Feedback, Tools, ToolsRequest
from routebus_contracts.executions import Approvals, CallRequest, Execution, Id, Ruling, UnknownCalls
from routebus_contracts.plans import MAX_CALLS, MAX_QUERY_CHARS, RUN_CALLS, ExecutionPlan, PlanRequest
from routebus_contracts.selections import MAX_LOOKUPS, MAX_TESTS, Lookup, Select, Where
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
    search: Annotated[str, Meta(max_length=100, description="The id of a plan, or `latest`.")] = ""
    idempotency_key: _Key | None = None


class NamedCall(CallRequest, kw_only=True, forbid_unknown_fields=True):
    """It is not sent if `schema_fingerprint` is given and the route has changed since."""

    route: Annotated[str, Meta(min_length=1)]


class ExecuteBody(Struct, kw_only=True, forbid_unknown_fields=True):
    calls: Annotated[list[NamedCall], Meta(min_length=1, max_length=MAX_CALLS)]
    plan_id: Id | None = None
    idempotency_key: _Key | None = None


class FeedbackBody(Feedback, kw_only=True, forbid_unknown_fields=True):
    pass


class Me(Message, kw_only=True):
    """An `owner` may approve its own calls."""

    caller: str
    groups: list[str]
    roles: list[Role]
    owner: bool


class VerdictBody(Struct, kw_only=True, forbid_unknown_fields=True):
    note: Annotated[str, Meta(max_length=2_000)] = ""


class SettleBody(VerdictBody, kw_only=True):
    status: Literal["ok", "failed", "not_sent"]


class ResultQuery(Struct, kw_only=True, forbid_unknown_fields=True):
    wait: Annotated[int, Meta(ge=0, le=30, description="Seconds to wait for an approval.")] = 0


class ApprovalsQuery(Struct, kw_only=True, forbid_unknown_fields=True):
    after: Annotated[str, Meta(max_length=200, description="The `next` of the page before.")] = ""


class ToolsQuery(ToolsRequest, kw_only=True, forbid_unknown_fields=True):
    pass


async def me(visit: Visit) -> Me:
    """The caller, the groups and the roles that this token stands for."""
    caller = visit.bus.policy.current.with_groups(visit.identity.caller)
    owner = caller.name == visit.bus.config.executor.owner
    return Me(caller=caller.name, groups=sorted(caller.groups), roles=visit.identity.roles, owner=owner)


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


async def execute(visit: Visit, body: ExecuteBody) -> Execution:
    """Run calls in order, such as a completed plan's. Approvers are shown the request of `plan_id`."""
    calls = [CallRequest(**msgspec.structs.asdict(call)) for call in body.calls]
    return await visit.client.execute_calls(calls, plan_id=body.plan_id, idempotency_key=body.idempotency_key)


async def feedback(visit: Visit, body: FeedbackBody) -> Feedback:
    """Say whether a plan was right: one of this caller's, or for an admin any."""
    await visit.client.feedback(body.plan_id, correct=body.correct, route=body.route)
    return body


async def explain(visit: Visit, body: ExplainBody) -> Ruling:
    """What policy would say to a call. Nothing is sent."""
    return await visit.client.explain(body.route, body.arguments)


async def result(visit: Visit, id: Id, query: ResultQuery) -> Execution:
    """An execution that this caller made or decided on, by its id or an approval's."""
    return await visit.client.result(id, wait=query.wait)


async def tools(visit: Visit, query: ToolsQuery) -> Tools:
    """A page of the routes that this caller may see."""
    return await visit.client.tools(
        query.only, words=query.words, schemas=query.schemas, offset=query.offset, limit=query.limit
    )


async def approvals(visit: Visit, query: ApprovalsQuery) -> Approvals:
    """A page of the waiting calls that this caller may decide, oldest first."""
    return await visit.client.approvals_page(query.after)


async def approval(visit: Visit, id: Id) -> Approvals:
    """One approval: who decided what, and how its call ended."""
    return await visit.client.approval(id)


async def approve(visit: Visit, id: Id, body: VerdictBody) -> Execution:
    """Let another caller's call run, once."""
    return await visit.client.approve(id, note=body.note)


async def reject(visit: Visit, id: Id, body: VerdictBody) -> Execution:
    """End a waiting call as denied."""
    return await visit.client.reject(id, note=body.note)


async def unknown(visit: Visit) -> UnknownCalls:
    """The writes of unknown outcome that this caller may settle, oldest first."""
    return await visit.client.unknown_page()


async def settle(visit: Visit, id: Id, body: SettleBody) -> SettleBody:
    """Record what an unknown write turned out to have done. Nothing is sent."""
    await visit.client.settle(id, body.status, note=body.note)
    return body


OPERATIONS = (
    ApiOperation("GET", "/v1/me", me),
    ApiOperation("POST", "/v1/plan", plan),
    ApiOperation("POST", "/v1/run", run),
    ApiOperation("POST", "/v1/call", call),
    ApiOperation("POST", "/v1/execute", execute),
    ApiOperation("POST", "/v1/feedback", feedback),
    ApiOperation("POST", "/v1/explain", explain),
    ApiOperation("GET", "/v1/results/{id}", result),
    ApiOperation("GET", "/v1/tools", tools),
    ApiOperation("GET", "/v1/approvals", approvals, "approver"),
    ApiOperation("GET", "/v1/approvals/{id}", approval, "approver"),
    ApiOperation("POST", "/v1/approvals/{id}/approve", approve, "approver"),
    ApiOperation("POST", "/v1/approvals/{id}/reject", reject, "approver"),
    ApiOperation("GET", "/v1/unknown", unknown, "approver"),
    ApiOperation("POST", "/v1/unknown/{id}/settle", settle, "approver"),
)
