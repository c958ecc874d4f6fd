"""Records a log as `tests/fixtures/audit-N`. Run it once for each new format; old folders stay as they are.

python -m tests.review.record_fixture tests/fixtures/audit-2
"""

import asyncio
import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from routebus import SQLiteRegistry
from routebus.base.errors import NotFoundError
from routebus.journal.export import json_lines
from routebus.journal.open import open_sqlite_log, open_sqlite_reader
from routebus.local.client import LocalClient
from routebus.review.verify import Expectations, verify_store
from routebus_contracts.decisions import DecisionResult
from routebus_contracts.events import Shadowed
from tests.journal import shop
from tests.support.bus import configured


async def record(folder, db):
    config = configured(folder, shop.TOOLS + shop.deciding("first") + shop.POLICY)
    config._path = None  # or the file's owner would be the policy's author
    with SQLiteRegistry(db) as registry:
        async with LocalClient(registry, config, caller="alice") as client:
            log = client.audited_log("operator")
            await log.put([shop.tool("shop"), shop.tool("sky")])
            for route in ("get_order", "cancel_order", "refund_order"):
                query = f"{route.replace('_', ' ')} 7"
                _, execution = await client.run(query, only=[f"shop.{route}"], arguments={"order_id": 7})
            await client.as_caller("bob").approve(execution.results[0].approval_id, note="as agreed")
            await client.run("log in", only=["shop.log_in"], arguments={"user": "a", "password": shop.SECRET})
            weather = await client.plan("weather forecast for the city 東京")
            await client.feedback(weather.id, correct=False, route="sky.air_quality")
            await log.remove(["sky"])
        async with LocalClient(registry, config, caller="alice") as client:
            await client.plan("compose a sonnet")
            try:
                await client.result("exec-absent")
            except NotFoundError:
                log = open_sqlite_log(db, config.audit, "planner")
                abstained = DecisionResult(abstained=True)
                await log.record(
                    Shadowed(id=weather.id, caller="alice", backend="b", exchange=1, result=abstained)
                )
                await log.aclose()


async def main(target):
    target.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"XDG_STATE_HOME": scratch, "LOGNAME": "operator"}
        await record(Path(scratch), db := Path(scratch, "log.db"))
        reader = open_sqlite_reader(db)
        (target / "export.jsonl").write_bytes(b"".join([line async for line in json_lines(reader)]))
        _, checkpoint = await verify_store(reader.store, Expectations())
        (target / "checkpoint.json").write_text(checkpoint.model_dump_json(indent=2) + "\n")
        await reader.store.aclose()
        with closing(sqlite3.connect(db, isolation_level=None)) as connection:
            connection.execute("DROP TABLE ledger")  # it is the executor's, and holds arguments whole
            connection.execute("VACUUM INTO ?", [str(target / "log.db")])


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
