"""Which recorded requests become labels, and which show a gap."""

import pytest

from routebus import LocalClient, SQLiteRegistry
from routebus.integrations.shortlist import Shortlist
from routebus.journal.open import open_sqlite_reader
from routebus.review.learning.evidence import labels_of, read_requests
from routebus.review.learning.gaps import find_gaps
from tests.support.bus import configured
from tests.support.http import Reply

CONFIG = """
[tools.shop]
base_url = "{url}"

[policy]
allow_mutations = true
"""


@pytest.fixture
async def client(tmp_path, shop):
    with SQLiteRegistry(tmp_path / "r.db") as registry:
        registry.register(await shop.tool("shop"))
        config, reader = configured(tmp_path, CONFIG.format(url=shop.url)), None
        async with LocalClient(registry, config, caller="ann") as client:
            reader = open_sqlite_reader(tmp_path / "r.db")
            client.requests = lambda: read_requests(reader, registry.snapshot(None))
            yield client
            await reader.store.aclose()


async def labelled(client):
    return [(label.query, *label.routes) for label in labels_of(await client.requests())]


async def use(shortlist, route, **arguments):
    name = next(name for name, found in shortlist.routes.items() if found == route)
    return (await shortlist.call(name, arguments))["status"]


async def test_a_shortlists_successful_call_is_a_label_and_the_routers_own_choice_is_not(client, shop):
    assert (await client.run("get bike 7"))[1].results[0].status == "ok"
    await Shortlist.find(client, "a bike that nobody calls")
    assert await use(await Shortlist.find(client, "what bikes are for sale"), "shop.listBikes") == "ok"
    assert await use(await Shortlist.find(client, "an invalid bike"), "shop.getBike") == "not_sent"
    shop.reply(Reply(404), path="/bikes/8")
    assert await use(await Shortlist.find(client, "an absent bike"), "shop.getBike", id=8) == "failed"
    assert await labelled(client) == [("what bikes are for sale", "shop.listBikes")]


async def test_a_shortlist_calls_even_where_the_routers_own_call_left_words_over(client):
    found = await Shortlist.find(client, "list the bikes in stock from Gothenburg")
    assert found.plan.unplaced and await use(found, "shop.listBikes") == "ok"


async def test_the_write_among_several_calls_is_what_was_wanted(client):
    found = await Shortlist.find(client, "order a bike")
    await use(found, "shop.listBikes")
    await use(found, "shop.createOrder", item="Tourer")
    await use(found, "shop.getBike", id=7)
    assert await labelled(client) == [("order a bike", "shop.createOrder")]


async def test_a_verdict_outweighs_a_call(client):
    found = await Shortlist.find(client, "the price of a bike")
    await use(found, "shop.listBikes")
    await client.feedback(found.plan.id, correct=False, route="shop.getBike")
    await client.feedback((await client.plan("list the bikes")).id, correct=True)
    await client.feedback((await client.plan("get a bike insured")).id, correct=False)
    assert await labelled(client) == [
        ("the price of a bike", "shop.getBike"),
        ("list the bikes", "shop.listBikes"),
        ("get a bike insured",),
    ]


async def test_a_redacted_request_is_neither_learned_nor_shown(client):
    plan = await client.plan("log me in with password hunter2-secret")
    await client.feedback(plan.id, correct=False, route="shop.getBike")
    found = await Shortlist.find(client, "order a bike and pay by swordfish")
    assert await use(found, "shop.createOrder", item="Tourer", card="swordfish") == "ok"
    assert await labelled(client) == []
    gaps = find_gaps(await client.requests())
    assert (gaps.groups, gaps.confusions) == ([], [])


async def test_a_call_by_name_is_linked_to_its_callers_search_that_offered_it(client):
    async def search(query, *offered, asker=client):
        return (await asker.plan(query, search=True, only=offered)).id

    named = await search("details of a bike", "shop.*Bike*")
    await search("look up the manuals", "shop.searchManuals")
    await search("bikes for sale", "shop.*Bike*")
    await search("a stranger's bikes", asker=client.as_caller("bob"))
    await client.call("shop.listBikes", search="latest")
    await client.call("shop.searchManuals", search="latest")
    await client.call("shop.getBike", {"id": 7}, search=named)
    await client.call("shop.createOrder", {"item": "x"}, search=named)
    await client.call("shop.getBike", {"id": 7})
    await search("the manuals again", "shop.searchManuals")
    await client.call("shop.getBike", {"id": 7}, search="latest")
    assert await labelled(client) == [
        ("details of a bike", "shop.getBike"),
        ("look up the manuals", "shop.searchManuals"),
        ("bikes for sale", "shop.listBikes"),
    ]


async def test_gaps_group_like_requests_and_pair_confused_routes(client):
    for city in ("Oslo", "Lima", "Rome"):
        await client.plan(f"weather forecast for {city}")
    await client.as_caller("bob").plan("will the weather be dry? check the forecast")
    await client.plan("translate this poem")
    await client.feedback((await client.plan("fix a puncture")).id, correct=False, route="shop.searchManuals")
    await client.feedback((await client.plan("list the bikes")).id, correct=False, route="shop.getBike")
    await client.plan("get bike 7")
    gaps = find_gaps(await client.requests())
    assert (gaps.requests, gaps.unrouted) == (8, 6)
    assert [(group.words, group.requests, group.callers, group.wanted) for group in gaps.groups] == [
        (["weather", "forecast"], 4, 2, None),
        (["fix", "puncture"], 1, 1, "shop.searchManuals"),
        (["translate", "poem"], 1, 1, None),
    ]
    assert [(pair.first, pair.wanted) for pair in gaps.confusions] == [("shop.listBikes", "shop.getBike")]
