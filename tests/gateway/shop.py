"""A small API, its policy and its callers."""

from tests.support.http import Reply

MARKUP = "<img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script>"
TOKENS = {name: f"{name}-0123456789abcdef" for name in ("agent", "other", "reviewer", "operator")}
BIKE = {"id": 7, "model": "Tourer", "price": 950}
MANUAL = {"text": "Oil the chain. " * 6_000}


def _object(required=(), **properties):
    schema = {"type": "object", "properties": {name: {"type": kind} for name, kind in properties.items()}}
    return {"content": {"application/json": {"schema": schema | {"required": list(required)}}}}


def _operation(name, summary, *parameters, answer=None, **more):
    responses = {"200": {"description": "Done."} | (answer or {})}
    return {"operationId": name, "summary": summary, "parameters": parameters, "responses": responses} | more


def _query(name, kind="string"):
    return {"name": name, "in": "query", "schema": {"type": kind}}


_ID = {"name": "bike_id", "in": "path", "required": True, "schema": {"type": "integer"}}
_BIKE = _object(id="integer", model="string", price="number")
_ORDER = _object(["quantity"], quantity="integer", note="string") | {"required": True}
_AWKWARD = [_query(name) for name in ("sold<", "sold>", "config", "run_manager", "self", "title")]

DOCUMENT = {
    "openapi": "3.1.0",
    "info": {"title": "Shop", "version": "1"},
    "paths": {
        "/bikes/{bike_id}": {
            "get": _operation("getBike", "Get a bike by its id", _ID, answer=_BIKE),
            "delete": _operation("deleteBike", "Delete a bike", _ID),
        },
        "/orders": {"post": _operation("createOrder", "Create an order", requestBody=_ORDER)},
        "/sales": {"get": _operation("searchSales", "Search past sales", *_AWKWARD, _query("tags", "array"))},
        "/manual": {"get": _operation("getManual", f"Read the workshop manual {MARKUP}")},
        "/payroll": {"get": _operation("getPayroll", "Get the staff payroll")},
    },
}

CONFIG = """
[tools.shop]
openapi = "shop.json"
base_url = "SHOP_URL"

[[policy.rules]]
name = "orders need a person"
effect = "require_approval"
operation = "shop.createOrder"

[[policy.rules]]
effect = "deny"
operation = "shop.getPayroll"
caller = "agent"
hide = true

[gateway]
port = 0
names = ["routebus.example.test"]
tokens = [
    { caller = "agent", secret = "file:agent.token" },
    { caller = "other", secret = "file:other.token" },
    { caller = "reviewer", secret = "file:reviewer.token", roles = ["approver"] },
    { caller = "operator", secret = "file:operator.token", roles = ["admin"] },
]
"""


def serve_shop(server):
    server.reply(Reply(json=BIKE))
    server.reply(Reply(404, json={"message": "no such bike"}), path="/bikes/404")
    server.reply(Reply(json={"order": 1}), path="/orders")
    return server.reply(Reply(json=MANUAL), path="/manual")
