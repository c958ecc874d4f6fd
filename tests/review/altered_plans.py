"""The recorded plans for which today's planner would make other calls.

`altered_plans.json` lists those that were altered on purpose. After such a change, write the list again and
commit it once you agree with every entry:

python -m tests.review.altered_plans
"""

import asyncio
import json
import shutil
import tempfile
from pathlib import Path

from routebus import SQLiteRegistry
from routebus.journal.filters import EVERYTHING
from routebus.journal.open import open_sqlite_reader
from routebus.review.history import History
from routebus.review.replay import Recording, plan_again
from routebus_contracts.events import Planned

LISTING = Path(__file__).with_suffix(".json")
FIXTURES = Path(__file__).parents[1] / "fixtures"

_EFFECTIVE = ("arguments", "missing_required_arguments", "lookups", "condition", "select", "all", "fields")


def effect(plan, error):
    """All that decides what is sent and what comes back, without scores and explanations."""
    if plan is None:
        return {"error": error.code}
    dumped = json.loads(plan.model_dump_json())
    calls = [
        {"route": call.route} | {key: dump[key] for key in _EFFECTIVE if dump.get(key)}
        for call, dump in zip(plan.calls, dumped.get("calls", []), strict=True)
    ]
    return {"calls": calls, "executable": plan.executable}


async def compare(history):
    """Each recorded plan's request, with what it was and what it would now be."""
    found = []
    async for event in history.decisions(EVERYTHING):
        if isinstance(event, Planned):
            now = plan_again(event, await history.inputs(event), Recording(event.exchanges))
            was = effect(event.plan, event.error)
            found.append({"id": event.id, "request": event.request.query, "was": was, "now": effect(*now)})
    return found


async def altered():
    found = []
    for log in sorted(FIXTURES.glob("audit-*/log.db")):
        with tempfile.TemporaryDirectory() as scratch, SQLiteRegistry(shutil.copy(log, scratch)) as registry:
            reader = open_sqlite_reader(registry.path)
            found += await compare(History(reader, registry.log))
            await reader.store.aclose()
    return [plan for plan in found if plan["was"] != plan["now"]]


if __name__ == "__main__":
    LISTING.write_text(
        text := json.dumps(asyncio.run(altered()), indent=2, ensure_ascii=False) + "\n", "utf-8"
    )
    print(text, end="")
