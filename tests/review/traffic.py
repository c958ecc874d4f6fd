"""Mixed requests through the real services, across registry changes, fallbacks and restarts."""

import asyncio
import random

from routebus.base.errors import PlanningError
from tests.journal import shop
from tests.support.bus import Bus, configured

CALLERS = ("alice", "bob", "mallory")
CITIES = ("Oslo", "Lima", "São Paulo", "東京", "Cape Town")
QUERIES = (
    "what is the status of order {number}",
    "total of order {number}",
    "cancel order {number}",
    "refund order {number} with amount {small}",
    "list the orders placed since {day}",
    "weather forecast for {city}",
    'air quality in the city "{city}"',
    "look up order {number} and then get the weather forecast for {city}",
    "cancel my order",
    "compose a sonnet about {number} herons",
    "{city} の天気 {number}",
)
SETTINGS = (
    ("", None),
    (shop.deciding("moody", more="field_selection = true\nrecall_on_empty = true"), "moody"),
    ('[planner]\nthreshold = 0.6\n[routes."shop.get_order"]\nexamples = ["where is my parcel"]\n', None),
    ("[policy]\nallow_mutations = true\n" + shop.deciding("moody", more='fallback = "error"'), "moody"),
)


def request(chance, extra=()):
    """A query and the options that go with it. `extra` queries take half of the turns."""
    values = {
        "number": chance.randrange(1, 10_000),
        "small": chance.randrange(1, 90) / 4,
        "day": chance.choice(["yesterday", "last Monday", "2024-03-01"]),
        "city": chance.choice(CITIES),
    }
    query = (
        chance.choice(extra) if extra and chance.random() < 0.5 else chance.choice(QUERIES).format(**values)
    )
    options = chance.choice(
        [
            *[{}] * 4,
            {"max_calls": 3},
            {"top_k": 2, "runnable": True},
            {"only": ["shop.*"]},
            {"only": ["sky.forecast"], "arguments": {"city": values["city"]}},
            {"evidence": {"license": True}},
        ]
    )
    return query, options


async def send(client, chance, count, extra=()):
    async def one(view, query, options, run):
        async with room:
            try:
                plan = await view.plan(query, **options)
            except PlanningError:
                return
            if run and plan.executable:
                await view.execute(plan)

    room = asyncio.Semaphore(16)
    await asyncio.gather(
        *(
            one(client.as_caller(chance.choice(CALLERS)), *request(chance, extra), chance.random() < 0.25)
            for _ in range(count)
        )
    )


async def record_mixed(server, folder, count, *, tools=(), queries=()):
    """`count` plans in twelve rounds. The services restart with other settings four times, and NATS once."""
    chance = random.Random(7)
    for phase, (settings, backend) in enumerate(SETTINGS):
        async with Bus(server.url, configured(folder, shop.TOOLS + settings + shop.POLICY)) as bus:
            await bus.register(shop.tool("shop"), shop.tool("sky"), *tools)
            await bus.start("analyzer", "planner", "planner", "executor")
            if backend:
                await bus.start("decision-worker", backend=backend)
            rounds = [count // 12 + (3 * phase + turn < count % 12) for turn in range(3)]
            await send(bus.client, chance, rounds[0], queries)
            reworded = {"get_order": f"Find a parcel or an order (edition {phase})."}
            await bus.register(shop.tool("shop", without=["list_orders"], described=reworded))
            await send(bus.client, chance, rounds[1], queries)
            await (bus.registry.rollback(1) if phase % 2 else bus.registry.remove(["sky"]))
            await send(bus.client, chance, rounds[2], queries)
        if phase == 1:
            server.restart()
