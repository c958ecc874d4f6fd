"""One suite for the three registries."""

import asyncio
import json
import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from nats.js.errors import APIError

from routebus import (
    EndpointSpec,
    InMemoryRegistry,
    JetStreamRegistry,
    RegistrationError,
    SQLiteRegistry,
    ToolRegistry,
    ToolSpec,
)
from routebus.base.errors import NotFoundError, StorageFormatError
from routebus.registry.log import CommitLog
from routebus.store.connection import connect
from routebus.store.kv import KVStore
from routebus.store.protocol import MemoryStore
from routebus_contracts.subjects import REGISTRY_BUCKET
from tests.support.cluster import Cluster


def tool(name, description=""):
    return ToolSpec(name=name, description=description, endpoints=[EndpointSpec(name="get")])


@pytest.fixture(params=["memory", "sqlite", "jetstream"])
def opening(request, tmp_path):
    """Each call gives another handle on the same registry."""
    with ExitStack() as stack:
        if request.param == "memory":
            shared = InMemoryRegistry()
            yield lambda: shared
        elif request.param == "sqlite":
            yield lambda: stack.enter_context(SQLiteRegistry(tmp_path / "registry.db"))
        else:
            url = request.getfixturevalue("nats_server").url
            yield lambda: stack.enter_context(JetStreamRegistry(url))


@pytest.fixture
def registry(opening):
    return opening()


def test_it_follows_the_protocol(registry):
    assert isinstance(registry, ToolRegistry)
    assert (registry.version, registry.keys(), registry.tools()) == (0, (), ())
    spec = tool("b").model_copy(update={"namespace": "lab"})
    assert registry.register(spec) == "lab.b"
    registry.register(tool("a"))
    assert registry.keys() == ("lab.b", "a")
    assert registry.tools() == (spec, tool("a"))
    assert registry.endpoint("lab.b", "get") == spec.endpoints[0]
    for missing in (
        lambda: registry.get("c"),
        lambda: registry.endpoint("a", "put"),
        lambda: registry.unregister("c"),
    ):
        with pytest.raises(KeyError):
            missing()
    assert registry.version == 2


def test_reads_and_writes_are_detached(registry):
    given = tool("a")
    registry.register(given)
    given.endpoints[0].description = "changed"
    registry.get("a").endpoints.clear()
    registry.tools()[0].metadata["changed"] = True
    registry.endpoint("a", "get").tags.append("changed")
    assert (registry.get("a"), registry.version) == (tool("a"), 1)


def test_a_name_that_is_taken_needs_replace(registry):
    registry.register(tool("a"))
    with pytest.raises(RegistrationError, match="already registered"):
        registry.register(tool("a", "second"))
    registry.register(tool("a", "second"), replace=True)
    assert (registry.get("a").description, registry.version) == ("second", 2)


def test_an_import_is_one_version_or_nothing(registry):
    registry.update_many(tool(name) for name in "abc")
    broken = tool("f")
    broken.endpoints.clear()
    for tools in ([tool("d"), tool("a")], [tool("e"), tool("e")], [tool("d"), broken]):
        with pytest.raises(RegistrationError):
            registry.update_many(tools)
    registry.update_many([])
    assert (registry.keys(), registry.version) == (("a", "b", "c"), 1)


def test_a_full_registry_still_takes_replacements(monkeypatch):
    monkeypatch.setattr("routebus.registry.log.MAX_TOOLS", 2)
    registry = InMemoryRegistry()
    registry.update_many([tool("a"), tool("b")])
    registry.register(tool("a", "second"), replace=True)
    with pytest.raises(RegistrationError, match="2 tools at most"):
        registry.register(tool("c"))


def test_any_name_and_a_tool_above_the_payload_limit_store_whole(opening):
    large = tool("caf\u00e9 *.> \n", random.Random(1).randbytes(1_700_000).hex())
    opening().register(large)
    assert opening().get(large.key) == large


def test_racing_writers_lose_nothing(opening):
    handles = [opening() for _ in range(4)]

    def write(number):
        for turn in range(10):
            handles[number].register(tool(f"t{number}-{turn}"))
        try:
            return handles[number].register(tool("contested", str(number)))
        except RegistrationError:
            return None

    with ThreadPoolExecutor(4) as pool:
        won = list(pool.map(write, range(4)))
    assert won.count("contested") == 1
    assert opening().get("contested").description == str(won.index("contested"))
    assert (opening().version, len(opening().keys())) == (41, 41)


async def test_every_version_matches_a_model_of_it():
    chance, store = random.Random(7), MemoryStore()
    log, versions = CommitLog(store), [{}]
    while len(versions) < 230:  # past two of the commits that carry a whole manifest
        name, state = chance.choice("abcdef"), dict(versions[-1])
        if chance.random() < 0.1:
            target = chance.randrange(len(versions))
            await log.rollback(target)
            if (state := versions[target]) == versions[-1]:
                continue
        elif name in state and chance.random() < 0.4:
            await log.remove([name])
            del state[name]
        else:
            state[name] = str(len(versions))
            await log.put([tool(name, state[name])], replace=True)
        versions.append(state)
    cold = CommitLog(store)
    for version, state in enumerate(versions):
        entries = (await cold.snapshot(version)).entries
        assert {key: entry.tool.description for key, entry in entries.items()} == state
    with pytest.raises(NotFoundError, match="newest is 229"):
        await cold.snapshot(230)


@pytest.mark.parametrize(
    ("key", "edit", "message"),
    [
        ("v.1", lambda stored: stored | {"format": 2}, "upgrade Routebus"),
        ("v.1", lambda stored: stored | {"author": "another"}, "does not follow"),
        ("tool.%", lambda stored: stored | {"name": "another"}, "missing or damaged"),
    ],
)
def test_sqlite_holds_json_and_damage_is_named(tmp_path, key, edit, message):
    with SQLiteRegistry(tmp_path / "r.db") as registry:
        registry.register(tool("a"))
        registry.register(tool("b"))
    with sqlite3.connect(tmp_path / "r.db") as db:
        key, value = db.execute("SELECT key, value FROM registry WHERE key LIKE ?", (key,)).fetchone()
        db.execute(
            "UPDATE registry SET value = ? WHERE key = ?", (json.dumps(edit(json.loads(value))).encode(), key)
        )
    db.close()
    with SQLiteRegistry(tmp_path / "r.db") as registry, pytest.raises(StorageFormatError, match=message):
        registry.tools()


async def test_the_server_refuses_to_overwrite_a_commit(nats_server):
    nc = await connect(nats_server.url)
    log = CommitLog(await KVStore.open(nc, REGISTRY_BUCKET))
    await log.put([tool("a")])
    with pytest.raises(APIError):
        await nc.jetstream().publish(f"$KV.{REGISTRY_BUCKET}.v.1", b"{}")
    nats_server.restart()
    assert list((await CommitLog(KVStore(nc, REGISTRY_BUCKET)).snapshot()).entries) == ["a"]
    await nc.close()


async def test_writers_on_three_replicas_get_consecutive_versions(tmp_path):
    with Cluster(tmp_path) as cluster:
        connections = [await connect(server.url) for server in cluster.servers.values() for _ in range(2)]
        logs = [CommitLog(await KVStore.open(nc, REGISTRY_BUCKET, 3)) for nc in connections]

        async def write(number):
            return [await logs[number].put([tool(f"t{number}-{turn}")]) for turn in range(10)]

        versions = await asyncio.gather(*map(write, range(6)))
        assert sorted(version for mine in versions for version in mine) == list(range(1, 61))
        assert len((await logs[0].snapshot()).entries) == 60
        for nc in connections:
            await nc.close()
