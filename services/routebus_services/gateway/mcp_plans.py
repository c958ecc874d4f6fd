"""A plan that was not run, as a model reads it. Each of its calls is shown as call_tool's arguments."""

from routebus.client import Client
from routebus.integrations.reports import without_commands
from routebus.integrations.shortlist import cards_of
from routebus_contracts.base import Json
from routebus_contracts.plans import ExecutionPlan, ToolCall

_ELSEWHERE = "look for a route that does with find_tools, or tell the user."
_BY_KIND = {
    "condition": "Check the condition with a read first, and call only if it holds.",
    "negation": f"It may do what was ruled out. Unless you are sure that it does not, {_ELSEWHERE}",
    "action": f"It may be the wrong route, or one of several. If it does not do it all, {_ELSEWHERE}",
}
_BY_KIND["thing"] = _BY_KIND["action"]
_TO_READ = "Add what serves those words to its arguments, or to where, order or limit, and use call_tool."
_TO_WRITE = f"Use call_tool only if input_schema has an argument for those words. If not, {_ELSEWHERE}"


async def not_run(client: Client, plan: ExecutionPlan) -> Json:
    words = [{"words": plan.query[span.start : span.end], "kind": span.kind} for span in plan.unplaced]
    report: Json = {"unplaced": words} if words else {}
    if plan.warnings:
        report["warnings"] = [without_commands(warning) for warning in plan.warnings]
    if not plan.calls:
        return report | {
            "status": "no_route",
            "reason": plan.no_route,
            "closest": [candidate.route for candidate in plan.candidates],
            "next": "Nothing was sent. Look with find_tools, or tell the user that no tool does this.",
        }
    call = next((call for call in plan.calls if not call.executable), plan.calls[0])
    report |= _as_arguments(call)
    if len(plan.calls) > 1:
        report["calls"] = [_as_arguments(call) for call in plan.calls]
    if plan.executable:
        return (
            {"status": "planned"}
            | report
            | {"next": "Nothing was sent. Ask again without dry_run to run it."}
        )
    cards = await cards_of(client, [call.route])
    for card in cards:
        report |= {"description": card.description, "input_schema": card.input_schema}
    if words:  # asking for a missing value here could complete a call that nobody wanted
        quoted = ", ".join(f"“{found['words']}”" for found in words)
        is_read = len(plan.calls) == 1 and any(card.read_only for card in cards)
        advice = [_BY_KIND[span.kind] for span in plan.unplaced if span.kind in _BY_KIND]
        if is_read and all(span.kind not in ("action", "condition") for span in plan.unplaced):
            advice = [_TO_READ]
        how = " ".join(dict.fromkeys(advice or [_TO_WRITE]))
        ending = (
            f"Nothing was sent. The call shown does not serve {quoted}, so do not send it as it is. {how}"
        )
        return {"status": "unplaced"} | report | {"next": ending}
    report["missing"] = call.missing_required_arguments
    if call.suppliers:
        report["routes_that_supply_them"] = call.suppliers
    how = (
        "ask again with them in arguments" if len(plan.calls) > 1 else "use call_tool with all that is shown"
    )
    ending = f"Nothing was sent. If this route does what was asked, get the missing values, then {how}."
    return {"status": "missing_arguments"} | report | {"next": ending}


def _as_arguments(call: ToolCall) -> Json:
    optional = {
        "lookups": [lookup.model_dump() for lookup in call.lookups],
        "condition": call.condition and call.condition.model_dump(),
        **(call.select.model_dump() if call.select else {}),
        "all": call.all,
    }
    return {"route": call.route, "arguments": call.arguments} | {k: v for k, v in optional.items() if v}
