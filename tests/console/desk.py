"""A help desk's API behind every service and a gateway, for the console to look at."""

import asyncio
import copy
import json
from contextlib import asynccontextmanager

from routebus.registry.sync import sync_tools
from tests.support import needs
from tests.support.bus import Bus, configured
from tests.support.http import HttpServer, Reply
from tests.support.nats import NatsServer

MARKUP = "<img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script>"
ROLES = {"agent": [], "reviewer": ["approver"], "second": ["approver"], "operator": ["admin"]}
TOKENS = {name: f"{name}-0123456789abcdef" for name in ROLES}
ISSUES = [
    {"number": n, "title": f"Fault {n}", "state": "open", "user": {"login": "ann"}} for n in range(1, 6)
]

_TEXT, _WHOLE = {"type": "string"}, {"type": "integer"}
_NUMBER = {"name": "number", "in": "path", "required": True, "schema": _WHOLE}
_PAGING = [{"name": name, "in": "query", "schema": _WHOLE} for name in ("page", "per_page")]
_ISSUE = {"type": "object", "properties": {"number": _WHOLE, "title": _TEXT, "state": _TEXT, "user": {}}}
_NEW = {
    "title": _TEXT | {"description": "One line that says what is wrong"},
    "priority": _TEXT | {"enum": ["low", "high"]},
    "due": _TEXT | {"format": "date"},
    "watchers": {"type": "array", "items": _WHOLE},
    "reporter": {"type": "object", "properties": {"email": _TEXT, "vip": {"type": "boolean"}}},
}


def _json(schema):
    return {"content": {"application/json": {"schema": schema}}}


def _operation(name, summary, *parameters, answer=None, body=None, required=()):
    done = {"200": {"description": "Done."} | (_json(answer) if answer else {})}
    operation = {"operationId": name, "summary": summary, "parameters": parameters, "responses": done}
    if body:
        schema = {"type": "object", "properties": body, "required": required}
        operation["requestBody"] = _json(schema) | {"required": True}
    return operation


DOCUMENT = {
    "openapi": "3.1.0",
    "info": {"title": "Desk", "version": "1"},
    "paths": {
        "/issues": {
            "get": _operation(
                "listIssues", "List issues", *_PAGING, answer={"type": "array", "items": _ISSUE}
            ),
            "post": _operation("issueCreate", "Create an issue", body=_NEW, required=["title"]),
        },
        "/issues/{number}": {
            "get": _operation("getIssue", "Get an issue", _NUMBER, answer=_ISSUE),
            "delete": _operation("deleteIssue", "Delete an issue", _NUMBER),
        },
        "/refunds": {
            "post": _operation("refund", "Refund a customer", body={"amount": _WHOLE, "why": _TEXT})
        },
        "/manual": {"get": _operation("getManual", f"Read the manual {MARKUP}")},
    },
}

CONFIG = """
[tools.desk]
openapi = "desk.json"
base_url = "{url}"

[[policy.rules]]
effect = "allow"
operation = "desk.issueCreate"

[[policy.rules]]
effect = "allow"
operation = "desk.getManual"

[[policy.rules]]
name = "refunds"
effect = "require_approval"
operation = "desk.refund"

[gateway]
port = {port}
tokens = [{tokens}]
"""


def _page_of_issues(request):
    if request.method == "POST":
        return Reply(201, json={"number": 6} | request.json)
    page = int(request.query.get("page", ["1"])[0])
    link = {"Link": f'</issues?page={page + 1}>; rel="next"'} if page < 3 else {}
    return Reply(json=ISSUES[2 * page - 2 : 2 * page], headers=link | {"X-Total-Count": "5"})


class Desk:
    def __init__(self, folder, bus, api):
        self.folder, self.bus, self.api = folder, bus, api
        self.url = f"http://127.0.0.1:{bus.config.gateway.port}"
        self.agent, self.second = map(bus.client.as_caller, ("agent", "second"))

    def reset(self):
        self.api.reply(Reply(json=ISSUES[0])).reply(_page_of_issues, path="/issues")
        self.api.reply(Reply(json={"refunded": True}), path="/refunds").requests.clear()

    def sent(self, path):
        return [
            request.json for request in self.api.requests if (request.method, request.path) == ("POST", path)
        ]

    async def publish(self, change=lambda paths: None, *, accept=True):
        document = copy.deepcopy(DOCUMENT)
        change(document["paths"])
        (self.folder / "desk.json").write_text(json.dumps(document))
        await sync_tools(self.bus.registry, self.bus.config, accept=accept)

    async def open(self, page, caller, view="playground"):
        await page.add_init_script(f"sessionStorage.setItem('routebus-token', '{TOKENS[caller]}')")
        await page.goto(f"{self.url}/#{view}")

    async def park(self, amount, **more):
        return (await self.agent.call("desk.refund", {"amount": amount} | more)).results[0].approval_id

    async def clear_inbox(self):
        await asyncio.gather(*(self.second.reject(waiting.id) for waiting in await self.second.approvals()))


@asynccontextmanager
async def running_desk(folder):
    for name, token in TOKENS.items():
        (folder / name).write_text(token)
    tokens = ", ".join(f'{{ caller = "{n}", secret = "file:{n}", roles = {r} }}' for n, r in ROLES.items())
    nats = NatsServer(folder / "nats").start()
    try:
        with HttpServer() as api:
            config = configured(folder, CONFIG.format(url=api.url, port=needs.free_port(), tokens=tokens))
            async with Bus(nats.url, config) as bus:
                desk = Desk(folder, bus, api)
                desk.reset()
                await desk.publish()
                await bus.start("analyzer", "executor", "planner", "gateway")
                yield desk
    finally:
        nats.close()
