"""The async client."""

import asyncio
import copy
import hashlib
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, Protocol, Self, TypeVar

import msgspec

from routebus.base import tracing
from routebus.base.errors import InputError
from routebus.bus.courier import ERRAND_SECONDS, Courier
from routebus.bus.requests import BusCarrier
from routebus.store import connection
from routebus.text.selections import read_test
from routebus_contracts import subjects
from routebus_contracts.base import Message, new_id
from routebus_contracts.callers import Caller
from routebus_contracts.codec import check_json
from routebus_contracts.discovery import Feedback, Tools, ToolsRequest
from routebus_contracts.executions import (
    Approval,
    Approvals,
    ApprovalsRequest,
    CallRequest,
    Delivery,
    Execution,
    ExecutionRequest,
    ResultRequest,
    Ruling,
    UnknownCall,
    UnknownCalls,
    UnknownRequest,
)
from routebus_contracts.plans import RUN_CALLS, ExecutionPlan, PlanRequest, ToolCall
from routebus_contracts.selections import Lookup, Select, Where

M = TypeVar("M", bound=Message)
Tests = Mapping[str, Any] | Sequence[str | Where | Mapping[str, Any]]
_POLL_SECONDS = 0.5
_SELECTS_NOTHING = msgspec.structs.asdict(Select())


class Carrier(Protocol):
    """How a client reaches the handlers: over the bus, or in its own process."""

    async def open(self) -> None: ...
    async def close(self) -> None: ...
    async def ask(
        self, operation: subjects.Operation, caller: str, request: Message, reply: type[M], deadline: float
    ) -> M: ...


class Client:
    """Plans and runs calls through the services: `async with Client() as client`.

    `server` defaults to `ROUTEBUS_SERVER`, and `caller` to the user in that URL. A request that is not
    served raises `RoutebusError`; a call that is denied or fails is a result, not an exception.
    """

    def __init__(self, server: str | None = None, *, caller: str | None = None, timeout: float = 60) -> None:
        url = server or os.environ.get("ROUTEBUS_SERVER") or connection.DEFAULT_SERVER
        self._bind(BusCarrier(url), caller or connection.user_of(url), timeout)

    def _bind(self, carrier: Carrier, caller: str | None, timeout: float) -> None:
        try:
            self.caller = subjects.token(caller or subjects.ANONYMOUS)
        except ValueError as error:
            raise InputError(f"caller {error}") from None
        self.timeout = timeout
        self.carrier = carrier
        self._courier = Courier()
        self._agent_asked_at: float | None = None

    def as_caller(self, caller: str) -> "Client":
        """A view that shares this connection and speaks for another caller, if NATS permits that."""
        view = Client.__new__(Client)
        view._bind(self.carrier, caller, self.timeout)
        view._courier = self._courier
        return view

    def for_agent(self) -> "Client":
        """A view for one request by a caller that may give up silently, so a repeat may be a retry."""
        view = copy.copy(self)
        view._agent_asked_at = time.time()
        return view

    def vouching_for(self, caller: Caller) -> "Client":
        """The gateway's `as_caller`, which also carries groups and the admin role."""
        assert isinstance(self.carrier, BusCarrier)
        view = self.as_caller(self.caller)
        view.caller, view.carrier = caller.name, self.carrier.vouching_for(caller)
        return view

    async def __aenter__(self) -> Self:
        await self.carrier.open()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._courier.finish()
        await self.carrier.close()

    async def plan(self, request: str | PlanRequest, **options: Any) -> ExecutionPlan:
        """`options` are `PlanRequest`'s fields, such as `arguments`, `only` and `max_calls`."""
        fields = {"query": request} if isinstance(request, str) else msgspec.structs.asdict(request)
        return await self._ask("plan", PlanRequest, ExecutionPlan, **(fields | options))

    async def execute(
        self,
        plan: ExecutionPlan,
        *,
        fields: Sequence[str] = (),
        idempotency_key: str | None = None,
        asked: object = None,
    ) -> Execution:
        """Run a plan's calls in order. Executing the same plan again repeats no write.

        `fields` replaces those that the plan chose for its last call. `earlier` finds it by `asked`.
        """
        if not plan.calls:
            raise InputError(f"the plan has no call to execute ({plan.no_route})")
        calls = [msgspec.convert(call, CallRequest, from_attributes=True) for call in plan.calls]
        calls[-1].fields = _names(fields) or calls[-1].fields
        return await self._execute(
            calls,
            plan.id or None,
            idempotency_key,
            asked=None if asked is None else _digest(asked),
            unplaced=plan.unplaced,
        )

    async def earlier(
        self, query: str, asked: object, idempotency_key: str | None
    ) -> tuple[ExecutionPlan, Execution] | None:
        """What the same request led to, under this key or with its answer never got. Ask before planning."""
        names, now = [f"{self.caller} {(name := _digest(asked))}"], time.time()
        if not idempotency_key and await self._courier.is_awaited(names) and not self._agent_asked_at:
            return None
        found = await self._fetch(asked=name, idempotency_key=idempotency_key)
        if not found.id:
            return None
        plan = ExecutionPlan(id=found.plan_id or "", query=query, registry_version=found.registry_version)
        for call in found.calls:
            tool, _, endpoint = call.route.rpartition(".")
            plan.calls.append(
                msgspec.convert(call.model_dump() | {"tool": tool, "endpoint": endpoint}, ToolCall)
            )
        return plan, await self._courier.hand_over(found, self._fetch, now, names)

    async def execute_calls(
        self, calls: list[CallRequest], *, plan_id: str | None = None, idempotency_key: str | None = None
    ) -> Execution:
        """Run these calls in order. `plan_id` names the plan that they came from."""
        return await self._execute(calls, plan_id, idempotency_key)

    async def run(
        self,
        request: str | PlanRequest,
        *,
        fields: Sequence[str] = (),
        idempotency_key: str | None = None,
        **options: Any,
    ) -> tuple[ExecutionPlan, Execution | None]:
        """Plan onto reachable tools, then execute if the plan serves the whole request.

        A request given as text may have three calls, unless `max_calls` says otherwise.
        """
        calls = {"max_calls": RUN_CALLS} if isinstance(request, str) else {}
        with tracing.span("run"):
            query, asked = request if isinstance(request, str) else request.query, [request, options, fields]
            if found := await self.earlier(query, asked, idempotency_key):
                return found
            plan = await self.plan(request, **(calls | options | {"runnable": True}))
            if not plan.executable:
                return plan, None
            return plan, await self.execute(plan, fields=fields, idempotency_key=idempotency_key, asked=asked)

    async def call(
        self,
        route: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        fields: Sequence[str] = (),
        where: Tests = (),
        order: Sequence[str] = (),
        limit: int | None = None,
        count: bool = False,
        select: Select | Mapping[str, Any] | None = None,
        all: bool = False,
        cursor: str | None = None,
        lookups: Sequence[Lookup | Mapping[str, Any]] = (),
        condition: Lookup | Mapping[str, Any] | None = None,
        search: str = "",
        idempotency_key: str | None = None,
    ) -> Execution:
        """Call one route by name. The same key returns that call's current state, and sends nothing.

        `where`, `order`, `limit` and `count` apply to all pages of a list; a plan has them in `select`.
        `where` is `{"state": "open"}`, or tests such as `"comments>3"`. `cursor` is a result's `page.next`.
        `search` is the id of the plan, made with `search=True`, that offered the route; or else `"latest"`.
        """
        try:
            chosen = {"where": _tests(where), "order": _names(order), "limit": limit, "count": count}
            if (selects := chosen != _SELECTS_NOTHING) and select:
                raise ValueError("give either select, or where, order, limit and count")
            steps = {"select": chosen if selects else select, "lookups": lookups, "condition": condition}
            _refuse_unknown_keys(steps["select"], Select)
            for lookup in (*lookups, condition):
                _refuse_unknown_keys(lookup, Lookup)
            plain = msgspec.structs.asdict(_call(route, arguments, fields))
            call = CallRequest.model_validate(plain | steps | {"all": all, "cursor": cursor})
        except ValueError as error:
            raise InputError(str(error)) from None
        return await self._execute([call], None, idempotency_key, search=search)

    async def result(self, id: str, *, wait: float = 0) -> Execution:
        """An execution's state, by its id or an approval's; waits up to `wait` seconds on approvals."""
        give_up, now = time.monotonic() + wait, time.time()
        while True:
            execution = await self._fetch(id=id)
            if time.monotonic() >= give_up or all(r.status != "pending_approval" for r in execution.results):
                return await self._courier.hand_over(execution, self._fetch, now)
            await asyncio.sleep(_POLL_SECONDS)

    async def explain(self, route: str, arguments: Mapping[str, Any] | None = None) -> Ruling:
        """What policy would say to this call. Nothing is sent."""
        return await self._ask("explain", ExecutionRequest, Ruling, calls=[_call(route, arguments)])

    async def tools(
        self,
        only: Sequence[str] = (),
        *,
        words: str = "",
        pinned: bool = False,
        schemas: bool = False,
        offset: int = 0,
        limit: int = 100,
    ) -> Tools:
        """A page of the routes that this caller may see."""
        page = {"only": list(only), "words": words, "schemas": schemas, "offset": offset, "limit": limit}
        return await self._ask("tools", ToolsRequest, Tools, pinned=pinned, **page)

    async def feedback(self, plan_id: str, *, correct: bool, route: str | None = None) -> None:
        await self._ask("feedback", Feedback, Feedback, plan_id=plan_id, correct=correct, route=route)

    async def approvals(self) -> list[Approval]:
        """The waiting calls that this caller may decide, oldest first."""
        pages = [await self.approvals_page()]
        while after := pages[-1].next:
            pages.append(await self.approvals_page(after))
        return [approval for page in pages for approval in page.approvals]

    async def approvals_page(self, after: str = "") -> Approvals:
        return await self._ask("approvals", ApprovalsRequest, Approvals, after=after)

    async def void_approvals(self) -> int:
        """After a restore: end the waiting calls as unknown, and count them."""
        rounds = [await self._ask("approvals", ApprovalsRequest, Approvals, action="void")]
        while rounds[-1].next:
            rounds.append(await self._ask("approvals", ApprovalsRequest, Approvals, action="void"))
        return sum(done.total for done in rounds)

    async def approval(self, approval_id: str) -> Approvals:
        """One approval as it stands, with its call's outcome but not the response."""
        return await self._ask("approvals", ApprovalsRequest, Approvals, action="show", id=approval_id)

    async def approve(self, approval_id: str, *, note: str = "") -> Execution:
        return await self._decide("approve", approval_id, note)

    async def reject(self, approval_id: str, *, note: str = "") -> Execution:
        return await self._decide("reject", approval_id, note)

    async def unknown_calls(self) -> list[UnknownCall]:
        """The writes that may or may not have taken effect, and that nobody has settled."""
        return (await self.unknown_page()).calls

    async def unknown_page(self) -> UnknownCalls:
        return await self._ask("unknown", UnknownRequest, UnknownCalls)

    async def settle(
        self, call_id: str, status: Literal["ok", "failed", "not_sent"], *, note: str = ""
    ) -> None:
        """Record what an unknown call turned out to have done."""
        await self._ask("unknown", UnknownRequest, UnknownCalls, id=call_id, status=status, note=note)

    async def _decide(self, action: str, approval_id: str, note: str) -> Execution:
        reply = await self._ask(
            "approvals", ApprovalsRequest, Approvals, action=action, id=approval_id, note=note
        )
        assert reply.execution is not None
        large = any(result.error and result.error.code == "too_large" for result in reply.execution.results)
        return await self.result(reply.execution.id) if large else reply.execution

    async def _execute(
        self,
        calls: list[CallRequest],
        plan_id: str | None,
        key: str | None,
        asked: str | None = None,
        **more: Any,
    ) -> Execution:
        sent = [_digest(self.caller, calls), *filter(None, [asked and f"{self.caller} {asked}"])]
        # With a key or a plan id, the carrier can resubmit after a lost reply without repeating a write.
        request = more | {
            "calls": calls,
            "plan_id": plan_id,
            "idempotency_key": new_id("request") if key is None and plan_id is None else key,
            "asked": asked,
            "made_at": (made_at := self._agent_asked_at or time.time()),
            "whole": True,
        }
        async with self._courier.awaiting([] if key else sent) as alongside:
            request |= {
                "keyless": key is None and bool(self._agent_asked_at or not alongside),
                "deadline": time.time() + self.timeout,
            }
            try:
                delivery = await self._ask("exec", ExecutionRequest, Delivery, **request)
            except asyncio.CancelledError:
                self._courier.errand(self._cancel(request), sent)
                raise
            return await self._courier.hand_over(delivery, self._fetch, made_at, sent)

    async def _cancel(self, request: dict[str, Any]) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(ERRAND_SECONDS):
                await self._ask("exec", ExecutionRequest, Delivery, **request, cancel=True)

    async def _fetch(self, **fields: Any) -> Delivery:
        return await self._ask("result", ResultRequest, Delivery, whole=True, **fields)

    async def _ask(
        self, operation: subjects.Operation, kind: type[Message], reply: type[M], **fields: Any
    ) -> M:
        deadline = fields["deadline"] = fields.get("deadline") or time.time() + self.timeout
        try:
            check_json(fields.get("arguments"))
            request = kind.model_validate(fields)
        except (ValueError, msgspec.ValidationError) as error:
            raise InputError(str(error)) from None
        return await self.carrier.ask(operation, self.caller, request, reply, deadline)


def _call(route: str, arguments: Mapping[str, Any] | None, fields: Sequence[str] = ()) -> CallRequest:
    try:
        check_json(arguments := dict(arguments or {}))
        return CallRequest(route=route, arguments=arguments, fields=_names(fields))
    except ValueError as error:
        raise InputError(str(error)) from None


def _digest(*request: object) -> str:
    try:
        return hashlib.sha256(msgspec.json.encode(request, order="sorted", enc_hook=repr)).hexdigest()
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"the request cannot be encoded: {error}") from None


def _names(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _tests(where: Tests) -> list[Any]:
    if isinstance(where, Mapping):
        return [Where(field=field, value=value) for field, value in where.items()]
    return [read_test(t) if isinstance(t, str) else t for t in ([where] if isinstance(where, str) else where)]


def _refuse_unknown_keys(given: Any, kind: type[Message]) -> None:
    """A misspelt key of a test or look-up would silently widen it."""
    if isinstance(given, Mapping):
        kind.model_validate(given)
        _refuse_unknown_keys(given.get("lookup"), Lookup)
        for test in given.get("where", ()):
            _refuse_unknown_keys(test, Where)
