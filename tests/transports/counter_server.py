"""An MCP server over stdio, written on the wire protocol so that it starts at once and can misbehave."""

import json
import os
import sys
import time
from pathlib import Path

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
PAGES = {
    None: {
        "tools": [{"name": "bump", "inputSchema": {"type": "object"}, "outputSchema": SCHEMA}],
        "nextCursor": "2",
    },
    "2": {"tools": [{"name": "say/back", "inputSchema": {"type": "object"}, "outputSchema": SCHEMA}]},
}


class Counter:
    def __init__(self, pages=PAGES):
        self.n, self.pages = 0, pages

    def answer(self, message):
        """The reply to a message; None when there is none."""
        method, params = message["method"], message.get("params", {})
        if "id" not in message or params.get("name") == "hang":
            return None
        reply = {"jsonrpc": "2.0", "id": message["id"]}
        if method == "initialize":
            server = {"name": "counter", "version": "1"}
            hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server}
            return reply | {"result": hello}
        if method == "tools/list":
            return reply | {"result": self.pages[params.get("cursor")]}
        if params.get("name") == "refuse":
            return reply | {"error": params["arguments"]}
        if tool := getattr(self, params.get("name", "").replace("/", "_"), None):
            return reply | {"result": {"content": []} | tool(**params.get("arguments", {}))}
        return reply | {"error": {"code": -32601, "message": "no such thing"}}

    def bump(self):
        self.n += 1
        return {"structuredContent": {"n": self.n}}

    def say_back(self, **result):
        return result

    def about(self):
        return {"structuredContent": {"pid": os.getpid(), "key": os.environ.get("KEY")}}

    def toil(self, file):
        Path(file).write_text(str(os.getpid()))
        time.sleep(600)

    def die(self):
        sys.exit(f"out of ink, with key {os.environ.get('KEY')}")


if __name__ == "__main__":
    print("counter is starting", file=sys.stderr, flush=True)
    counter = Counter()
    for line in sys.stdin:
        if reply := counter.answer(json.loads(line)):
            print(json.dumps(reply), flush=True)
