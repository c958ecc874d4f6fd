"""A loopback tool that does no work: `python -m scripts.speed.tool PORT`."""

import asyncio
import re
import sys

import uvloop

NOTE = b'{"id":7,"title":"Buy milk","done":false}'
_SCHEMA = {
    "type": "object",
    "properties": {"id": {"type": "integer"}, "title": {"type": "string"}, "done": {"type": "boolean"}},
}
_JSON = {"content": {"application/json": {"schema": _SCHEMA}}}
_ANSWER = {"200": {"description": "The note", **_JSON}}


def document(url: str) -> dict[str, object]:
    by_id = {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}
    read = {"operationId": "getNote", "summary": "Get a note", "parameters": [by_id], "responses": _ANSWER}
    write = {"operationId": "addNote", "summary": "Add a note", "requestBody": _JSON, "responses": _ANSWER}
    return {
        "openapi": "3.0.3",
        "info": {"title": "Notes", "version": "1"},
        "servers": [{"url": url}],
        "paths": {"/notes/{id}": {"get": read}, "/notes": {"post": write}},
    }


async def _answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    reply = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n" % len(NOTE)
    try:
        while head := await reader.readuntil(b"\r\n\r\n"):
            if length := re.search(rb"(?i)content-length: *(\d+)", head):
                await reader.readexactly(int(length[1]))
            writer.write(reply + NOTE)
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def serve(port: int) -> None:
    server = await asyncio.start_server(_answer, "127.0.0.1", port)
    print("ready", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1])))
