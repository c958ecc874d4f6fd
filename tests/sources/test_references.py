"""What an import may read: files beside the document, and the address that it was given."""

import os

import pytest

from routebus import load_tools
from routebus.base.errors import SchemaSourceError
from routebus.config.tools import ToolConfig
from routebus.sources.load import load_declared
from tests.sources.documents import TEXT, document, names, operation, record, route
from tests.support.http import HttpServer, Reply

BOAT = record(hull=TEXT)


def naming(target, **more):
    return document({"get /a": operation("near"), "put /b": operation("far", takes={"$ref": target})}, **more)


async def test_files_in_the_folder_may_refer_to_each_other(tool, save):
    save(
        "Boat: {properties: {mast: {$ref: '../mast spec.json'}, tender: {$ref: '#/Boat'}}}",
        "parts/boats.yaml",
    )
    save(record(height=TEXT), "mast spec.json")
    found = await tool(naming("parts/boats.yaml#/Boat"))
    assert {"mast", "tender"} <= set(names(found.endpoint("far").parameters))
    assert not route(found, "far").accepts("mast", {"height": 9})
    assert "file:" not in found.model_dump_json()


@pytest.mark.parametrize(
    "target", ["../private.json", "%2e%2e/private.json", "{path}", "file://{path}", "link.json"]
)
async def test_a_file_outside_the_folder_is_read_only_when_asked(save, tmp_path, target):
    private = save(BOAT, "private.json")
    source = save(naming(target.format(path=private)), "docs/api.json")
    (tmp_path / "docs/link.json").symlink_to(private)
    refused = await load_tools(source)
    assert (
        names(refused.tools[0].endpoints) == ["near"]
        and "outside the document's folder" in refused.skipped[0]
    )
    (allowed,) = (await load_tools(source, remote_refs=True)).tools
    assert names(allowed.endpoint("far").parameters) == ["hull"]


async def test_a_pipe_is_not_waited_for(load, tmp_path):
    os.mkfifo(tmp_path / "pipe.json")
    assert "no such file" in (await load(naming("pipe.json"))).skipped[0]


async def test_a_remote_reference_is_fetched_only_when_asked(load, server):
    server.reply(Reply(json=BOAT))
    source = naming(f"{server.url}/boat.json?key=hunter2")
    (line,) = (await load(source)).skipped
    assert "remote_refs" in line and "hunter2" not in line and server.requests == []
    (found,) = (await load(source, remote_refs=True)).tools
    assert names(found.endpoint("far").parameters) == ["hull"] and "hunter2" not in found.model_dump_json()


async def test_an_mcp_schema_reads_nothing(load, server):
    listed = [{"name": "near"}, {"name": "far", "inputSchema": {"$ref": f"{server.url}/a.json"}}]
    imported = await load({"tools": listed}, remote_refs=True)
    assert names(imported.tools[0].endpoints) == ["near"] and server.requests == []


@pytest.mark.parametrize("indirect", [False, True])
async def test_a_fetched_document_never_reads_a_file(server, save, indirect):
    private = f"file://{save(BOAT, 'private.json')}"
    server.reply(Reply(json={"$ref": private}))
    server.reply(Reply(json=naming("hop.json" if indirect else private)), path="/api.json")
    imported = await load_tools(f"{server.url}/api.json", remote_refs=True)
    assert names(imported.tools[0].endpoints) == ["near"] and len(imported.skipped) == 1


async def test_a_fetched_document_is_served_relative_to_its_address(server, caplog):
    caplog.set_level("DEBUG")
    server.reply(Reply(json=document({"get /a": operation()}, servers=[{"url": "/v3"}])))
    (found,) = (await load_tools(f"{server.url}/docs/harbour.json?key=hunter2")).tools
    assert (found.key, found.execution_metadata["base_url"]) == ("harbour", f"{server.url}/v3")
    assert "hunter2" not in found.model_dump_json() + caplog.text


@pytest.mark.parametrize(
    ("reply", "says"),
    [
        (Reply(404), "answered 404"),
        (Reply(500), "answered 500"),
        (Reply(body="<html>Sign in</html>"), "web page"),
        (Reply(302, headers={"Location": "/again"}), "redirected more than 5"),
        (Reply(drop=True), "cannot fetch"),
    ],
)
async def test_a_failed_fetch_names_its_cause_and_no_secret(server, reply, says):
    server.reply(reply)
    with pytest.raises(SchemaSourceError, match=says) as raised:
        await load_tools(f"{server.url}/api.json?key=hunter2")
    assert "hunter2" not in str(raised.value)


async def test_a_guarded_document_gets_its_header_and_another_origin_does_not(server, monkeypatch):
    monkeypatch.setenv("HARBOUR_KEY", "hunter2")
    with HttpServer() as mirror:
        mirror.reply(Reply(json=document({"get /a": operation("a")})))
        moved = Reply(302, headers={"Location": f"{mirror.url}/api.json"})
        server.reply(lambda request: moved if request.headers["X-Key"] == "hunter2" else Reply(401))
        config = ToolConfig(
            openapi=f"{server.url}/api.json", base_url=server.url, headers={"X-Key": "env:HARBOUR_KEY"}
        )
        assert names((await load_declared("api", config)).tools[0].endpoints) == ["a"]
        assert [request.headers["X-Key"] for request in mirror.requests] == [None]
