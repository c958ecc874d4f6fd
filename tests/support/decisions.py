"""Decision requests for the backends' tests."""

import asyncio

from routebus.models.sync_or_async import settled
from routebus_contracts.decisions import DecisionOption, DecisionRequest

SECRET = "metadata-that-stays-local"
ROUTES = {
    "weather.forecast": "Get the weather forecast for a city",
    "mail.send": "Send an email message",
    "files.delete": "Delete a file from the disk",
}


def ask(query="will it rain in Oslo", routes=ROUTES, **changes):
    options = [
        DecisionOption(id=f"candidate:{at}", label=label, description=text, metadata={"note": SECRET})
        for at, (label, text) in enumerate(routes.items())
    ]
    return DecisionRequest(query=query, options=options, **changes)


def chosen(result):
    return [selection.option_id for selection in result.selections]


def answer(*ids):
    return {"selections": [{"option_id": option_id} for option_id in ids]}


async def until(read, expected):
    async with asyncio.timeout(120):
        while await settled(read()) != expected:
            await asyncio.sleep(0.01)
