"""Look-ups, conditions, selections and unplaced words in recorded plans."""

import msgspec

from routebus.catalog.snapshot import Snapshot
from routebus.config.planning import RouteSettings
from routebus.journal.redaction import redact_planned
from routebus.review.wording import details
from routebus_contracts.events import Planned
from routebus_contracts.plans import ExecutionPlan, PlanRequest, ToolCall, Unplaced
from routebus_contracts.selections import Lookup, Select, Where
from tests.journal import shop

QUERY = "refund the order of Ottoline Quill with pin 90210 next week"
CATALOG = Snapshot.of([shop.tool("shop")])
BY_NAME = Lookup(
    route="shop.get_order",
    where=[Where(field="buyer", value="Ottoline Quill")],
    field="id",
    argument=["order_id"],
)


def plan(unplaced=(), **steps):
    call = ToolCall(tool="shop", endpoint="refund_order", schema_fingerprint="", **steps)
    return ExecutionPlan(query=QUERY, registry_version=1, calls=[call], unplaced=list(unplaced))


def recorded(made, sensitive):
    versions = {"registry_version": 1, "settings_version": "", "ranking_version": ""}
    event = Planned(id="plan-1", caller="ann", request=PlanRequest(query=QUERY), plan=made, **versions)
    return redact_planned(event, CATALOG, {"shop.*": RouteSettings(sensitive=sensitive)})


def test_values_are_as_sensitive_as_their_arguments():
    later = Unplaced(start=QUERY.index("next"), end=len(QUERY), kind="value")
    made = plan([later], lookups=[BY_NAME], select=Select(where=[Where(field="buyer.pin", value="90210")]))
    assert "Ottoline" in msgspec.json.encode(recorded(made, [])).decode()
    event = recorded(made, ["order_id", "pin"])
    assert not [text for text in (b"Ottoline", b"90210") if text in msgspec.json.encode(event)]
    assert made.calls[0].lookups == [BY_NAME] and BY_NAME.where[0].value == "Ottoline Quill"
    lines = dict(details(event, event))
    assert lines["unplaced"] == '"next week" (value)'
    assert lines["look-up"] == 'order_id is the id from shop.get_order where buyer is "[redacted]"'
