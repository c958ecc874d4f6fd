"""The four tools that stand in for the catalog. Each class is a tool's arguments and its description."""

from contextlib import suppress
from typing import Annotated, Any, ClassVar

from msgspec import Meta, Struct
from msgspec.structs import asdict

from routebus.base.errors import RoutebusError
from routebus.client import Client
from routebus.integrations.parts import part_of
from routebus.integrations.reports import as_text, failure, outcome, report_on, without_commands
from routebus.integrations.shortlist import cards_of
from routebus_contracts.base import Json
from routebus_contracts.discovery import RouteCard
from routebus_contracts.plans import RUN_CALLS
from routebus_services.gateway.mcp_arguments import may_be_json_text, unquoted
from routebus_services.gateway.mcp_plans import not_run

MAX_FOUND_CHARS = 12_000
MAX_DATA_CHARS = 40_000
_FIELDS_LISTED = 30

_Key = Annotated[str, Meta(description="A write repeated with the same key is sent only once.")]
_Fields = Annotated[list[str], Meta(description="Return only these output fields, such as user.login.")]
_Tests = Annotated[list[Any], Meta(description="Filter all pages: state=open, title~words, n>=3, owner!=.")]


class Tool(Struct, kw_only=True, forbid_unknown_fields=True):
    name: ClassVar[str]
    read_only: ClassVar[bool] = False

    async def run(self, client: Client) -> Json:
        raise NotImplementedError


class FindTool(Tool, kw_only=True):
    """Find the routes that can do a task, best first, with the schemas that call_tool needs."""

    name = "find_tools"
    read_only = True

    query: Annotated[str, Meta(description="One task in plain words, or a route's exact name.")]
    limit: Annotated[int, Meta(ge=1, le=20)] = 5

    async def run(self, client: Client) -> Json:
        words = self.query.split()
        if len(words) == 1 and "." in words[0] and (named := await cards_of(client, words)):
            return {"tools": [_shown(named[0], fields=None)]}
        plan = await client.plan(self.query, top_k=self.limit, search=True)
        tools: list[Json] = []
        room = MAX_FOUND_CHARS
        for card in await cards_of(client, [candidate.route for candidate in plan.candidates]):
            shown = _shown(card)
            if tools and len(as_text(shown)) > room:
                shown = _brief(card) | {"next": "For its schema, give find_tools this route."}
            tools.append(shown)
            room -= len(as_text(shown))
        if not tools:
            return {"tools": [], "next": "No route matches. Try other words, or tell the user."}
        doubt = {"next": "None is a clear match. Use one only if it fits; else try other words."}
        return {"search": plan.id, "tools": tools} | (doubt if plan.no_route else {})


class CallTool(Tool, kw_only=True):
    """Call a route from find_tools. Policy may deny the call, or hold it for a person's approval."""

    name = "call_tool"

    route: str
    arguments: dict[str, Any] = {}
    search: Annotated[str, Meta(description="As find_tools gave it.")] = ""
    fields: _Fields = []
    where: _Tests = []
    order: Annotated[list[str], Meta(description="Sort all pages; -field reverses.")] = []
    limit: Annotated[int, Meta(ge=0)] = 0
    count: bool = False
    all: Annotated[bool, Meta(description="Fetch every page.")] = False
    cursor: Annotated[str, Meta(description="A result's page.next.")] = ""
    lookups: Annotated[list[dict[str, Any]], Meta(description="As ask showed them.")] = []
    condition: Annotated[dict[str, Any], Meta(description="As ask showed it.")] = {}
    idempotency_key: _Key = ""

    async def run(self, client: Client) -> Json:
        given = {name: value for name, value in asdict(self).items() if value or name == "route"}
        if any(map(may_be_json_text, self.arguments.values())):
            for card in await cards_of(client, [self.route]):
                given["arguments"] = unquoted(self.arguments, card.input_schema or {})
        given["search"] = self.search[:100] or "latest"
        return await _completed(client, await outcome(client.call(**given)))


class AskTool(Tool, kw_only=True):
    """Do one task given in plain words: choose the route, read its arguments from the words, and call it."""

    name = "ask"

    query: str
    arguments: Annotated[dict[str, Any], Meta(description="Values that you know, by argument name.")] = {}
    fields: _Fields = []
    dry_run: Annotated[bool, Meta(description="Only show what would be called.")] = False
    idempotency_key: _Key = ""

    async def run(self, client: Client) -> Json:
        key, asked = self.idempotency_key or None, [self.query, self.arguments, self.fields]
        try:
            if not self.dry_run and (found := await client.earlier(self.query, asked, key)):
                return await _completed(client, report_on(found[1]))
        except RoutebusError as error:
            return await _completed(client, failure(error))
        plan = await client.plan(self.query, arguments=self.arguments, runnable=True, max_calls=RUN_CALLS)
        if self.dry_run or not plan.executable:
            return await not_run(client, plan)
        report = await outcome(client.execute(plan, fields=self.fields, idempotency_key=key, asked=asked))
        report.setdefault("arguments", plan.calls[report.get("call", 1) - 1].arguments)
        if plan.warnings:
            report["warnings"] = [*map(without_commands, plan.warnings), *report.get("warnings", [])]
        return await _completed(client, report)


class ResultTool(Tool, kw_only=True):
    """Fetch the result of a call that was waiting for approval, still running, or too long."""

    name = "get_result"
    read_only = True

    id: str
    wait: Annotated[float, Meta(ge=0, le=50, description="Seconds to wait for an approval.")] = 0
    offset: Annotated[int, Meta(ge=0, description="Where to go on in a long result.")] = 0
    call: Annotated[int, Meta(ge=0, description="Which of several calls, from 1.")] = 0

    async def run(self, client: Client) -> Json:
        execution = client.result(self.id, wait=self.wait)
        return await _completed(client, await outcome(execution, self.call or None))


TOOLS = {tool.name: tool for tool in (FindTool, CallTool, AskTool, ResultTool)}


def _brief(card: RouteCard) -> Json:
    effect = {True: "read", False: "write", None: "unclassified"}[card.read_only]
    return {
        "route": card.route,
        "description": card.description,
        "effect": "destructive" if card.destructive else effect,
    }


def _shown(card: RouteCard, fields: int | None = _FIELDS_LISTED) -> Json:
    outputs = {"output_fields": card.output_fields[:fields]} if card.output_fields else {}
    return _brief(card) | {"input_schema": card.input_schema} | outputs


async def _completed(client: Client, report: Json) -> Json:
    """Add what the model needs for its next step."""
    code = report.get("error", {}).get("code") if report["status"] == "not_sent" else None
    if code in ("invalid_arguments", "unknown_field"):
        key = "input_schema" if code == "invalid_arguments" else "output_fields"
        with suppress(RoutebusError):  # the outcome matters more than the hint
            for card in await cards_of(client, [report["route"]]):
                report[key] = getattr(card, key)
    elif code == "unknown_route":
        report["next"] = "Nothing was sent. Find the route with find_tools."
    elif report["status"] in ("pending_approval", "in_progress"):
        report["next"] += " Fetch the outcome with get_result and this id."
    elif report.get("page", {}).get("next"):
        report["next"] += " call_tool with this route and page.next as cursor goes on."
    return report


def fitted(report: Json, offset: int) -> Json:
    """Keep a long result from filling the model's context."""
    for other in report.get("other_calls", ()):
        if len(as_text(other)) > MAX_DATA_CHARS // len(report["other_calls"]):
            other.pop("data", None)
            other.pop("content", None)
            other["next"] = "Its data is long. get_result with this call's number gives it."
    return part_of(report, offset, MAX_DATA_CHARS)
