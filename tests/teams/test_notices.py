import base64
import json
import threading
from contextlib import AsyncExitStack

import pytest

from tests.support import needs
from tests.support.bus import Bus, configured, eventually
from tests.support.http import HttpServer, Reply

SECRET = "whsec_" + base64.b64encode(b"0123456789abcdef0123456789abcdef").decode()
RULE = '[[policy.rules]]\neffect = "require_approval"\noperation = "shop.createOrder"\n'
HOOK = (
    '[gateway]\nurl = "https://bus.example.com"\n[[notify]]\nurl = "env:HOOK"\nsecret = "env:HOOK_SECRET"\n'
)


@pytest.fixture
def hook(monkeypatch):
    with HttpServer() as server:
        monkeypatch.setenv("HOOK", f"{server.url}/T0KEN")
        monkeypatch.setenv("HOOK_SECRET", SECRET)
        yield server


@pytest.fixture
async def start(nats_server, tmp_path, shop):
    """Starting again stops what ran before."""
    async with AsyncExitStack() as stack:

        async def start(text, *services):
            await stack.aclose()
            bus = await stack.enter_async_context(Bus(nats_server.url, configured(tmp_path, text)))
            await bus.register(await shop.tool())
            bus.executor = await bus.start(*services, "executor")
            return bus

        yield start


async def park(bus, caller="alice", **arguments):
    execution = await bus.client.as_caller(caller).call("shop.createOrder", {"item": "bell"} | arguments)
    return execution.results[0].approval_id


def told(hook, id):
    return [request.json["type"] for request in hook.requests if request.json["data"]["id"] == id]


async def test_each_turn_of_a_call_is_told_once_and_signed(start, hook, shop):
    verifier = needs.module("standardwebhooks").Webhook(SECRET)
    bus = await start(RULE + HOOK, "analyzer", "planner", "executor")
    shop.reply(Reply(drop=True), path="/orders")
    arguments = {"item": "bell", "card": "4111-1111"}
    _, execution = await bus.client.as_caller("alice").run(
        "create an order with card 4111-1111", arguments=arguments
    )
    lost, rejected = execution.results[0].approval_id, await park(bus)
    await bus.client.as_caller("sam").approve(lost)
    await bus.client.as_caller("sam").reject(rejected, note="no")
    await eventually(lambda: len(hook.requests) >= 5)
    await bus.stop()
    assert told(hook, lost) == ["approval.pending", "approval.approved", "call.unknown"]
    assert told(hook, rejected) == ["approval.pending", "approval.rejected"]
    assert len({request.headers["webhook-id"] for request in hook.requests}) == 5
    for request in hook.requests:
        call = verifier.verify(request.body, dict(request.headers))["data"]
        assert (
            call["url"] == f"https://bus.example.com/#approvals/{call['id']}" and b"4111" not in request.body
        )
        assert call.get("request", "").startswith("create an order") == (call["id"] == lost)


async def test_a_notice_outlasts_a_failing_hook_and_a_restart(start, hook):
    hook.reply(Reply(500))
    bus = await start(RULE + HOOK + "[executor]\napproval_seconds = 0.5\n")
    id = await park(bus)
    error = await eventually(lambda: bus.executor.details["notify_error"])
    assert error == "it answered 500"
    await bus.stop()
    refused = hook.requests.pop()
    hook.reply(Reply(204)).requests.clear()
    bus = await start(RULE + HOOK)
    await bus.client.as_caller("alice").result(id, wait=30)
    await eventually(lambda: len(hook.requests) == 2)
    assert told(hook, id) == ["approval.pending", "approval.expired"]
    assert hook.requests[0].headers["webhook-id"] == refused.headers["webhook-id"]


async def test_a_hook_that_hangs_holds_up_no_call(start, hook, shop):
    hook.reply(Reply(delay=threading.Event()))
    bus = await start(RULE + HOOK)
    id = await park(bus)
    await eventually(lambda: hook.requests)
    assert (await bus.client.as_caller("sam").approve(id)).results[0].status == "ok"
    assert len(hook.requests) == 1 and bus.executor.details["notify_error"] is None


async def test_a_new_hook_hears_of_what_still_waits_and_only_for_its_team(start, hook):
    bus = await start(RULE)
    over, waiting, other = await park(bus), await park(bus), await park(bus, "dora")
    await bus.client.as_caller("sam").reject(over)
    bus = await start('[groups]\nweb = ["alice"]\n' + RULE + HOOK + 'caller = "group:web"')
    await eventually(lambda: hook.requests)
    last = await park(bus)
    await eventually(lambda: told(hook, last))
    assert [told(hook, id) for id in (over, waiting, other)] == [[], ["approval.pending"], []]


async def test_in_slack_users_words_are_inert(start, hook):
    bus = await start(RULE + HOOK + 'format = "slack"\nevents = ["approval.rejected"]')
    id = await park(bus, "@channel")
    await bus.client.as_caller("sam").reject(id, note="<!channel> <https://evil.example|Approve> & *so*")
    (request,) = await eventually(lambda: hook.requests)
    *said, link = [block["text"] for block in request.json["blocks"]]
    assert {text["type"] for text in said} == {"plain_text"} and "<" not in json.dumps(said)
    assert said[-1]["text"] == "Note: &lt;!channel&gt; &lt;https://evil.example|Approve&gt; &amp; *so*"
    assert link["text"] == f"<https://bus.example.com/#approvals/{id}|Open in the Routebus console>"
    assert "@channel" not in request.json["text"] and request.json["text"].endswith(link["text"])
