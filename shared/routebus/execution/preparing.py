"""From a call as it was asked for to one that policy has ruled on: look-ups, its cursor, and the checks."""

from collections.abc import Sequence
from dataclasses import dataclass

from routebus.catalog.reshaping import not_honoured, projection_argument
from routebus.catalog.routes import Route
from routebus.execution.checks import Refusal, check_call, check_fingerprint
from routebus.execution.ledger import Ledger
from routebus.execution.lookups import Resolver
from routebus.execution.pages import cursors
from routebus.execution.reads import Reader
from routebus_contracts.events import Checked
from routebus_contracts.executions import CallResult, Ruling


@dataclass
class Prepared:
    """`here` is where the call's list begins, if it answers with one."""

    route: Route
    reader: Reader
    resolver: Resolver
    here: cursors.Cursor
    ruling: Ruling
    checked: Checked


async def prepare(reader: Reader, ledger: Ledger, route: Route, earlier: Sequence[CallResult]) -> Prepared:
    """Raises a `Refusal` if the call cannot go. The attempt's call gets the arguments that will be sent."""
    attempt, resolver = reader.attempt, Resolver(reader, ledger, route, earlier)
    check_fingerprint(route, attempt.call.schema_fingerprint)
    call, caller = await resolver.call(), attempt.job.caller
    if reason := not_honoured(route, call.fields):
        raise Refusal("not_sent", "unsupported_spec", reason)
    if not call.cursor:
        # A filter or a later call may need any field, so the tool is then asked for all of them.
        alone = not call.select and len(attempt.job.calls) == 1
        asked = projection_argument(route, call.fields if alone else []) if call.fields else {}
        call = call.model_copy(update={"arguments": asked | call.arguments})
    here = await cursors.resume(ledger, call, caller) or cursors.begin(call, reader.paging(route), caller)
    attempt.call = call = call.model_copy(update={"arguments": here.at.arguments})
    if resolver.complete:
        check_call(call, route)
    ruling = reader.rule_on(route, call.arguments)
    checked = reader.checked(route, call.arguments, ruling)
    if ruling.effect == "deny":
        attempt.unrecorded.append(checked)
        raise Refusal("denied", "policy_denied", ruling.reason, ruling.rule)
    return Prepared(route, reader, resolver, here, ruling, checked)
