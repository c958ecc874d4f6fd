import asyncio
import json
import sqlite3
import sys
from contextlib import AsyncExitStack, asynccontextmanager, closing
from types import SimpleNamespace

import pytest

from routebus import SQLiteRegistry
from routebus.config.audit import AuditConfig
from routebus.journal.open import open_sqlite_log, open_sqlite_reader, open_stream_log, open_stream_reader
from routebus.local.client import LocalClient
from routebus.review.history import History
from routebus.store.connection import connect
from routebus_services import logs
from routebus_services.cli import main
from tests.journal import shop
from tests.support.bus import configured


@pytest.fixture(params=["sqlite", "stream"])
async def place(request, tmp_path):
    """An empty log of either kind: `await place.writer(...)` opens it, and `place.reader()` reads it."""
    async with AsyncExitStack() as stack:
        db, nc = tmp_path / "log.db", None
        if request.param == "stream":
            server = request.getfixturevalue("nats_server")
            nc = await connect(server.url)
            stack.push_async_callback(nc.close)

        async def writer(role="planner", **settings):
            config = AuditConfig(**settings)
            log = await open_stream_log(nc, config, role) if nc else open_sqlite_log(db, config, role)
            stack.push_async_callback(log.aclose)
            await log.find("")  # SQLite makes its file on first use
            return log

        def reader():
            opened = open_stream_reader(nc) if nc else open_sqlite_reader(db)
            stack.push_async_callback(opened.store.aclose)
            return opened

        target = ["--server", server.url] if nc else ["--db", db]
        yield SimpleNamespace(writer=writer, reader=reader, nc=nc, db=db, target=target)


@pytest.fixture
async def local(tmp_path):
    """The shop in a SQLite file. `local.client(toml)` runs it in this process."""
    db = tmp_path / "shop.db"
    with SQLiteRegistry(db) as registry:
        registry.update_many([shop.tool("shop"), shop.tool("sky")])
        reader = open_sqlite_reader(db)

        @asynccontextmanager
        async def client(settings="", policy=shop.POLICY):
            config = configured(tmp_path, shop.TOOLS + settings + policy)
            async with LocalClient(registry, config, caller="alice") as opened:
                yield opened

        def sql(statement, *values):
            with closing(sqlite3.connect(db)) as connection, connection:
                return connection.execute(statement, values).fetchall()

        def history():
            return History(reader, registry.log)

        yield SimpleNamespace(
            db=db, registry=registry, reader=reader, client=client, history=history, sql=sql
        )
        await reader.store.aclose()


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """`routebus audit …`, in a thread so that services in the test's loop carry on."""
    (folder := tmp_path / "cwd").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr(logs, "configure", lambda *_: None)

    def invoke():
        with pytest.raises(SystemExit) as ended:
            main.main()
        return ended.value.code

    async def run(*arguments, command="audit"):
        monkeypatch.setattr(sys, "argv", ["routebus", command, *map(str, arguments)])
        capsys.readouterr()
        code = await asyncio.to_thread(invoke)
        out, err = capsys.readouterr()
        rows = [json.loads(line) for line in out.split("\n") if line] if "--json" in arguments else None
        return SimpleNamespace(code=code, out=out, err=err, rows=rows)

    return run
