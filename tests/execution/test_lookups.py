import json

import msgspec
import pytest

from routebus.base.errors import ConflictError, InputError
from routebus.sources.load import load_tools
from routebus_contracts.events import Checked, LookedUp
from routebus_contracts.plans import ExecutionPlan, ToolCall, Unplaced
from routebus_contracts.selections import Lookup, Select, Where
from tests.support.http import HttpServer, Reply

WRITES = "[policy]\nallow_mutations = true\n"
TEXT, INT = {"type": "string"}, {"type": "integer"}
EDIT = {
    "state": TEXT,
    "body": TEXT,
    "tag": INT,
    "tag_text": TEXT,
    "pin": {"type": "string", "format": "password"},
    "tags": {"type": "array", "items": INT},
    "owners": {"type": "array", "items": TEXT},
    "data": {"type": "object", "properties": {"tag": TEXT}},
}


class Tracker(HttpServer):
    """Tags in pages of two, and one ticket."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        names = ["docs", "urgent", "twin", "Twin", "bug"]
        self.tags = [
            {"id": n, "name": name, "code": f"{n}0", "at": f"2030-01-0{min(n, 4)}"}
            for n, name in enumerate(names, 1)
        ]
        self.ticket = {"id": 7, "state": "open", "body": "Slow.", "owners": [{"login": "ann"}], "due": None}
        self.reply(lambda r: Reply(json=self.tags[int(r.query.get("offset", [0])[0]) :][:2]), path="/tags")
        self.reply(Reply(json={"login": "ann", "favourite": "docs"}), path="/me")
        self.reply(self._ticket, path="/tickets/7").reply(
            Reply(201, json={"id": 7, "state": "new"}), path="/tickets"
        )

    def _ticket(self, request):
        if request.method == "PATCH":
            self.ticket |= request.json
            if "owners" in request.json:
                self.ticket["owners"] = [{"login": login} for login in request.json["owners"]]
        return Reply(json=self.ticket)

    async def tool(self):
        def operation(name, parameter=None, body=None):
            content = {"application/json": {"schema": {"type": "object", "properties": body}}}
            return {"operationId": name, "parameters": [parameter] if parameter else [], "responses": {}} | (
                {"requestBody": {"content": content}} if body else {}
            )

        id = {"name": "id", "in": "path", "required": True, "schema": INT}
        paths = {
            "/tags": {"get": operation("tags", {"name": "offset", "in": "query", "schema": INT})},
            "/me": {"get": operation("me")},
            "/tickets": {"post": operation("create", body=EDIT)},
            "/tickets/{id}": {"get": operation("ticket", id), "patch": operation("edit", id, EDIT)},
        }
        document = {
            "openapi": "3.0.3",
            "info": {"title": "T"},
            "servers": [{"url": self.url}],
            "paths": paths,
        }
        (self.folder / "tracker.json").write_text(json.dumps(document))
        return (await load_tools(str(self.folder / "tracker.json"), name="t")).tools[0]

    @property
    def writes(self):
        return [request.body and request.json for request in self.requests if request.method != "GET"]


@pytest.fixture
def shop(tmp_path):
    with Tracker(tmp_path) as tracker:
        yield tracker


def tag(name, argument="tag", field="id", **more):
    where = [Where(field="name", value=name)]
    return Lookup(route="t.tags", where=where, field=field, argument=argument.split("."), **more)


def ticket(field="", argument="", **more):
    return Lookup(route="t.ticket", inherits={"id": "id"}, field=field, argument=argument.split(), **more)


def edit(*lookups, condition=None, **arguments):
    return "edit", {"arguments": {"id": 7} | arguments, "lookups": list(lookups), "condition": condition}


async def planned(client, *calls):
    prints = {card.route: card.schema_fingerprint for card in (await client.tools()).routes}
    made = [ToolCall(tool="t", endpoint=n, schema_fingerprint=prints[f"t.{n}"], **more) for n, more in calls]
    return ExecutionPlan(query="as built", registry_version=1, calls=made)


async def run(client, *calls, key=None):
    return await client.execute(await planned(client, *calls), idempotency_key=key)


def outcome(execution):
    return [(result.status, result.error and result.error.code) for result in execution.results]


async def test_each_use_gives_the_right_arguments(world, shop):
    client = await world.start(WRITES)
    me = Lookup(route="t.me", field="favourite")
    mine = Lookup(route="t.tags", where=[Where(field="name", lookup=me)], field="id", argument=["tag"])
    oldest = Lookup(route="t.tags", order=["at"], field="id", argument=["tag"])
    for call, sent in [
        (edit(tag("BUG")), {"tag": 5}),
        (edit(tag("bug", field="code")), {"tag": 50}),
        (edit(tag("bug", "tag_text")), {"tag_text": "5"}),
        (edit(tag("bug", "data.tag")), {"data": {"tag": "5"}}),
        (edit(tag("bug", "tags")), {"tags": [5]}),
        (
            edit(tag("bug", "tags", use="member"), tag("docs", "tags", use="member"), tags=[5, 9]),
            {"tags": [5, 9, 1]},
        ),
        (edit(mine), {"tag": 1}),
        (edit(oldest), {"tag": 1}),
        (edit(ticket("owners.login", "owners", use="keep"), owners=["bo", "Ann"]), {"owners": ["ann", "bo"]}),
        (edit(ticket("owners.login", "owners", use="drop"), owners=["ANN"]), {"owners": ["bo"]}),
        (edit(ticket("body", "body", use="append"), body="See 9."), {"body": "Slow. See 9."}),
        (edit(ticket("body", "body", use="prepend"), body="Re:"), {"body": "Re: Slow. See 9."}),
    ]:
        (result,) = (await run(client, call)).results
        assert (result.status, shop.writes[-1], result.arguments) == ("ok", sent, {"id": 7} | sent)


async def test_without_exactly_one_match_nothing_is_sent(world, shop):
    client = await world.start(WRITES)
    twins = await run(client, edit(tag("twin")))
    assert outcome(twins) == [("not_sent", "ambiguous")]
    assert twins.results[0].error.body["matches"] == [{"name": "twin", "id": 3}, {"name": "Twin", "id": 4}]
    for call, code in [
        (edit(tag("bugs")), "not_found"),
        (edit(Lookup(route="t.tags", order=["-at"], field="id", argument=["tag"])), "ambiguous"),
        (edit(ticket("due", "body")), "not_found"),
        (edit(ticket("owners.login", "owners", use="drop"), owners=["cy"]), "not_found"),
        (edit(ticket("ownrs.login", "owners", use="keep"), owners=["cy"]), "unknown_field"),
        (edit(tag("bug", field="name")), "invalid_arguments"),
        (edit(Lookup(route="t.create", field="id", argument=["tag"])), "not_a_read"),
        (edit(Lookup(from_call=0, field="id", argument=["tag"])), "invalid_arguments"),
    ]:
        assert outcome(await run(client, call)) == [("not_sent", code)]
    shop.reply(lambda r: Reply(403) if r.query else Reply(json=shop.tags[:2]), path="/tags")
    assert outcome(await run(client, edit(tag("docs")))) == [("not_sent", "lookup_failed")]
    assert shop.writes == []


async def test_policy_sees_the_read_and_the_value(world, shop):
    rule = '[[policy.rules]]\neffect = "deny"\noperation = "t.{}"\n{}\n'
    client = await world.start(
        WRITES + rule.format("edit", "when = { tag = { one_of = [5] } }") + rule.format("me", "")
    )
    assert outcome(await run(client, edit(tag("bug")))) == [("denied", "policy_denied")]
    me = Lookup(route="t.me", field="login", argument=["body"])
    assert outcome(await run(client, edit(me))) == [("denied", "policy_denied")]
    assert {request.path for request in shop.requests} == {"/tags"}
    events = await world.events((await run(client, edit(tag("docs")))).id)
    assert [(e.route, e.purpose) for e in events if isinstance(e, Checked)] == [
        *[("t.tags", "lookup")] * 4,
        ("t.edit", None),
    ]
    assert [event.value for event in events if isinstance(event, LookedUp)] == [1]


async def test_a_value_outlasts_a_restart_and_an_approval(world, shop):
    text = '[[policy.rules]]\neffect = "require_approval"\noperation = "t.edit"\n'
    client = await world.start(text)
    (parked,) = (await run(client, edit(tag("bug")), key="k")).results
    shop.tags[4]["id"], reads = 99, len(shop.requests)
    client = await world.start(text)
    (approval,) = await client.as_caller("lead").approvals()
    assert approval.arguments == {"id": 7, "tag": 5}
    await client.as_caller("lead").approve(parked.approval_id)
    assert outcome(await run(client, edit(tag("bug")), key="k")) == [("ok", None)]
    assert (shop.writes, len(shop.requests)) == ([{"tag": 5}], reads + 1)
    with pytest.raises(ConflictError):
        await run(client, edit(tag("docs")), key="k")


async def test_a_condition_decides_whether_the_call_is_sent(world, shop):
    client = await world.start(WRITES)
    unowned = await run(
        client, edit(state="closed", condition=ticket(where=[Where(field="owners", op="empty")]))
    )
    assert outcome(unowned) == [("not_sent", "condition_not_met")] and unowned.results[0].served
    misspelt = ticket(where=[Where(field="ownrs", op="empty")])
    assert outcome(await run(client, edit(state="x", condition=misspelt))) == [("not_sent", "unknown_field")]
    assert shop.writes == []
    is_open = ticket(where=[Where(field="state", value="open")])
    both = edit(state="closed", condition=is_open), edit(body="Done.", condition=is_open)
    assert outcome(await run(client, *both)) == [("ok", None)] * 2
    assert outcome(await run(client, *both)) == [("not_sent", "condition_not_met")] * 2


async def test_a_condition_is_checked_again_after_an_approval(world, shop):
    client = await world.start('[[policy.rules]]\neffect = "require_approval"\noperation = "t.edit"\n')
    parked = await run(client, edit(body="x", condition=ticket(where=[Where(field="state", value="open")])))
    shop.ticket["state"] = "closed"
    decided = await client.as_caller("lead").approve(parked.results[0].approval_id)
    assert (outcome(decided), shop.writes) == ([("not_sent", "condition_not_met")], [])


async def test_no_write_goes_out_if_a_later_call_could_not(world, shop):
    client = await world.start(WRITES + '[[policy.rules]]\neffect = "deny"\noperation = "t.create"\n')
    for later, ending in [
        (edit(tag("nothing")), ("not_sent", "not_found")),
        (edit(tag="five"), ("not_sent", "invalid_arguments")),
        (edit(ticket("owners.login", "owners", use="drop"), owners=["cy"]), ("not_sent", "not_found")),
        (("create", {}), ("denied", "policy_denied")),
    ]:
        execution = await run(client, edit(state="closed"), later)
        assert outcome(execution) == [("not_sent", "later_call_refused"), ending]
        assert execution.decisive is execution.results[1] and not execution.partly_done
    assert shop.writes == []


async def test_a_later_failure_says_what_was_done(world, shop):
    client = await world.start(WRITES)
    shop.reply(Reply(422), path="/tickets")
    execution = await run(client, edit(state="closed"), ("create", {}), edit(body="x"))
    assert outcome(execution) == [("ok", None), ("failed", "tool_error"), ("not_sent", "earlier_call_failed")]
    assert "call 1 (t.edit) was done" in execution.partly_done


async def test_later_calls_build_on_earlier_ones(world, shop):
    client = await world.start(WRITES)
    made = Lookup(from_call=0, field="id", argument=["id"])
    keep = ticket("owners.login", "owners", use="keep")
    adding = [("edit", {"arguments": {"owners": [name]}, "lookups": [made, keep]}) for name in ("bo", "cy")]
    assert outcome(await run(client, ("create", {"fields": ["state"]}), *adding)) == [("ok", None)] * 3
    await run(client, edit(keep, owners=["di"]), edit(keep, owners=["ed"]))
    assert shop.writes[-1] == {"owners": ["ann", "bo", "cy", "di", "ed"]}


async def test_a_selection_may_look_its_value_up(world):
    client = await world.start()
    mine = Select(where=[Where(field="name", lookup=Lookup(route="t.me", field="favourite"))])
    assert (await run(client, ("tags", {"select": mine, "fields": ["id"]}))).results[0].data == [{"id": 1}]


async def test_the_log_gets_no_secret_and_no_response_data(world, shop):
    client = await world.start(WRITES)
    shop.tags[1]["code"] = "s3cret-code"
    (result,) = (await run(client, edit(tag("urgent", "pin", "code")))).results
    assert shop.writes == [{"pin": "s3cret-code"}] and result.arguments["pin"] == "[redacted]"
    await run(client, edit(tag("no-such-name", "pin", "code")))
    await run(client, edit(tag("twin")))
    log = msgspec.json.encode(await world.events()).decode()
    assert not [text for text in ("s3cret", "urgent", "no-such-name", "Twin") if text in log]


async def test_a_plan_with_unplaced_words_is_refused(world, shop):
    client = await world.start(WRITES)
    plan = await planned(client, edit(state="closed"))
    plan.unplaced = [Unplaced(start=3, end=8, kind="value")]
    with pytest.raises(InputError, match="no call serves"):
        await client.execute(plan)
    assert shop.requests == []


async def test_the_rest_of_a_record_fills_what_a_call_leaves_out(world, shop):
    client = await world.start(WRITES)
    # The record's owners are objects and the route takes names, so they cannot be carried over.
    lossy = await run(client, edit(ticket(use="rest"), state="closed"))
    assert outcome(lossy) == [("not_sent", "invalid_arguments")]
    await run(client, edit(ticket(use="rest"), state="closed", owners=["ann"]))
    assert shop.writes == [{"state": "closed", "body": "Slow.", "owners": ["ann"]}]


@pytest.mark.parametrize("op", ["is", "is_not"])
async def test_a_guess_that_no_record_bears_out_is_no_empty_or_whole_list(world, shop, op):
    client = await world.start()
    guess = Select(where=[Where(field="name", op=op, value="shiny", expected=True)])
    assert outcome(await run(client, ("tags", {"select": guess}))) == [("failed", "not_found")]


async def test_a_count_of_one_records_field_counts_its_members(world, shop):
    client = await world.start()
    execution = await client.call("t.ticket", {"id": 7}, fields=["owners"], count=True)
    assert execution.results[0].data == {"count": 1}
