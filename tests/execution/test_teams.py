"""Several teams on one Routebus: groups, who may use a tool, whose credential goes out, and who decides."""

import asyncio

import pytest

from routebus.base.errors import BusyError, ConfigError, ForbiddenError, NotFoundError, RoutebusError
from routebus.config.groups import with_groups
from routebus.config.personal import NoCredentialError, Reserved, holder_for
from routebus.sources.load import load_declared
from routebus_contracts.callers import Caller
from routebus_contracts.selections import Lookup, Where
from tests.support.bus import configured, eventually
from tests.support.http import Reply

GROUPS = """
[groups]
web = ["alice", "web-*", "both"]
data = ["dora", "data-lead", "both"]
leads = ["*-lead"]
staff = ["group:web", "group:data"]
"""
RULES = """
[[policy.rules]]
effect = "require_approval"
operation = "shop.createOrder"
caller = "group:web"
approvers = ["web-lead", "sam"]

[[policy.rules]]
effect = "require_approval"
operation = "shop.createOrder"
caller = "group:data"
approvers = ["data-lead"]
"""


def declared(world, blank="{group}", more="", **secrets):
    (world.folder / "secrets").mkdir(exist_ok=True)
    for name, secret in secrets.items():
        (world.folder / "secrets" / name).write_text(secret)
    headers = f'headers = {{ Authorization = "file:secrets/{blank}" }}'
    return f'{GROUPS}\n[tools.shop]\nbase_url = "{world.shop.url}"\n{headers}\n{more}\n'


async def result_of(client, caller, route, **arguments):
    return (await client.as_caller(caller).call(route, arguments)).results[0]


def sent_as(shop):
    return [request.headers["Authorization"] for request in shop.requests]


def test_groups_hold_callers_by_pattern_and_other_groups():
    groups = {"staff": ["group:web"], "web": ["web-*", "group:/eng/web"], "a": ["group:b"], "b": ["group:a"]}
    assert with_groups(Caller("web-1"), groups).groups == ("web", "staff")
    assert with_groups(Caller("x", ("/eng/web",)), groups).groups == ("/eng/web", "web", "staff")
    assert with_groups(Caller("group:web"), groups).groups == ()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[[policy.rules]]\neffect = "deny"\ncaller = "groups:web"', "or a group such as"),
        ('[[policy.rules]]\neffect = "deny"\ncaller = "group: web"', "or a group such as"),
        ('[[policy.rules]]\neffect = "allow"\napprovers = ["sam"]', "approvers goes with"),
        ('[[policy.limits]]\nper = "group"\ncalls = 1', "say which groups"),
        ('[tools.a]\nmcp = ["a"]\nenv = { KEY = "env:{caller}" }', "must begin the variable's name"),
        ('[[notify]]\nurl = "https://hooks.example.com/secret"', "must be a reference"),
        ('[gateway.oidc]\nissuer = "http://login.example.com"\naudience = "a"', "must start with https"),
    ],
)
def test_a_slip_in_the_configuration_is_named(tmp_path, text, said):
    with pytest.raises(ConfigError, match=said):
        configured(tmp_path, text)


async def test_for_anyone_outside_its_callers_a_tool_does_not_exist(world, shop):
    client = await world.start(declared(world, more='callers = ["group:web"]', web="w" * 9, data="d" * 9))
    assert (await client.as_caller("alice").plan("list the bikes")).calls[0].route == "shop.listBikes"
    for stranger in (client.as_caller("dora"), client):
        plan = await stranger.plan("list the bikes")
        assert (plan.calls, plan.candidates, (await stranger.tools()).total) == ([], [], 0)
        (result,) = (await stranger.call("shop.listBike")).results
        assert result.error.code == "unknown_route" and "listBikes" not in result.error.message
        assert (await stranger.call("shop.listBikes")).results[0].error.code == "unknown_route"
    assert shop.requests == []
    assert (await result_of(client, "both", "shop.listBikes")).status == "ok"
    assert sent_as(shop) == ["w" * 9]


async def test_each_group_has_its_own_credential_and_nobody_is_lent_one(world, shop):
    client = await world.start(declared(world, web="token web-secret", data="token data-secret") + RULES)
    for caller in ("alice", "dora"):
        assert (await result_of(client, caller, "shop.listBikes")).status == "ok"
    for caller, why in (("eve", "no credential for any group of eve"), ("both", "several groups")):
        for route in ("shop.listBikes", "shop.createOrder"):
            result = await result_of(client, caller, route, **({"item": "a"} if "Order" in route else {}))
            assert (result.status, result.error.code) == ("not_sent", "no_credential")
            assert why in result.error.message
    assert sent_as(shop) == ["token web-secret", "token data-secret"]


@pytest.mark.parametrize(
    "name",
    ["../outside", "..", ".", "a/../alice", "/etc/passwd", ".hidden", "alice\0", "..\\x", "shared", "sub"],
)
def test_a_name_cannot_choose_a_secret_outside_its_place(tmp_path, name):
    (tmp_path / "secrets/sub").mkdir(parents=True)
    (tmp_path / "secrets/a").mkdir()
    for file in ("outside", "secrets/alice", "secrets/.hidden", "secrets/shared", "secrets/..\\x"):
        (tmp_path / file).write_text("secret")
    reserved = Reserved([f"file:{tmp_path}/secrets/shared"])
    for blank, holder in (("caller", ("alice", "")), ("group", ("", "alice"))):
        templates = [f"file:{tmp_path}/secrets/{{{blank}}}"]
        assert holder_for("shop", templates, Caller("alice", ("alice",)), reserved) == holder
        with pytest.raises(NoCredentialError):
            holder_for("shop", templates, Caller(name, (name,)), reserved)


async def test_a_name_cannot_choose_a_secret_that_is_in_its_folder_for_something_else(world, shop):
    others = """
[tools.mail]
base_url = "http://127.0.0.1:9"
headers = { A = "file:secrets/{caller}-mail", B = "file:secrets/{group}" }
[[gateway.tokens]]
caller = "on-call"
secret = "file:secrets/on-call"
"""
    names = ("alice", "alice-mail", "web", "on-call")
    client = await world.start(declared(world, "{caller}", others, **{n: f"secret-of-{n}" for n in names}))
    statuses = [(await result_of(client, name, "shop.listBikes")).status for name in names]
    assert statuses == ["ok", *["not_sent"] * 3] and sent_as(shop) == ["secret-of-alice"]


async def test_one_callers_bad_credential_trips_no_breaker_for_the_rest(world, shop):
    shop.reply(lambda r: Reply(503 if "bad" in r.headers["Authorization"] else 200, json=[]), path="/bikes")
    more = "retries = 0\nbreaker_failures = 2"
    client = await world.start(declared(world, "{caller}", more, alice="good-one", dora="bad-one"))
    codes = [(await result_of(client, "dora", "shop.listBikes")).error.code for _ in range(3)]
    assert codes[-1] == "circuit_open"
    _, execution = await client.as_caller("alice").run("list the bikes")
    assert execution.results[0].status == "ok"


async def test_oauth_tokens_are_kept_apart_by_credential(world, shop):
    shop.reply(lambda r: Reply(json={"access_token": f"for-{r.body.decode().split('=')[-1]}"}), path="/token")
    grant = f'token_url = "{shop.url}/token", client_id = "app-{{group}}", client_auth = "form"'
    text = declared(world, web="websecret", data="datasecret").replace(
        'headers = { Authorization = "file:secrets/{group}" }',
        f'credentials.oauth = {{ {grant}, client_secret = "file:secrets/{{group}}" }}',
    )
    client = await world.start(text)
    for caller in ("alice", "dora", "web-2"):
        assert (await result_of(client, caller, "shop.listBikes")).status == "ok"
    grants = [r.body.decode() for r in shop.requests if r.path == "/token"]
    assert ["client_id=app-web&" in body for body in grants] == [True, False]
    tokens = [r.headers["Authorization"] for r in shop.requests if r.path == "/bikes"]
    assert tokens == ["Bearer for-websecret", "Bearer for-datasecret", "Bearer for-websecret"]


async def test_a_document_is_read_with_nobodys_credential_unless_one_is_named(world, shop):
    document = Reply(body=shop.file.read_text())
    shop.reply(lambda request: document if request.headers.get("Authorization") else Reply(401), path="/spec")
    text = declared(world, more=f'openapi = "{shop.url}/spec"', web="web-secret")
    with pytest.raises(RoutebusError, match="401"):
        await load_declared("shop", configured(world.folder, text).tools["shop"])
    assert (
        await load_declared("shop", configured(world.folder, text + 'import_as = "web"').tools["shop"])
    ).tools
    assert shop.requests[-1].headers["Authorization"] == "web-secret"


async def test_a_group_shares_one_allowance(world):
    client = await world.start(GROUPS + '[[policy.limits]]\nper = "group"\ncaller = "group:web"\ncalls = 2')
    for caller in ("alice", "web-1", "dora", "dora", "dora"):
        assert (await result_of(client, caller, "shop.listBikes")).status == "ok"
    with pytest.raises(RoutebusError, match="2 calls in 60 s for each group") as refused:
        await result_of(client, "web-2", "shop.listBikes")
    assert isinstance(refused.value, BusyError)


async def test_approvers_see_and_decide_only_their_own_rules_calls(world, shop):
    client = await world.start(declared(world, web="web-secret", data="data-secret") + RULES)
    web_lead, data_lead, sam = map(client.as_caller, ("web-lead", "data-lead", "sam"))
    _, execution = await client.as_caller("alice").run(
        "create an order with card 4111-1111", arguments={"item": "bell", "card": "4111-1111"}
    )
    await result_of(client, "dora", "shop.createOrder", item="lamp")
    (mine,), (theirs,) = await sam.approvals(), await data_lead.approvals()
    assert (mine.caller, mine.approvers, theirs.caller) == ("alice", ["web-lead", "sam"], "dora")
    assert (mine.description, mine.read_only) == ("Create an order for an item", False)
    assert mine.request.startswith("create an order with card") and "4111" not in mine.model_dump_json()
    assert theirs.request is None and await client.as_caller("eve").approvals() == []
    for action in (data_lead.approve, data_lead.reject, data_lead.approval):
        with pytest.raises(ForbiddenError, match="for web-lead or sam to decide"):
            await action(mine.id)
    assert shop.requests == []

    await sam.approve(mine.id, note="fine")
    assert sent_as(shop) == ["web-secret"]
    seen = await web_lead.approval(mine.id)
    assert (seen.approvals[0].decided_by, seen.approvals[0].note) == ("sam", "fine")
    for (result,) in (seen.execution.results, (await sam.result(mine.id)).results):
        assert (result.status, result.data) == ("ok", None)
    with pytest.raises(NotFoundError):
        await data_lead.result(execution.id)


async def test_a_call_cannot_borrow_the_words_of_another_callers_plan(world):
    client = await world.start(GROUPS + RULES)
    plan = await client.as_caller("dora").plan("create an order, privately", arguments={"item": "bell"})
    plan.unplaced = []
    await client.as_caller("alice").execute(plan)
    assert (await client.as_caller("sam").approvals())[0].request is None


async def test_an_approver_is_told_what_a_looked_up_id_stands_for(world, shop):
    rule = '[[policy.rules]]\neffect = "require_approval"\noperation = "shop.deleteBike"'
    client = await world.start(declared(world, web="web-secret") + rule)
    green = Lookup(
        route="shop.listBikes", where=[Where(field="colour", value="green")], field="id", argument=["id"]
    )
    await client.as_caller("alice").call("shop.deleteBike", lookups=[green])
    (approval,) = await client.as_caller("sam").approvals()
    (found,) = approval.looked_up
    assert (found.argument, found.value, approval.destructive) == ("id", 7, True)
    assert found.meaning == '“Tourer”, the id from shop.listBikes where colour is "green"'
    assert sent_as(shop) == ["web-secret"]


async def test_taking_an_approver_off_a_rule_covers_the_calls_that_wait(world):
    client = await world.start(GROUPS + RULES)
    parked = await result_of(client, "alice", "shop.createOrder", item="bell")
    client = await world.start(GROUPS + RULES.replace('"web-lead", "sam"', '"group:leads"'))
    with pytest.raises(ForbiddenError):
        await client.as_caller("sam").approve(parked.approval_id)
    assert (await client.as_caller("data-lead").approve(parked.approval_id)).results[0].status == "ok"


async def test_a_change_of_membership_needs_no_restart(world):
    if not world.nats_server:
        pytest.skip("only services follow the file")
    text = declared(world, more='callers = ["group:web"]', web="web-secret")
    client = await world.start(text)
    (world.folder / "routebus.toml").write_text(text.replace('"alice", ', '"eve", '))

    async def statuses():
        results = await asyncio.gather(
            *(result_of(client, who, "shop.listBikes") for who in ("alice", "eve"))
        )
        return [result.status for result in results] == ["not_sent", "ok"]

    await eventually(statuses)


async def test_an_unknown_write_is_for_its_own_approvers_to_settle(world, shop):
    shop.reply(Reply(drop=True), path="/orders")
    client = await world.start(GROUPS + RULES)
    sam, other = client.as_caller("sam"), client.as_caller("data-lead")
    id = (await result_of(client, "alice", "shop.createOrder", item="bell")).approval_id
    assert (await sam.approve(id)).results[0].status == "unknown"
    assert await other.unknown_calls() == [] and [call.id for call in await sam.unknown_calls()] == [id]
    with pytest.raises(NotFoundError):
        await other.settle(id, "ok")
    await sam.settle(id, "ok")
    assert (await sam.result(id)).results[0].status == "ok"


async def test_a_refusal_names_the_condition_that_failed_but_not_the_value(world):
    rule = '[[policy.rules]]\nname = "small"\neffect = "allow"\noperation = "shop.createOrder"\n'
    client = await world.start(rule + 'when = { amount = { below = 100 }, item = { one_of = ["bell"] } }')
    result = await result_of(client, "alice", "shop.createOrder", item="bell", amount=250)
    assert result.error.message.startswith(
        "rule small needs amount to be below 100; shop.createOrder is a write"
    )
    assert "250" not in result.error.message
